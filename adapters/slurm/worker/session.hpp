// One worker's standing with Slurm, and the commands that it carries out.
#pragma once

#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "adapters/process/users.hpp"
#include "adapters/slurm/examination.hpp"
#include "adapters/slurm/worker/libslurm.hpp"
#include "core/ports/scheduler.hpp"

namespace spillway::slurm {

using Conf = Owned<slurm_conf_t, free_conf>;
using Nodes = Owned<node_info_msg_t, slurm_free_node_info_msg>;
using Partitions = Owned<partition_info_msg_t, slurm_free_partition_info_msg>;
using Reservations = Owned<reserve_info_msg_t, slurm_free_reservation_info_msg>;

// What the controller last took to list jobs.
struct ListingCosts {
  std::chrono::microseconds one_user{1000};
  std::chrono::microseconds whole{};
  Ticks whole_known_until{};
};

class Session {
 public:
  // With `token`, it is that and not the file's that Slurm is shown.
  Session(std::string token_file, std::string tenant_tokens, std::vector<std::string> users,
          std::string token = {})
      : token_file_(std::move(token_file)),
        tenant_tokens_(std::move(tenant_tokens)),
        users_(std::move(users)),
        token_(std::move(token)) {}

  // Call it before each command. The first time, libslurm may end the process over slurm.conf.
  Result<void> begin_command();

  // libslurm keeps its first token for good, so only a new process can take up the file's.
  [[nodiscard]] bool token_changed() const;
  [[nodiscard]] bool uses_jwt() const { return !token_file_.empty(); }

  [[nodiscard]] const std::string& token_file() const { return token_file_; }

  // A token that is the user's own. `forbidden` if there is no way to get one.
  Result<std::string> token_of(const std::string& user);
  [[nodiscard]] bool has_tenant_tokens() const { return !tenant_tokens_.empty(); }

  // Notes the controller's start, and returns whether it is another than the last one noted.
  bool meets_new_controller(Timestamp started) {
    return std::exchange(started_at_, started) != started;
  }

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
  [[nodiscard]] Result<Partitions> load_partitions() const;
  [[nodiscard]] Result<Reservations> load_reservations() const;

  ListingCosts listing_costs;

 private:
  [[nodiscard]] std::string fix_for(int code, const std::string& detail) const;

  std::string token_file_;
  std::string tenant_tokens_;
  std::vector<std::string> users_;
  std::string token_;
  bool started_ = false;
  Timestamp started_at_;
  std::map<std::string, std::pair<std::string, Ticks>> made_tokens_;  // By user, with their age.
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

// For Slurm's own tools. It has no token, which the nodes would not take.
std::vector<std::string> tool_environment();

// The begin time of a job that is being changed: the start of the year 2100.
inline constexpr Timestamp barred_until{Seconds{4'102'444'800}};

// A trial only asks whether Slurm would take the job, and an update gives its terms to another.
enum class Purpose { submit, trial, update };
constexpr auto names_of(Purpose) { return words("submit", "trial", "update"); }

// A job as it goes to Slurm.
struct Sending {
  Submission submission;
  Purpose purpose = Purpose::submit;
  SlurmJobId updated{};
  std::string excluded_nodes;
};

// Returns Slurm's code. `target` is "7" or "7_1-3".
int update_job(std::string target, job_desc_msg_t& change);

// Submits as whoever this process is to Slurm, which must be the job's user.
Result<SubmitAnswer> send(const Session& session, const Sending& sending, const UnixUser& user);

// Fills in which partitions and QOS are preemptible.
Result<void> add_preemption(Cluster& cluster, const Session& session, const slurm_conf_t& conf,
                            std::span<const partition_info_t> partitions);

// Whether Slurm's own preemption would clear a running job away for a pending one.
using Preempts =
    std::function<bool(const slurm_job_info_t& pending, const slurm_job_info_t& running)>;
Result<Preempts> preemption_rule(const Session& session, const slurm_conf_t& conf,
                                 std::span<const partition_info_t> partitions);

// Hands over one list or several, which have all jobs of these users and maybe others'. No owners
// mean everyone. Returns how long the controller took.
using JobTaker = std::function<void(const job_info_msg_t&)>;
Result<Millis> list_jobs(Session& session, const std::vector<std::string>& owners,
                         const JobTaker& take);

Result<Cluster> survey(Session& session);
Result<QueueView> watch(Session& session, const QueueQuery& query);
Result<QueueView> load_queue(Session& session, const QueueQuery& query);  // Its jobs alone.
Result<Census> take_census(Session& session, const CensusQuery& query);
Result<void> intervene(Session& session, const std::vector<Intervention>& interventions);
Result<AccountingView> read_accounting(Session& session, const AccountingQuery& query);
Result<std::vector<Presence>> probe(Session& session, const std::vector<Probe>& probes);
Result<std::vector<Use>> measure(const UseQuery& query,
                                 const std::vector<std::string>& gpu_command);
// It returns only if it fails.
Error become_step(const std::string& user, const std::string& job, const std::string& host,
                  const std::string& program);
Result<Examination> examine(Session& session);

}  // namespace spillway::slurm
