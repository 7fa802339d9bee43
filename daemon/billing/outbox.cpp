#include "daemon/billing/outbox.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {

void describe(Json& json, ReportDraft& draft) {
  json.sparse("status", draft.status);
  json.sparse("reading", draft.reading);
  json.sparse("blank", draft.blank);
}

void Outbox::seal(const ReportDraft& draft) {
  if (draft.status) {
    journal_.add_status(market_, ++row_.last_report, *draft.status);
    return;
  }
  const Reading& reading = *draft.reading;
  const UsageRecord& blank = *draft.blank;
  const Meter meter = journal_.meter(blank.request, reading.task, reading.run);
  const Money billed = is_on(Guard::ceiling) ? journal_.billed(blank.request).amount : Money{};
  const Money room = blank.ceiling - billed;
  for (UsageRecord& record : records_for(reading, meter, blank, room)) {
    // What is given back was charged from the run's start on.
    const std::string belongs_to =
        period_at(record.amount < Money{} ? reading.start : record.start);
    record.period = period_at(record.start);
    append(std::move(record), belongs_to);
  }
}

std::vector<std::string> Outbox::handovers_for(const std::string& tenant) const {
  if (site_.handovers.empty()) return {};
  const auto known =
      claimed_signer(Signed::usage, journal_.last_record_of(market_, tenant).value_or(""));
  if (known == site_.key.public_key()) return {};
  const Lineage keys = own_keys();
  const auto from = std::ranges::find(keys, known);
  return {site_.handovers.begin() + (from == keys.end() ? 0 : from - keys.begin()),
          site_.handovers.end()};
}

UsageRecord Outbox::append(UsageRecord record, const std::string& belongs_to) {
  const ChainHead head = journal_.head(market_);
  const ChainHead tenant_head = journal_.head(market_, record.tenant);
  record.seq = head.seq + 1;
  record.prev = head.hash;
  record.tenant_seq = tenant_head.seq + 1;
  record.tenant_prev = tenant_head.hash;
  record.handovers = handovers_for(record.tenant);
  if (belongs_to <= row_.closed_through) {
    record.period = std::max(record.period, period_after(row_.closed_through));
    const auto before = journal_.records_of_job(market_, record.job, record.seq, 1);
    const bool stated = journal_.statement(market_, belongs_to, record.tenant).has_value();
    record.corrects = {
        belongs_to,
        stated ? statement_number(series_of(record.site, record.ledger), belongs_to, record.tenant)
               : "",
        before.empty() ? 0 : intact(peek_usage(before.front())).seq};
  }
  journal_.add_record(market_, ++row_.last_report, record, sign_usage(record, site_.key));
  log::debug("job {}: usage record {} charges {}", record.job, record.seq,
             to_string(record.amount));
  return record;
}

UsageRecord Outbox::credit(UsageRecord like, Money amount, Goodwill goodwill,
                           const std::string& belongs_to) {
  like.cpu_used_seconds = std::nullopt;
  like.run = like.seconds = 0;
  like.quantities = like.earlier = {};
  like.relief.reset();
  like.corrects.reset();
  like.last = true;
  like.run_total = {};
  like.amount = -amount;
  like.credit = std::move(goodwill);
  return append(std::move(like), belongs_to);
}

void Outbox::append(Statement statement) {
  statement.seq = journal_.statement_count(market_) + 1;
  statement.handovers = site_.handovers;
  journal_.add_statement(market_, ++row_.last_report, statement,
                         sign_statement(statement, site_.key));
}

Result<void> Outbox::take_back_statement(const std::string& compact) {
  const auto statement = open_statement(compact, own_keys());
  const std::int64_t next = journal_.statement_count(market_) + 1;
  if (!statement || statement->seq != next) {
    return fail(Reason::conflict, fmt::format("the market's statement {} is not this site's", next),
                "restore a newer backup of the journal");
  }
  journal_.add_statement(market_, ++row_.last_report, *statement, compact);
  row_.closed_through = std::max(row_.closed_through, statement->summary.period);
  return {};
}

Result<void> Outbox::take_back_record(const std::string& compact) {
  const Lineage keys = own_keys();
  const auto signer = std::ranges::find(keys, claimed_signer(Signed::usage, compact));
  const auto record = open_usage(compact, signer == keys.end() ? keys.back() : *signer);
  const ChainHead head = journal_.head(market_);
  if (!record || record->seq != head.seq + 1 || record->prev != head.hash) {
    return fail(Reason::conflict,
                fmt::format("the market's usage record {} does not continue this journal's chain",
                            head.seq + 1),
                "restore a backup of the journal that this site has been using, or stop spillwayd "
                "and move its state folder aside, so that it rebuilds the chain from the market");
  }
  journal_.add_record(market_, ++row_.last_report, *record, compact);
  return {};
}

}  // namespace spillway
