// What a tenant asks of a job that runs. It travels as a file call does, with a signed answer.
#pragma once

#include "core/crypto/crypto.hpp"
#include "core/crypto/stream_cipher.hpp"
#include "core/job/use.hpp"

namespace spillway {

// The last two open a stream.
enum class JobAction { signal, measure, exec, forward };
constexpr auto names_of(JobAction) { return words("signal", "measure", "exec", "forward"); }

struct JobCall {
  JobAction action = JobAction::signal;
  std::vector<TaskIndex> tasks;  // Empty for all that run.
  std::int64_t signal = 0;
  SignalReach reach = SignalReach::script;
  std::int64_t node = 0;  // Of the job's own, from 0.
  Bytes key;              // The tenant's ephemeral one.
};
void describe(Json& json, JobCall& call);

struct TaskUse {
  TaskIndex task = 0;
  Allocation allocation;
  Use use;
};
void describe(Json& json, TaskUse& measured);

struct JobAnswer {
  std::vector<TaskIndex> signalled;
  std::vector<TaskUse> uses;
  Millis measured_at{};  // By a steady clock of the site's.
  Bytes key;             // The site's ephemeral one.
};
void describe(Json& json, JobAnswer& answer);

// The name under which a stream's two ends meet at the ledger.
inline std::string stream_name(const Bytes& tenants_key) { return sha256_hex(tenants_key.data); }

// What the daemon tells the program that serves a stream on the job's node.
struct StreamOrder {
  JobAction action = JobAction::exec;
  std::string folder;  // The name of the job's own.
  std::int64_t node = 0;
  bool is_passed_on = false;  // By the job's first node, with the script's environment.
  StreamKeys keys;
  // Where the daemon awaits it, and what it must say first. Slurm tells the first node the address.
  std::string address;
  std::int64_t port = 0;
  std::string password;
};
void describe(Json& json, StreamOrder& order);

// The name of such a program's step in Slurm.
inline constexpr std::string_view stream_step_name = "spillway-stream";

}  // namespace spillway
