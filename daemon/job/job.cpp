#include "daemon/job/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace spillway {

constexpr std::size_t digest_length = 64;
constexpr std::int64_t brief_seconds = 5;
constexpr std::int64_t unseen_seconds_max = 600;  // The most that a forged claim can free.

static void describe(Json& json, Attempt& attempt) {
  json.field("number", attempt.number);
  json.field("token", attempt.token);
  json.sparse("job", attempt.job);
  json.field("sent_at", attempt.sent_at);
  json.field("controller_started", attempt.controller_started);
  json.sparse("after_restart", attempt.after_restart);
  json.sparse("superseded", attempt.superseded);
  json.sparse("seen_under", attempt.seen_under);
  json.sparse("qos", attempt.qos);
  json.sparse("nice", attempt.nice);

  json.sparse("granted", attempt.granted);
  json.sparse("requeues_failed_launch", attempt.requeues_failed_launch);
  json.sparse("answers_pings", attempt.answers_pings);
}

static void describe(Json& json, Stop& stop) {
  json.field("state", stop.state);
  json.field("reason", stop.reason);
}

static void describe(Json& json, Run& run) {
  json.field("token", run.token);
  json.field("id", run.id);
  json.sparse("restart", run.restart);
  json.sparse("slot", run.slot);
  json.field("state", run.state);
  json.sparse("start", run.start);
  json.sparse("until", run.until);
  json.sparse("seconds", run.seconds);
  json.sparse("stretches", run.stretches);
  json.sparse("host", run.host);
  json.sparse("exit_code", run.exit_code);
  json.sparse("signal", run.signal);
  json.sparse("cpu_used_seconds", run.cpu_used_seconds);
  json.sparse("vouched_under", run.vouched_under);
  json.sparse("vouched_until", run.vouched_until);
  json.sparse("vouched_seconds", run.vouched_seconds);
  json.sparse("unvouched_end", run.unvouched_end);
  json.sparse("vanished", run.vanished);
  json.sparse("searched", run.searched);
  json.sparse("left_queue", run.left_queue);
  json.sparse("eviction", run.eviction);
  json.sparse("read_at", run.read_at);
  json.sparse("read_seconds", run.read_seconds);
  json.sparse("nodes", run.nodes);
  json.sparse("setup_seconds", run.setup_seconds);
  json.sparse("unseen_seconds", run.unseen_seconds);
  json.sparse("preparing", run.preparing);
  json.sparse("launched", run.launched);
  json.sparse("excused", run.excused);
  json.sparse("grace", run.grace);
  json.sparse("shrunk", run.shrunk);
  json.sparse("node_checks", run.node_checks);
}

static void describe(Json& json, Setup& setup) {
  json.field("token", setup.token);
  json.sparse("restart", setup.restart);
  json.field("seen_at", setup.seen_at);
}

void describe(Json& json, Task& task) {
  json.field("runs", task.runs);
  json.sparse("closed_slots", task.closed_slots);
  json.sparse("outcome", task.outcome);
  json.sparse("reported", task.reported);
  json.sparse("stop", task.stop);
  json.sparse("held_again", task.held_again);
  json.sparse("cleared", task.cleared);
  json.sparse("setup", task.setup);
  json.sparse("next_slot", task.next_slot);
}

void describe(Json& json, Job& job) {
  json.field("posted_at", job.posted_at);
  json.sparse("parent", job.parent);
  json.sparse("attempts_made", job.attempts_made);
  json.sparse("attempts", job.attempts);
  json.sparse("barred", job.barred);
  json.sparse("stop", job.stop);
  json.sparse("reported", job.reported);
  json.sparse("cleared", job.cleared);
  json.sparse("held", job.held);
  json.sparse("uses_holds", job.uses_holds);
  json.sparse("hearsay", job.hearsay);
  json.field("width", job.width);
  json.field("peak_width", job.peak_width);
  json.sparse("queued_since", job.queued_since);
}

std::string make_token(const Digest& digest, std::int64_t number, const std::string& random) {
  return fmt::format("{}{}.{}.{}", token_prefix, digest, number, random);
}

std::string sealed(const std::string& token, const std::string& user, const SecretKey& key) {
  return fmt::format("{}.{:.16}", token,
                     sha256_hex(key.sign(fmt::format("job token {} {}", token, user))));
}

bool has_seal(const std::string& token, const std::string& user, const SecretKey& key) {
  return token == sealed(token.substr(0, token.rfind('.')), user, key);
}

std::optional<TokenParts> parse_token(std::string_view token) {
  constexpr std::size_t length_max = 128;
  constexpr std::size_t number_at = token_prefix.size() + digest_length + 1;
  if (!token.starts_with(token_prefix) || token.size() <= number_at || token.size() > length_max) {
    return std::nullopt;
  }
  const std::string_view rest = token.substr(number_at);
  const auto number = parse_integer(rest.substr(0, rest.find('.')));
  if (!number || !std::in_range<std::uint32_t>(*number)) return std::nullopt;
  return TokenParts{std::string{token.substr(token_prefix.size(), digest_length)}, *number};
}

JobFolder folder_of(const JobRow& row) {
  return {row.tenant, row.user, folder_name(row.id, row.digest)};
}

std::int64_t walltime_seconds(const Job& job) { return *job.request.spec.resources.minutes * 60; }

const Attempt* find_attempt(const Job& job, const std::string& token) {
  const auto found = std::ranges::find(job.attempts, token, &Attempt::token);
  return found == job.attempts.end() ? nullptr : &*found;
}

bool is_ghost(const Run& run) {
  return run.eviction == Eviction::process_gone && run.state != SlurmState::completed &&
         run.state != SlurmState::failed;
}

bool declined(const Run& run) {
  return run.state == SlurmState::launch_failed ||
         (run.state == SlurmState::failed &&
          (run.exit_code == exit_claim_lost || run.exit_code == exit_claim_unwritable));
}

bool is_brief(const Run& run) { return run.seconds - run.setup_seconds <= brief_seconds; }

bool doubts_setup(const Run& run) { return run.unseen_seconds - run.setup_seconds > brief_seconds; }

void note_unseen(Task& task, Run& run, std::int64_t second) {
  const bool doubted = doubts_setup(run);
  run.unseen_seconds = std::max(run.unseen_seconds, std::min(second, unseen_seconds_max));
  task.dirty |= doubts_setup(run) != doubted;
}

bool is_excused(const Run& run) {
  const bool put_back =
      (run.state == SlurmState::requeued || run.vanished) && run.restart <= failed_launches_max;
  return run.excused || (is_brief(run) && (gave_up(run) || (run.preparing && put_back)));
}

bool is_suspect(const Run& run, const Controller& controller) {
  return is_live(run) && run.start && run.vouched_under != controller.started;
}

bool is_quiet(const Task& task) {
  return !task.queued && std::ranges::none_of(task.runs, [](const Run& run) {
    return is_live(run) || run.completing;
  });
}

bool has_started(const Job& job) {
  return std::ranges::any_of(job.tasks, [](const auto& entry) {
    return (entry.second.outcome && entry.second.outcome->exit_code) ||
           std::ranges::any_of(entry.second.runs, [](const Run& run) {
             return run.start && !declined(run) && (!is_excused(run) || !is_brief(run));
           });
  });
}

bool is_running(const Job& job) {
  return std::ranges::any_of(
      job.tasks, [](const auto& entry) { return std::ranges::any_of(entry.second.runs, is_live); });
}

std::int64_t open_tasks(const Job& job) {
  return std::ranges::count_if(job.tasks, [](const auto& entry) { return !entry.second.outcome; });
}

std::int64_t signed_width(const Job& job) {
  const auto& array = job.request.spec.array;
  const std::int64_t tasks = std::ssize(job.tasks);
  return array && array->throttle > 0 ? std::min(array->throttle, tasks) : tasks;
}

bool request_stop(Job& job, JobState state, std::string reason) {
  if (job.stop || job.row.phase == Phase::finished) return false;
  job.stop = Stop{state, std::move(reason)};
  job.dirty = true;
  for (auto& [index, task] : job.tasks) task.needs_attempt = false;
  return true;
}

void request_stop(Task& task, std::string reason) {
  if (task.stop || task.outcome) return;
  task.stop = Stop{JobState::cancelled, std::move(reason)};
  task.dirty = true;
  task.needs_attempt = false;
}

}  // namespace spillway
