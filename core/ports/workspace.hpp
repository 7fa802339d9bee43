// The port to the file system that the site shares with its compute nodes. All work there is done
// as the tenant, who can change anything in it: what it answers is never a ground for a charge,
// and frees only time of which the site itself knows that it could not see it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/reply.hpp"
#include "core/ports/market.hpp"
#include "core/transfer/space.hpp"

namespace spillway {

// Exit codes of a run that did not start the tenant's script.
inline constexpr std::int64_t exit_claim_lost = 213;
inline constexpr std::int64_t exit_claim_unwritable = 214;
// What Slurm is told where the script itself exits with one of those. The note has the true code.
inline constexpr std::int64_t exit_code_withheld = 215;

// How long wrapper.sh waits for the workspace to take its exit note.
inline constexpr Seconds end_note_patience{5};

struct JobFolder {
  std::string tenant;
  std::string user;
  std::string name;  // Of a-z, A-Z, 0-9 and '-'; the same for each attempt.
};
void describe(Json& json, JobFolder& folder);

// An id is only the market's word, so the name has part of the digest too.
std::string folder_name(std::string_view job, const Digest& request);
// Empty unless the job is a rerun.
std::string shared_folder_name(const JobSpec& spec);
inline std::string job_in_folder_name(const std::string& name) {
  return name.substr(0, name.rfind('-'));
}

// What Slurm must be given to run an attempt.
struct Launch {
  std::string work_dir;
  std::string wrapper;                 // The batch script.
  std::vector<std::string> arguments;  // All that follows argv[0], the tenant's own included.
  std::map<std::string, std::string> environment;  // The whole of it, but for Slurm's variables.
  std::string input;  // Slurm's patterns, relative to `work_dir`. Empty for its defaults.
  std::string output;
  std::string error;
};
void describe(Json& json, Launch& launch);

struct ExitNote {
  std::int64_t status = 0;  // As a shell has it: 128 plus the number for a signal.
  bool terminated = false;  // The wrapper was sent SIGTERM, so the script may have been cut short.
  bool by_signal = false;   // The script did not exit with that status of its own accord.
  bool operator==(const ExitNote&) const = default;
};
void describe(Json& json, ExitNote& note);

// Who has the right to run a task. Of a requeued task's claims, this is the last.
struct Claim {
  TaskIndex task = 0;
  bool fenced = false;  // The daemon took it: the task has not started, and never will.
  std::string token;
  SlurmJobId slurm_job_id{};
  std::int64_t restart = 0;
  Timestamp made_at;  // By the node's clock.
  std::optional<ExitNote> note;
  std::optional<std::int64_t> peak_memory_mib;  // On its first node, if it was killed for memory.
  // The wrapper's last sign of life, by the file system's clock: it gives one at each signal.
  Timestamp alive_at;
};
void describe(Json& json, Claim& claim);

// The signal that asks a job's wrapper for a sign of life, and that its script never gets.
std::int64_t ping_signal(const JobSpec& spec);
// And the one that asks it to make way. It then warns the script, ends it after the seconds in
// this variable, and has the job requeued if it may be.
std::int64_t yield_signal(const JobSpec& spec);
inline constexpr const char* grace_variable = "SPILLWAY_GRACE";
// How many full runs the ceiling pays for. Within them a job may requeue itself.
inline constexpr const char* paid_runs_variable = "SPILLWAY_RUNS";

struct ClaimQuery {
  JobFolder folder;
  std::vector<TaskIndex> tasks;
  std::vector<TaskIndex> fence;  // Of those, the ones to claim first, unless a run already has.
};
void describe(Json& json, ClaimQuery& query);

struct Claims {
  // False if `owner` or its folder is gone, or a claim is not as a run writes it. A missing claim
  // then proves nothing. Fencing leaves that as it is: no run starts without `owner`.
  bool intact = true;
  std::vector<Claim> claims;  // None for a task that nobody has claimed.
  ImageDigests images;
};
void describe(Json& json, Claims& claims);

struct LogQuery {
  JobFolder folder;
  TaskIndex task = 0;
  Stream stream = Stream::out;
  std::int64_t offset = 0;
};
void describe(Json& json, LogQuery& query);

struct LogPiece {
  Bytes data;             // At most `limits::log_chunk_bytes`.
  std::int64_t size = 0;  // Of the whole log.
};
void describe(Json& json, LogPiece& piece);

// One page of a job's inputs.
struct Staging {
  JobFolder folder;
  std::string page;  // Empty for a rerun that brings no files.
  bool last = false;
  std::string shares;  // For a rerun: the name of the first job's folder, which it works in.
};
void describe(Json& json, Staging& staging);

struct Staged {
  bool complete = false;         // All of the job's inputs are there, perhaps from an earlier time.
  std::optional<Error> refusal;  // They never will be.
};
void describe(Json& json, Staged& staged);

struct Tidying {
  JobFolder folder;                  // Without a name.
  std::vector<std::string> expired;  // The names of jobs' folders.
};
void describe(Json& json, Tidying& tidying);

// Any error is an outage, and one tenant's outage delays no other.
class Workspace {
 public:
  virtual ~Workspace() = default;

  // Makes the job's folder and script, and names `token` as the owner: from then on no other
  // attempt can take a task. It is safe to repeat, and keeps all claims and output. It is
  // `too_large` while the tenant is over a quota.
  virtual void prepare(JobFolder folder, std::string token, const JobSpec& spec,
                       Reply<Launch> reply) = 0;

  virtual void inspect(ClaimQuery query, Reply<Claims> reply) = 0;

  // A log that does not exist, or is no plain file, reads as empty. So does `err` where both
  // streams go to one file.
  virtual void read_log(LogQuery query, Reply<LogPiece> reply) = 0;

  // Copies uploaded files into the job's folder, checking their hashes. Pages go in order, and may
  // be repeated. Neither this nor `tidy` delays the calls above.
  virtual void stage(Staging staging, Reply<Staged> reply) = 0;

  // Removes the expired folders and old uploads, and measures what the tenant keeps. A folder stays
  // until the reruns that share it have expired too.
  virtual void tidy(Tidying tidying, Reply<void> reply) = 0;

  // Tells how full the file systems are, as the user of `tenant`, which has no name. To `count` the
  // tenant's files too takes longer, and holds back its new jobs if it is over a quota.
  virtual void weigh(JobFolder tenant, bool count, Reply<Space> reply) = 0;
};

}  // namespace spillway
