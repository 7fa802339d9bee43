#include "daemon/outbox.hpp"

#include "adapters/log/log.hpp"
#include "daemon/job_table.hpp"

namespace spillway {

void describe(Json& json, Draft& draft) {
  json.sparse("status", draft.status);
  json.sparse("reading", draft.reading);
  json.sparse("blank", draft.blank);
}

void Outbox::seal(const Draft& draft) {
  if (draft.status) {
    journal_.add_status(market_, ++row_.last_report, *draft.status);
    return;
  }
  const Reading& reading = *draft.reading;
  const UsageRecord& blank = *draft.blank;
  const Meter meter = intact(journal_.meter(blank.request, reading.task, reading.run));
  const Money room = blank.ceiling - journal_.billed(blank.request).amount;
  for (UsageRecord& record : records_for(reading, meter, blank, room)) {
    const ChainHead head = journal_.head(market_);
    const ChainHead tenant_head = journal_.head(market_, record.tenant);
    record.seq = head.seq + 1;
    record.prev = head.hash;
    record.tenant_seq = tenant_head.seq + 1;
    record.tenant_prev = tenant_head.hash;
    journal_.add_record(market_, ++row_.last_report, record, sign_usage(record, key_));
    log::debug("job {}: usage record {} charges {}", record.job, record.seq,
               to_string(record.amount));
  }
}

Result<void> Outbox::take_back(const std::string& compact) {
  const auto record = open_usage(compact, key_.public_key());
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
