#include "ledger/books/sites/reports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/billing/statement.hpp"
#include "core/crypto/jws.hpp"
#include "core/crypto/peek.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/amendments.hpp"
#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/jobs/lifecycle.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/jobs/tasks.hpp"
#include "ledger/books/money/settlement.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/feed.hpp"
#include "ledger/books/sites/set_aside.hpp"
#include "ledger/books/sites/sites.hpp"
#include "ledger/books/usage/heads.hpp"
#include "ledger/books/usage/records.hpp"
#include "ledger/books/usage/statements.hpp"

namespace spillway::ledger {
namespace {

std::unexpected<Error> out_of_sequence(std::string cause) {
  return fail(Reason::out_of_sequence, std::move(cause),
              "the ledger or the site's journal may have been restored from a backup");
}

Status bounded(Status status) {
  status.reason = shortened(status.reason, limits::reason_bytes);
  if (auto& why = status.waiting_tasks) why->text = shortened(why->text, limits::reason_bytes);
  status.slurm_says = shortened(status.slurm_says, limits::label_bytes);
  if (status.allocation && status.allocation->gpus.size() > limits::node_shapes)
    status.allocation.reset();
  return status;
}

// What places a record in its chain, whatever else a newer site has put into it.
struct ChainLink {
  std::string site;
  std::int64_t seq = 0;
  std::string prev;
  std::string tenant;
  std::string period;
  Digest request;
};

void describe(Json& json, ChainLink& link) {
  json.field("site", link.site);
  json.field("seq", link.seq);
  json.field("prev", link.prev);
  json.field("tenant", link.tenant);
  json.field("period", link.period);
  json.sparse("request", link.request);
}

Result<ChainLink> link_of(const Result<UsageRecord>& record, const std::string& text) {
  if (record)
    return ChainLink{record->site,   record->seq,    record->prev,
                     record->tenant, record->period, record->request};
  if (record.error().reason != Reason::invalid) return fail(record.error());
  return peek_as<ChainLink>(Signed::usage, text);
}

Result<void> take_usage(BooksState& books, const Party& site, const Report& report,
                        bool is_repeat) {
  const std::string& text = report.usage;
  auto record = open_usage(text, site.key);
  if (!record) {
    // It may have waited in the site's outbox while the key changed.
    const auto payload = verify_among(keys_of(books, site.name), Signed::usage, text);
    if (!payload) return fail(as_bad_document("a usage record", payload.error()));
    record = open_usage(text, claimed_signer(Signed::usage, text).value_or(site.key));
  }
  const auto link = link_of(record, text);
  if (!link) return fail(link.error());
  if (link->site != site.name) {
    return fail(Reason::invalid, fmt::format("a usage record of site '{}' names site {}", site.name,
                                             in_quotes(link->site)));
  }
  if (const auto held = record_at(books, site.name, link->seq)) {
    if (*held == text) return {};
    return out_of_sequence(fmt::format("the ledger holds another record {}", link->seq));
  }
  if (is_repeat) {
    return out_of_sequence(
        fmt::format("record {} is new, but its report's number was used before", link->seq));
  }
  const ChainHead head = chain_head(books, site.name);
  if (link->seq != head.seq + 1 || link->prev != head.hash) {
    return out_of_sequence(
        fmt::format("record {} does not follow the ledger's last, {}", link->seq, head.seq));
  }
  books.store.run(
      "INSERT INTO records (site, seq, tenant, period, signed) VALUES ($1, $2, $3, $4, $5)",
      site.name, link->seq, link->tenant, link->period, text);
  if (record) {
    settle(books, std::move(*record));
  } else {
    set_aside(
        books, site.name, report.number,
        {fmt::format("in usage record {}, {}", link->seq, record.error().cause), to_json(report)},
        link->request);
  }
  return {};
}

// As much of an unreadable report as says which job it is about.
struct Subject {
  Digest request;
};

void describe(Json& json, Subject& subject) { json.field("request", subject.request); }

struct StatusSubject {
  Subject status;
};

void describe(Json& json, StatusSubject& report) { json.field("status", report.status); }

Result<void> take_batch(BooksState& books, const Party& site, const ReportBatch& batch) {
  std::int64_t last = last_report_of(books, site.name);
  if (batch.after > last) {
    return out_of_sequence(
        fmt::format("the ledger has reports up to {}, not up to {}", last, batch.after));
  }
  // The site knows of jobs that the books have lost, and must hand them back before it reports.
  if (auto known = feed_position(books, site.name, batch.cursor); !known)
    return fail(known.error());
  for (const Report& report : batch.reports) {
    const bool is_repeat = report.number <= last;
    if (!report.usage.empty()) {
      if (auto taken = take_usage(books, site, report, is_repeat); !taken) return taken;
    }
    if (!report.statement.empty()) {
      const auto is_new = take_statement(books, site.name, report.statement);
      if (!is_new) return fail(is_new.error());
      if (const auto read = peek_statement(report.statement); !read && *is_new)
        set_aside(books, site.name, report.number,
                  {"in a statement, " + read.error().cause, to_json(report)}, {});
    }
    if (is_repeat) continue;
    if (report.status) take_status(books, site.name, *report.status);
    if (const auto& unreadable = report.unreadable) {
      set_aside(
          books, site.name, report.number, *unreadable,
          from_json<StatusSubject>(unreadable->text).value_or(StatusSubject{}).status.request);
    }
    last = report.number;
  }
  for (const std::string& head : batch.heads) take_head(books, site.name, head);
  books.store.run(
      "UPDATE sites SET last_report = $1, has_reported = 1"
      " WHERE name = $2 AND last_report < $1",
      last, site.name);
  return {};
}

}  // namespace

void take_status(BooksState& books, const std::string& site, const StatusReport& report) {
  auto job = job_of_site(books, site, report.request);
  if (job && report.verdict) return take_verdict(books, *job, *report.verdict, report.at);
  if (!job || is_final(job->status.state) || report.status.state == JobState::posted) return;
  for (const auto& [task, status] : report.tasks) {
    if (status.state != JobState::posted) change_task_status(books, *job, task, bounded(status));
    job->started |= status.started_at.has_value();
  }
  Status status = bounded(report.status);
  if (status.reason_code == ReasonCode::withdrawn && is_final(status.state)) {
    if (!status.started_at && move_on(books, *job)) return;
    status.explain(job->cancel_requested
                       ? Explanation{ReasonCode::cancelled_by_tenant, "the tenant cancelled it"}
                       : Explanation{ReasonCode::withdrawn,
                                     "its site gave it up unstarted, but it could not move on; "
                                     "`spillway resubmit` posts it again"});
  }
  change_status(books, *job, std::move(status), report.at);
}

std::int64_t last_report_of(BooksState& books, const std::string& site) {
  return books.store.integer("SELECT last_report FROM sites WHERE name = $1", site).value();
}

Result<void> Books::report(const std::string& site, const ReportBatch& batch) {
  heard_from(*state_, site);
  if (const auto count = std::max(batch.reports.size(), batch.heads.size());
      count > limits::report_batch) {
    return fail(Reason::too_large, fmt::format("the batch has {} reports or heads", count),
                fmt::format("send at most {} at a time", limits::report_batch));
  }
  return state_->store.write([&]() -> Result<void> {
    const auto party = party_named(*state_, Role::site, site);
    if (!party) return fail(party.error());
    return take_batch(*state_, *party, batch);
  });
}

}  // namespace spillway::ledger
