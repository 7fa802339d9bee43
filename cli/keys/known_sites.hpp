// What this user remembers of one ledger's sites, in a state folder:
//
//   urls/HASH                  the name below `ledgers` that a URL had at its first use
//   ledgers/HASH/SITE/N.pub    the site's keys, from 1 on; the last is in force
//   ledgers/HASH/SITE/signs    the site signs its answers
//   ledgers/HASH/SITE/home     the user's home there held data when it was last asked
//   ledgers/HASH/jobs.log      where the last jobs went that were posted from here
//   ledgers/HASH/fetched.log   marks of the last files that were fetched to here
//
// A file appears whole and is never replaced, so clients need no lock, also over NFS.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/crypto/crypto.hpp"

namespace spillway::cli {

struct KnownSite {
  PublicKey key;
  std::int64_t keys = 0;  // How many it has had.
  bool signs = false;
  bool has_home = false;
};

// What cannot be written is `unavailable`.
class KnownSites {
 public:
  // A ledger names its own id, so the URL keeps the first one: a new id wipes no memory.
  static Result<KnownSites> open(const std::string& folder, std::string url,
                                 const std::function<std::string()>& ledger_id);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] Result<std::optional<KnownSite>> find(const std::string& site) const;
  [[nodiscard]] std::string key_file(const std::string& site, std::int64_t number) const;

  // It is a `conflict` if another client has added a key of that number.
  [[nodiscard]] Result<void> add_key(const std::string& site, std::int64_t number,
                                     const PublicKey& key) const;
  [[nodiscard]] Result<void> set_signs(const std::string& site, bool signs) const;
  void note_home(const std::string& site, bool has_data) const;

  // `place` is any text without a line end. It stays for the next 20,000 jobs or so.
  void note_job(const std::string& id, const std::string& place) const;
  [[nodiscard]] std::optional<std::string> place_of(const std::string& id) const;

  // Each mark is one word. It stays for the next 90,000 or so.
  void note_fetched(const std::vector<std::string>& marks) const;
  [[nodiscard]] std::unordered_set<std::string> fetched() const;

 private:
  explicit KnownSites(std::string folder) : folder_(std::move(folder)) {}

  std::string folder_;
};

}  // namespace spillway::cli
