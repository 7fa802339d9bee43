// All that the daemon must not forget. Methods other than the static ones belong
// inside `read` or `write`.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "adapters/sqlite/database.hpp"
#include "core/billing/meter.hpp"
#include "core/billing/statement.hpp"
#include "core/ports/market.hpp"
#include "daemon/journal/rows.hpp"

namespace spillway {

// A waiting job, as admission sees it.
struct InLine {
  std::int64_t position = 0;
  Digest digest;
  Need need;
};

struct Admitted {
  Timestamp at;
  std::string tenant;
  std::string partition;
};

struct Spending {
  Money amount;
  Quantities quantities;
};

// One partition's day, in UTC. The CPU-seconds cover the time that the daemon saw.
struct CapacityDay {
  Timestamp day;
  std::string partition;
  std::int64_t cpu_seconds = 0;
  std::int64_t local_cpu_seconds = 0;
  std::int64_t market_cpu_seconds = 0;
  std::int64_t waits = 0;  // Of local jobs, from being blocked by a market job to their start.
  std::int64_t wait_seconds = 0;
  std::int64_t longest_wait = 0;
  std::int64_t runs = 0;
  std::int64_t preempted_runs = 0;
  Money earned;  // By the signed records.
};
void describe(Json& json, CapacityDay& row);

// Each part that is not empty must fit.
struct JobSearch {
  std::string id;
  std::string tenant;
  std::string mentioning;  // A text in the stored form of the job or of one of its tasks.
};

struct AuditEntry {
  Timestamp at;
  std::string event;
  std::string tenant;
  std::string job;
  std::string by;  // The Unix user who gave an operator's command, or who opened a stream.
  std::string detail;
  ReasonCode reason_code = ReasonCode::none;  // Where the entry is about a job's fate.
  std::int64_t number = 0;                    // Given by the journal.
};
void describe(Json& json, AuditEntry& entry);

// The ends of an awaited job that decide nothing while others are awaited too. With any of these,
// the waiter sleeps through all but the other ends, until the last such job has ended.
struct QuietEnds {
  bool success = false;
  bool failure = false;
};

// The waiting jobs that one refusal from Slurm holds up together.
struct QueueKey {
  std::string market;
  std::string tenant;
  std::string partition;
  Track track = Track::ordinary;
  auto operator<=>(const QueueKey&) const = default;
};

struct MarketRow {
  std::string id;  // Empty until the market has answered once.
  std::string cursor;
  std::int64_t last_report = 0;
  std::int64_t delivered = 0;
  std::string offerings;       // Those that a request may still name, the newest last.
  bool history_lost = false;   // Until the feed has been read again to its end.
  std::string closed_through;  // No more records are billed in this period or an earlier one.
  bool handing_back = false;   // The market has lost history, and may lack some of our jobs.
  Timestamp read_at;           // The feed had nothing new until then.
  std::int64_t counted = 0;    // The last record that the months' counts include.
  bool operator==(const MarketRow&) const = default;
};

struct LogTask {
  Digest digest;
  TaskIndex task = 0;
  auto operator<=>(const LogTask&) const = default;
};

// What the journal holds was written by this program, so it parses unless the file is damaged.
template <class T>
T intact(Result<T> read) {
  if (read) return std::move(*read);
  throw std::runtime_error("the journal is damaged: " + read.error().cause +
                           "; restore it with 'spillway site restore'");
}

// Damage to one job's rows stops no other. It ends the transaction, and waits in `take_damage`.
struct Damage : std::runtime_error {
  Damage(Digest of_job, const std::string& cause)
      : std::runtime_error(cause), job(std::move(of_job)) {}
  Digest job;
};

template <class T>
T intact(Result<T> read, const Digest& job) {
  if (read) return std::move(*read);
  throw Damage(job, read.error().cause);
}

// What can be told of a job whose other columns may be damaged.
struct JobLabel {
  std::int64_t number = 0;  // In the order of arrival.
  Digest digest;
  std::string market;
  std::string id;
  std::string tenant;
  bool finished = false;
};

struct RunMeter {
  TaskIndex task = 0;
  Meter meter;
};

class Journal {
 public:
  static std::string path_in(const std::string& state_dir) { return state_dir + "/journal.db"; }
  static Result<Journal> open(const std::string& path);
  static Result<Journal> open_to_read(const std::string& path);
  explicit Journal(sqlite::Database database) : database_(std::move(database)) {}

  // As adapters/sqlite/backup.hpp has them. A restore also notes that what happened since is
  // unknown.
  static Result<void> back_up(const std::string& state_dir, const std::string& file);
  static Result<std::string> restore(const std::string& state_dir, const std::string& file);

  template <class Work>
  std::invoke_result_t<Work> write(Work work) try {
    return database_.write(std::move(work));
  } catch (const Damage& damage) {
    return fail(note(damage));
  }
  template <class Work>
  std::invoke_result_t<Work> read(Work work) try {
    return database_.read(std::move(work));
  } catch (const Damage& damage) {
    return fail(note(damage));
  }
  std::map<Digest, std::string> take_damage() {
    return std::exchange(damage_, {});
  }  // With its causes.
  sqlite::Database& database() { return database_; }

  // Jobs
  void save_job(const StoredJob& job);
  void save_terms(const JobRow& row);  // The columns that only an amendment changes.
  void note_end(const Digest& digest, Timestamp at);
  void save_task(const Digest& digest, TaskIndex task, const std::string& progress);
  std::optional<StoredJob> job(const Digest& digest);
  std::optional<std::string> job_with_request_id(const JobRow& like, Timestamp open_since = {});
  std::vector<std::pair<TaskIndex, std::string>> tasks(const Digest& digest);
  std::vector<Digest> digests_from(const std::string& prefix);  // The first few.
  std::vector<Digest> active_jobs();
  std::int64_t waiting_count();
  std::int64_t last_position();
  std::vector<QueueKey> queues();
  std::optional<InLine> next_in(const QueueKey& queue, std::int64_t after);
  std::vector<Digest> expired(const std::string& market, Timestamp now, std::int64_t limit);

  std::optional<JobLabel> label(const Digest& digest);
  std::vector<JobLabel> labels_after(std::int64_t number, std::int64_t limit,
                                     const JobSearch& search = {});
  std::int64_t open_jobs_of(const std::string& tenant);

  // Signed requests, of jobs that are saved. An outline stands for one that has made way.
  void save_request(const Digest& digest, const std::string& signed_request);
  std::string request(const Digest& digest);
  std::string outline(const Digest& digest);
  void reduce_request(const Digest& digest, const std::string& outline);
  std::int64_t request_bytes(const std::string& tenant);
  std::optional<Digest> oldest_ended_request(const std::string& tenant);

  // Setting aside. `forget_job` leaves what follows from signed records, and `recount` mends that.
  void set_aside(const std::string& name, Timestamp at, const std::string& what,
                 const std::string& text);
  bool was_set_aside(const std::string& name);
  std::vector<std::string> set_aside_lately(std::int64_t limit);  // In words, the newest first.
  std::string raw_job(const Digest& digest);
  void forget_job(const Digest& digest);
  void replace_job(const Digest& digest, const Need& need, const std::string& progress);
  void remove_task(const Digest& digest, TaskIndex task);
  void recount(const JobLabel& job);
  std::vector<std::string> unreadable_rows();  // In words, of all but the jobs' own.

  // Cancels, for the use that follows them. A task of -1 is the whole job.
  void add_cancel(const Digest& digest, TaskIndex task, Timestamp at);
  std::vector<Digest> ended_with_cancels(const std::string& market, std::int64_t limit);
  std::map<TaskIndex, Timestamp> take_cancels(const Digest& digest);

  // The operator's side. An empty tenant stands for all.
  std::string controls();
  void save_controls(const std::string& controls);
  void add_audit(const AuditEntry& entry);
  std::vector<AuditEntry> audit_after(std::int64_t number, std::int64_t limit);
  std::int64_t last_audit();
  std::vector<AuditEntry> audit_of(const std::string& tenant, const std::string& job);
  std::int64_t recall(const std::string& tenant, bool active_too = true);  // Gives how many.
  std::vector<std::int64_t> wake_waiting(std::int64_t after,
                                         std::int64_t limit);  // Gives their positions.
  std::vector<Admitted> admitted_since(Timestamp time);
  std::map<std::string, Spending> spent_since(const std::string& tenant,
                                              Timestamp day);  // By partition.

  // Days are named by their first second. `runs_since` sums only the runs, by partition.
  void add_capacity(const CapacityDay& more);
  std::vector<CapacityDay> capacity_between(Timestamp first, Timestamp last);
  std::vector<CapacityDay> runs_since(Timestamp day);

  // Removes some of what ended before then and can matter no more. Returns whether more is left.
  bool prune(Timestamp before, Timestamp now);

  // What jobs wait for. An alarm that is set twice keeps the earlier time.
  void add_wait(const Digest& awaited, const Digest& waiter, QuietEnds quiet = {});
  void drop_waits(const Digest& waiter);
  bool wake_waiters(const Digest& awaited, JobState state);  // Whether there were any.
  void set_alarm(const Digest& digest, Timestamp at);
  std::vector<Digest> take_alarms(Timestamp now, std::int64_t limit);
  std::optional<Digest> earlier_namesake(const JobRow& row);
  std::vector<Digest> staging(const std::string& tenant, std::int64_t limit);

  // The folders of ended jobs
  void add_folder(const std::string& tenant, const std::string& name, Timestamp ended_at);
  void remove_folder(const std::string& tenant, const std::string& name);
  void forget_files_of(const std::string& tenant);
  std::vector<std::string> folders_before(const std::string& tenant, Timestamp time,
                                          std::int64_t limit);

  // Markets. After `reread_feed`, each open job is unconfirmed until the feed offers it again.
  MarketRow market(const std::string& name);
  void save_market(const std::string& name, const MarketRow& row);
  void reread_feed(const std::string& market, bool history_lost);
  void confirm(const Digest& digest);
  std::vector<Digest> unconfirmed(const std::string& market, std::int64_t limit);

  // The outbox. A draft becomes reports once the market has shown that this journal is current.
  void add_draft(const std::string& market, const std::string& draft);
  std::vector<std::string> take_drafts(const std::string& market, std::int64_t limit);
  void add_status(const std::string& market, std::int64_t number, const StatusReport& status);
  // Also advances the chain's heads, the run's meter and the job's total.
  void add_record(const std::string& market, std::int64_t number, const UsageRecord& record,
                  const std::string& compact);
  // It leaves out a damaged status.
  std::vector<Report> reports_after(const std::string& market, std::int64_t number);
  std::int64_t unsent_count(const std::string& market, std::int64_t delivered);
  std::optional<std::string> record(const std::string& market, std::int64_t seq);
  std::optional<std::string> last_record_of(const std::string& market, const std::string& tenant);
  ChainHead head(const std::string& market, const std::string& tenant = {});
  // The tenant's last record, by the whole chain's `seq`.
  std::optional<ChainHead> last_link(const std::string& market, const std::string& tenant);
  std::vector<std::string> chains(const std::string& market);  // Each tenant's, and "" for all.
  Meter meter(const Digest& digest, TaskIndex task, std::int64_t run);
  std::vector<RunMeter> meters(const Digest& digest);
  Spending billed(const Digest& digest);

  // What the jobs under a granted key have cost, with each open one at its ceiling.
  void add_delegated(const Digest& digest, const PublicKey& key, Money ceiling);
  Money used_under(const PublicKey& key);

  // For finance. The pages are in the order of `seq`.
  std::vector<std::string> records_after(const std::string& market, std::int64_t seq,
                                         const Periods& periods = {});
  std::vector<std::string> records_of_job(const std::string& market, const std::string& job,
                                          std::int64_t before,
                                          std::int64_t limit);  // The newest first.
  std::optional<std::string> credit_named(const std::string& market, const std::string& reference);
  std::optional<std::string> first_period_after(const std::string& market,
                                                const std::string& period);
  void count_record(const std::string& market, const UsageRecord& record);
  // Of the latest months after `period`. An empty tenant stands for the site.
  std::map<std::string, std::int64_t> record_counts(const std::string& market,
                                                    const std::string& tenant,
                                                    const std::string& period, std::int64_t limit);
  void add_statement(const std::string& market, std::int64_t number, const Statement& statement,
                     const std::string& compact);
  std::optional<std::string> statement(const std::string& market, const std::string& period,
                                       const std::string& tenant);
  std::vector<std::string> statements_after(const std::string& market, std::int64_t seq);
  std::int64_t statement_count(const std::string& market);

  // Tasks that have ended and whose logs the market does not have yet.
  void add_log(const LogTask& log);
  void remove_log(const LogTask& log);
  bool has_unsent_logs(const std::string& tenant);
  std::vector<LogTask> logs_after(const LogTask& log, std::int64_t limit);

 private:
  void inherit_from(Journal& replaced);
  void add_spending(const UsageRecord& record);
  void add_to_job(const UsageRecord& record);
  void remove_request(const Digest& digest);
  Error note(const Damage& damage);

  sqlite::Database database_;
  std::map<Digest, std::string> damage_;
};

}  // namespace spillway
