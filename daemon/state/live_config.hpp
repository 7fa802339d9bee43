// The settings in force: the config file, with the operator's commands and the pool's leases on
// top.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <span>
#include "daemon/state/site.hpp"

namespace spillway {

struct Lease {
  std::string user;
  PublicKey key;  // The one that the tenant first came with.
};

// What the search for foreign jobs must remember, to audit each job that came past the market once.
struct Intrusions {
  Timestamp searched_until;                  // Jobs that ended before then have been looked at.
  std::map<std::string, Timestamp> audited;  // When each was last met, by Slurm's job id.
  bool operator==(const Intrusions&) const = default;
};

// A tenant that the operator has taken off the site.
struct Removal {
  std::string user;
  bool is_gone = false;    // Its last job has ended.
  bool is_erased = false;  // Its user owns none of its files any more.
  bool is_filed = false;   // Its table has been in the file ever since. A new one brings it back.
};

// The part that lives in the journal.
struct Controls {
  bool draining = false;
  std::map<std::string, Timestamp> suspended;
  std::map<std::string, std::string> overrides;
  std::map<std::string, Lease> leases;
  std::vector<Maintenance> begun;  // They still count for timers once the file drops them.
  std::map<std::string, Timestamp> first_admissions;  // By user.
  Intrusions intrusions;
  std::map<std::string, std::vector<std::string>> handovers;  // Of tenants' keys, once seen.
  std::map<std::string, Removal> removals;
};
void describe(Json& json, Controls& controls);

class LiveConfig {
 public:
  explicit LiveConfig(const Site& filed) : filed_(filed), site_(filed) {}

  // It keeps its address, but references into it last only until the next change.
  [[nodiscard]] const Site& site() const { return site_; }
  [[nodiscard]] const Controls& controls() const { return controls_; }
  [[nodiscard]] std::int64_t version() const { return version_; }
  [[nodiscard]] std::int64_t terms_version() const { return terms_version_; }  // A lease leaves it.

  void adopt(Site filed);
  void adopt(Controls controls);

  // What another file would amount to.
  [[nodiscard]] Site with(Site filed) const;

  [[nodiscard]] bool is_filed(const std::string& tenant) const {
    return filed_.config.tenants.contains(tenant);
  }

  // The user that a tenant whom the site does not yet serve would get.
  [[nodiscard]] std::optional<std::string> vacancy_for(const std::string& tenant) const;

  // These leave the controls unsaved.
  void lease(const std::string& tenant, Lease lease);
  // Takes the handovers that lead on from the tenant's key in force, up to `last` if that is given.
  // Returns whether the key has changed.
  bool follow_handovers(const std::string& tenant, std::span<const std::string> handovers,
                        const std::optional<PublicKey>& last = {});
  void finish_removal(const std::string& tenant);
  void note_admission(const std::string& user, Timestamp now);
  void note_maintenance(Timestamp now);
  void note_intrusions(Intrusions intrusions);

  [[nodiscard]] bool unsaved() const { return unsaved_; }
  void committed() { unsaved_ = false; }

 private:
  void renew();
  void follow_file();

  Site filed_;
  Controls controls_;
  Site site_;
  std::int64_t version_ = 0;
  std::int64_t terms_version_ = 0;
  bool unsaved_ = false;
};

}  // namespace spillway
