// Finding jobs, and showing them to those who may see them.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

struct JobRow {
  std::int64_t id = 0;
  std::string tenant;
  std::string site;
  std::string request_id;
  Digest request;
  bool is_array = false;
  Timestamp expires_at;
  Status status;
  bool cancel_requested = false;
  Money held;
  std::optional<Money> paid;
  Money unpaid;
  Timestamp closed_at;  // Only with a final status.
  bool closed_by_ledger = false;
  bool on_hold = false;
  std::optional<std::int64_t> signer;
  std::string member;
  std::optional<std::int64_t> parent;
  bool started = false;
  std::optional<Millis> overdue_since;  // By `running_time`: its site should have ended it then.
  Money uncovered;                      // What may still be drawn from the tenant's free credit.
  bool logs_dropped = false;            // `save` leaves it, and the next.
  Money fee_percent;
};

// The part of a request that lists show, without its script.
struct Terms {
  std::string intent;
  std::string name;
  std::string project;
  std::string partition;
  Resources resources;
  std::optional<Array> array;
  Money ceiling;
  Timestamp posted_at;
  Conditions conditions;
  Places places;
  bool workflow = false;
  std::optional<Prices> prices;  // Version 0.1.0 did not note them.
  std::optional<Money> max_cost;
  std::string rerun_of;
  std::optional<Move> move;
  Labels labels;
};
void describe(Json& json, Terms& terms);
Terms terms_in(const JobRequest& request, Timestamp posted_at, Labels labels);

std::optional<JobRow> job_numbered(BooksState& books, std::int64_t id);
std::optional<JobRow> job_of_tenant(BooksState& books, const std::string& tenant,
                                    const std::string& request_id);
std::optional<JobRow> job_of_site(BooksState& books, const std::string& site,
                                  const Digest& request);
Result<JobRow> job_seen_by(BooksState& books, const Party& viewer, const std::string& id);
Terms terms_of(BooksState& books, std::int64_t job);
Job summary_of(BooksState& books, const JobRow& job);  // Without the timeline.
Job summary_of(BooksState& books, const JobRow& job, Terms terms);
Job document_of(BooksState& books, const JobRow& job);
std::string signed_request_of(BooksState& books, std::int64_t job);  // Empty once it is dropped.
void save(BooksState& books, const JobRow& job);

}  // namespace spillway::ledger
