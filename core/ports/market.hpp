// The port to a source of paid work, as one site sees it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/reply.hpp"
#include "core/billing/usage.hpp"
#include "core/pricing/offering.hpp"

namespace spillway {

// Who the market is and how much it has heard from this site. Held against the journal, this shows
// whether either was restored from a backup.
struct Greeting {
  std::string id;
  std::string currency;
  std::string site;  // The name under which the market knows the site's key.
  Timestamp now;
  std::int64_t last_report = 0;
  ChainHead usage;
  std::int64_t statements = 0;
  std::string version;
  Features features;
};
void describe(Json& json, Greeting& greeting);

enum class FeedKind {
  request,      // Left out of the feed once the job has a final state on the market.
  cancel,       // The tenant wants the job ended.
  closed,       // The market has ended the job itself and freed its escrow.
  logs,         // Someone is reading this task's log: send what is new, for a while.
  cancel_task,  // The tenant wants this task of an array ended.
  hold,         // The tenant has held or released the job.
  orphaned,     // Its workflow's head was cancelled or has failed.
  handover,     // A tenant has a new key. It names no job, and needs `Feature::tenant_keys`.
  withdraw,     // The job is to move on, unless it has started. It needs `Feature::moves`.
  amend,        // The job's amendments have changed. It needs `Feature::amendments`.
};
constexpr auto names_of(FeedKind) {
  return words("request", "cancel", "closed", "logs", "cancel_task", "hold", "orphaned", "handover",
               "withdraw", "amend");
}

constexpr bool is_cancel(FeedKind kind) {
  return is_one_of(kind, FeedKind::cancel, FeedKind::cancel_task, FeedKind::orphaned);
}

// What a newer program sent, and this one cannot read. It is set aside, and the rest flows on.
struct Unreadable {
  std::string cause;
  std::string text;
};

struct FeedEntry {
  FeedKind kind = FeedKind::request;
  std::string job;
  Digest request;
  std::string tenant;  // For `request`, as are the next two.
  std::string signed_request;
  bool cancelled = false;  // A cancel follows, perhaps on a later page.
  TaskIndex task = 0;      // For `logs` and `cancel_task`.
  bool held =
      false;  // For `request` and `hold`: what the tenant wants now, not when it was listed.
  // For `request`: the state of what each dependency names. It counts only for a job that the site
  // does not know, such as one that was cancelled before the site fetched it.
  std::vector<JobState> precedents;
  Timestamp posted_at;       // For `request`: maintenance since then postpones its expiry.
  bool is_unfunded = false;  // For `request`: neither it nor its tenant has any credit.
  // For `request`: it comes without its text, since it may have moved on in a time that the market
  // has lost. A site that has it goes on with it.
  bool is_withheld = false;
  std::vector<std::string> handovers;  // For `request`, `handover` and `amend`.
  // For `amend`, as they are now: the signed one that is in force, and one that awaits its answer.
  std::string amendment;
  std::string proposal;
  std::optional<Timestamp> cancelled_at;  // When the market took the cancel.
  std::optional<Unreadable> unreadable;   // Then only `job` and a request's own text may be set.
};
void describe(Json& json, FeedEntry& entry);

struct FeedPage {
  std::vector<FeedEntry> entries;
  std::string cursor;
  bool more = false;
  Timestamp now;
};
void describe(Json& json, FeedPage& page);

// One item of a site's outbox: a status, a signed usage record or a statement. Numbers rise, and
// may skip.
struct Report {
  std::int64_t number = 0;
  std::optional<StatusReport> status;
  std::string usage;
  std::string statement;
  std::optional<Unreadable> unreadable;  // Then only the number is set.
};
void describe(Json& json, Report& report);

struct ReportBatch {
  std::int64_t after = 0;  // The last report that the site knows the market to have.
  std::vector<Report> reports;
  std::string cursor;              // How far the site has read the feed.
  std::vector<std::string> heads;  // Signed, of the site's chains as these reports leave them.
};
void describe(Json& json, ReportBatch& batch);

// A job as its site remembers it, for a market that was restored from a backup.
struct ReturnedJob {
  std::string job;
  Digest request;
  std::string signed_request;  // Without it and the rest, the site only asks if the job is known.
  Timestamp posted_at;
  bool ended = false;
  bool held = false;
  std::vector<std::string> handovers;  // Of the tenant's keys.
};
void describe(Json& json, ReturnedJob& job);

enum class Stream { out, err };
constexpr auto names_of(Stream) { return words("out", "err"); }

struct LogChunk {
  Digest request;
  TaskIndex task = 0;
  Stream stream = Stream::out;
  std::int64_t offset = 0;
  Bytes data;
  bool at_end = false;     // The file had no more just now.
  bool complete = false;   // And it never will.
  bool truncated = false;  // It has more than `limits::log_bytes`, which stays at the site.
  bool skips = false;      // To the log's end, from past those bytes. It needs `Feature::log_ends`.
};
void describe(Json& json, LogChunk& chunk);

// What a market that charges for each message has paid the site, and what it has charged.
struct Takings {
  std::string coin;
  std::int64_t earned = 0;
  std::int64_t fees = 0;
};

// What a market has taken from the site, but not yet made good.
struct Backlog {
  std::int64_t unsent = 0;
  std::vector<std::string> problems;
  bool pays = true;  // Otherwise no further job should start.
  std::optional<Takings> takings;
};

class Market {
 public:
  virtual ~Market() = default;

  // Set for a market in the daemon's own process, which finds out itself who ordered a job. This
  // key then signs its requests, in place of the tenants'.
  [[nodiscard]] virtual std::optional<PublicKey> notary() const { return std::nullopt; }
  // Whether a job's money stays held while the site is out of touch, so that it may still start.
  [[nodiscard]] virtual bool keeps_escrow() const { return true; }
  [[nodiscard]] virtual Backlog backlog() const { return {}; }

  virtual void greet(Reply<Greeting> reply) = 0;
  virtual void publish(Offering offering, Reply<void> reply) = 0;

  // The entries after `cursor`, which is empty for the start. With `wait` it lingers while there
  // are none. A cursor that the market never gave out is `out_of_sequence`.
  virtual void follow(std::string cursor, bool wait, Reply<FeedPage> reply) = 0;

  // Takes all of the batch or none, and a repeat is a success. It is `out_of_sequence` if the
  // market lacks `after` or `cursor`, or a record is neither next in the chain nor the same as the
  // one it holds. Nothing else about a well-signed report is an error: the first final state
  // stands, and a status of an unknown job is dropped.
  virtual void report(ReportBatch batch, Reply<void> reply) = 0;

  // For a market with `Feature::hand_back`. It takes back the jobs that it has lost, and answers
  // with those that it still lacks.
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  virtual void hand_back(std::vector<ReturnedJob> /*jobs*/, Reply<std::vector<Digest>> reply) {
    reply(fail(Reason::invalid, "this market takes back no jobs"));
  }

  // A page of the site's own signed records, those after `seq`.
  virtual void records_after(std::int64_t seq, Reply<std::vector<std::string>> reply) = 0;

  virtual void statements_after(std::int64_t seq, Reply<std::vector<std::string>> reply) = 0;

  // Stores what is new in each chunk, unless it leaves a gap and does not say so. Answers
  // with the size that it then has of each log. An unknown job's log counts as stored.
  virtual void send_logs(std::vector<LogChunk> chunks, Reply<std::vector<std::int64_t>> reply) = 0;
};

}  // namespace spillway
