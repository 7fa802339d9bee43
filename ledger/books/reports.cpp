// Takes in a site's outbox, by the rules of `Market::report`.
#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

std::unexpected<Error> out_of_sequence(std::string cause) {
  return fail(Reason::out_of_sequence, std::move(cause),
              "the ledger or the site's journal may have been restored from a backup");
}

Status bounded(Status status) {
  status.reason = shortened(status.reason, limits::reason_bytes);
  status.slurm_says = shortened(status.slurm_says, limits::label_bytes);
  if (status.allocation && status.allocation->gpus.size() > limits::node_shapes)
    status.allocation.reset();
  return status;
}

void take_status(Store& store, const std::string& site, const StatusReport& report) {
  auto job = job_of_site(store, site, report.request);
  if (!job || is_final(job->status.state) || report.status.state == JobState::posted) return;
  for (const auto& [task, status] : report.tasks) {
    if (status.state != JobState::posted) change_task_status(store, *job, task, bounded(status));
  }
  change_status(store, *job, bounded(report.status), report.at);
}

Result<void> take_usage(Store& store, const Party& site, const std::string& text, bool is_repeat) {
  auto record = open_usage(text, site.key);
  if (!record) {
    // It may have waited in the site's outbox while the key changed.
    const Lineage keys = keys_of(store, site.name);
    if (const auto signer = std::ranges::find(keys, claimed_signer(Signed::usage, text));
        signer != keys.end())
      record = open_usage(text, *signer);
  }
  if (!record) return fail(as_bad_document("a usage record", record.error()));
  if (record->site != site.name) {
    return fail(Reason::invalid, fmt::format("a usage record of site '{}' names site {}", site.name,
                                             in_quotes(record->site)));
  }
  if (const auto held = record_at(store, site.name, record->seq)) {
    if (*held == text) return {};
    return out_of_sequence(fmt::format("the ledger holds another record {}", record->seq));
  }
  if (is_repeat) {
    return out_of_sequence(
        fmt::format("record {} is new, but its report's number was used before", record->seq));
  }
  const ChainHead head = chain_head(store, site.name);
  if (record->seq != head.seq + 1 || record->prev != head.hash) {
    return out_of_sequence(
        fmt::format("record {} does not follow the ledger's last, {}", record->seq, head.seq));
  }
  store.database.run("INSERT INTO records VALUES (?, ?, ?, ?, ?)", site.name, record->seq,
                     record->tenant, record->period, text);
  settle(store, std::move(*record));
  return {};
}

Result<void> take_batch(Store& store, const Party& site, const ReportBatch& batch) {
  std::int64_t last = last_report_of(store, site.name);
  if (batch.after > last) {
    return out_of_sequence(
        fmt::format("the ledger has reports up to {}, not up to {}", last, batch.after));
  }
  for (const Report& report : batch.reports) {
    const bool is_repeat = report.number <= last;
    if (!report.usage.empty()) {
      if (auto taken = take_usage(store, site, report.usage, is_repeat); !taken) return taken;
    }
    if (!report.statement.empty()) {
      if (auto taken = take_statement(store, site.name, report.statement); !taken) return taken;
    }
    if (is_repeat) continue;
    if (report.status) take_status(store, site.name, *report.status);
    last = report.number;
  }
  store.database.run("UPDATE sites SET last_report = ?1 WHERE name = ?2 AND last_report < ?1", last,
                     site.name);
  return {};
}

}  // namespace

std::int64_t last_report_of(Store& store, const std::string& site) {
  return store.database.integer("SELECT last_report FROM sites WHERE name = ?", site).value();
}

Result<void> Books::report(const std::string& site, const ReportBatch& batch) {
  heard_from(*store_, site);
  if (batch.reports.size() > limits::report_batch) {
    return fail(Reason::too_large, fmt::format("the batch has {} reports", batch.reports.size()),
                fmt::format("send at most {} at a time", limits::report_batch));
  }
  return store_->database.write([&]() -> Result<void> {
    const auto party = party_named(*store_, Role::site, site);
    if (!party) return fail(party.error());
    return take_batch(*store_, *party, batch);
  });
}

}  // namespace spillway::ledger
