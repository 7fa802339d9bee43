// One worker's standing with Slurm, and the commands that it carries out.
#pragma once

#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "adapters/process/users.hpp"
#include "adapters/slurm/examination.hpp"
#include "adapters/slurm/worker/libslurm.hpp"
#include "core/scheduler.hpp"

namespace spillway::slurm {

using Conf = Owned<slurm_conf_t, free_conf>;
using Nodes = Owned<node_info_msg_t, slurm_free_node_info_msg>;

class Session {
 public:
  Session(std::string token_file, std::vector<std::string> users)
      : token_file_(std::move(token_file)), users_(std::move(users)) {}

  // Call it before each command. The first time, libslurm may end the process over slurm.conf.
  Result<void> begin_command();

  // libslurm keeps its first token for good, so only a new process can take up the file's.
  [[nodiscard]] bool token_changed() const;
  [[nodiscard]] bool uses_jwt() const { return !token_file_.empty(); }

  // `forbidden` for anyone but a configured, unprivileged user.
  [[nodiscard]] Result<UnixUser> tenant(const std::string& name) const;

  // As the configuration spells it; empty if the uid has no name just now.
  std::string name_of(uid_t uid);

  // As many of these users as the directory has given so far. It is asked for a few more each time.
  std::map<uid_t, std::string> by_uid(const std::vector<std::string>& names);

  [[nodiscard]] const std::vector<std::string>& users() const { return users_; }
  [[nodiscard]] std::optional<Timestamp> token_expiry() const;

  // The cause and fix for `errno`, right after a call of libslurm has failed.
  [[nodiscard]] std::unexpected<Error> failure(std::string_view doing) const;

  [[nodiscard]] Result<Conf> load_conf() const;
  [[nodiscard]] Result<Nodes> load_nodes() const;

 private:
  [[nodiscard]] Result<std::string> read_token() const;
  [[nodiscard]] std::string fix_for(int code, const std::string& detail) const;

  std::string token_file_;
  std::vector<std::string> users_;
  std::string token_;
  bool started_ = false;
  std::map<uid_t, std::string> names_;
  std::map<std::string, uid_t> uids_;
  std::size_t next_look_up_ = 0;
};

// What libslurm has printed during this command.
std::string libslurm_output();

// "22.05.8": the release that this program was built for.
std::string built_for();

bool has_accounting(const slurm_conf_t& conf);

// Only root and SlurmUser can set a job's admin comment.
inline constexpr const char* our_mark = "spillway";
inline bool marks_jobs() { return geteuid() == 0; }

// For Slurm's own tools. It has no token, which the nodes would not take.
std::vector<std::string> tool_environment();

Result<Cluster> survey(Session& session);
Result<SubmitAnswer> submit(Session& session, const Submission& submission);
Result<QueueView> watch(Session& session, const QueueQuery& query);
Result<void> intervene(Session& session, const std::vector<Intervention>& interventions);
Result<AccountingView> read_accounting(Session& session, const AccountingQuery& query);
Result<std::vector<Presence>> probe(Session& session, const std::vector<Probe>& probes);
Result<std::vector<Use>> measure(const UseQuery& query,
                                 const std::vector<std::string>& gpu_command);
Result<Examination> examine(Session& session);

}  // namespace spillway::slurm
