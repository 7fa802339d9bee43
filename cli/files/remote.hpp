// A tenant's files at one site, reached through the ledger's relay.
#pragma once

#include <functional>

#include "cli/framework/retry.hpp"
#include "cli/keys/site_trust.hpp"
#include "core/transfer/file_call.hpp"

namespace spillway::cli {

class Remote {
 public:
  struct Answer : FileAnswer {
    std::string data;
  };

  // Paths start in the job's folder, or without one in the home.
  Remote(ledger::Client& client, Trust& trust, const SecretKey& key, TrustedSite site,
         std::string job_folder = {})
      : client_(client),
        trust_(trust),
        key_(key),
        site_(std::move(site)),
        job_folder_(std::move(job_folder)) {}

  // Repeats the file call through an outage, and throws the site's refusal.
  Answer run(FileCall file_call, std::string_view data = {});
  // For what is only good to know.
  Result<Answer> try_once(FileCall file_call);

  // Does `work` for each number below `count`, a few at a time on connections of their own, so that
  // the ledger, the site and this machine need not wait for each other. It throws the first
  // failure.
  void side_by_side(std::size_t count, const std::function<void(Remote&, std::size_t)>& work);

  // Hands `each` the entries at `path`, a page at a time. What `path` itself names comes first.
  void list(const std::string& path, bool recursive,
            const std::function<void(std::vector<FileEntry>&)>& each);

  [[nodiscard]] const std::string& site() const { return site_.name; }

 private:
  Result<Answer> attempt(FileCall& file_call, std::string_view data);
  Result<std::string_view> vouched(std::string_view file_call, std::string_view text);

  ledger::Client& client_;
  Trust& trust_;
  SecretKey key_;
  TrustedSite site_;
  std::string job_folder_;
  std::string ticket_;
  std::int64_t number_ = 0;
  std::string parcel_;  // Kept, since new memory for each chunk costs more than copying it.
  Retry retry_{Seconds{5}, std::chrono::minutes{10}};
};

}  // namespace spillway::cli
