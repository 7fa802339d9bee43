// What `spillway site doctor` and `site init` want to know of Slurm, beyond its partitions.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/json.hpp"

namespace spillway {

struct Association {
  std::string account;
  bool is_default = false;
  bool has_limits = false;  // Of its own or its account's, on jobs or resources.
  std::vector<std::string> qos;
};

inline void describe(Json& json, Association& association) {
  json.field("account", association.account);
  json.sparse("default", association.is_default);
  json.sparse("has_limits", association.has_limits);
  json.sparse("qos", association.qos);
}

struct Examination {
  std::string library_version;
  std::string cluster;
  std::optional<Timestamp> token_expiry;
  Seconds purge_age{};  // 0 for never.
  bool has_accounting = false;
  bool enforces_accounts = false;
  bool enforces_limits = false;
  bool hides_jobs = false;
  bool preempts = false;
  std::int64_t hidden_prolog_seconds = 0;  // As in a view of the queue.
  std::vector<std::string> sbatch_hooks;  // Rules that sbatch applies, and the controller does not.
  std::string process_tracking;
  std::string task_plugins;
  std::string use_gathering;
  std::string tracked_resources;
  std::map<std::string, std::string> cgroup;  // cgroup.conf, as the controller has it.
  std::vector<std::string> reservations;
  std::vector<std::string> qos;
  std::map<std::string, std::vector<Association>> associations;  // Of the tenants' users.
};

inline void describe(Json& json, Examination& found) {
  json.field("library_version", found.library_version);
  json.field("cluster", found.cluster);
  json.field("token_expiry", found.token_expiry);
  json.field("purge_seconds", found.purge_age);
  json.field("has_accounting", found.has_accounting);
  json.field("enforces_accounts", found.enforces_accounts);
  json.field("enforces_limits", found.enforces_limits);
  json.field("hides_jobs", found.hides_jobs);
  json.field("preempts", found.preempts);
  json.field("hidden_prolog_seconds", found.hidden_prolog_seconds);
  json.field("sbatch_hooks", found.sbatch_hooks);
  json.field("process_tracking", found.process_tracking);
  json.field("task_plugins", found.task_plugins);
  json.field("use_gathering", found.use_gathering);
  json.field("tracked_resources", found.tracked_resources);
  json.field("cgroup", found.cgroup);
  json.field("reservations", found.reservations);
  json.field("qos", found.qos);
  json.field("associations", found.associations);
}

}  // namespace spillway
