#include "core/billing/usage.hpp"

#include <fmt/core.h>

#include "core/base/input_limits.hpp"
#include "core/crypto/jws.hpp"
#include "core/crypto/peek.hpp"

namespace spillway {

static void describe(Json& json, Correction& correction) {
  json.field("period", correction.period);
  json.sparse("statement", correction.statement);
  json.sparse("seq", correction.seq);
}

static void describe(Json& json, Goodwill& credit) {
  json.field("reason", credit.reason);
  json.field("reference", credit.reference);
}

std::string_view kind_of(const UsageRecord& record) {
  if (record.credit) return "credit";
  return record.corrects ? "correction" : "usage";
}

void describe(Json& json, UsageRecord& record) {
  json.version(1);
  json.field("ledger", record.ledger);
  json.field("site", record.site);
  json.field("seq", record.seq);
  json.field("prev", record.prev);
  json.field("tenant", record.tenant);
  json.field("tenant_seq", record.tenant_seq);
  json.field("tenant_prev", record.tenant_prev);
  json.field("job", record.job);
  json.field("request", record.request);
  json.field("name", record.name);
  json.field("task", record.task);
  json.field("run", record.run);
  json.field("project", record.project);
  json.field("partition", record.partition);
  json.sparse("class", record.priority_class);
  json.field("slurm_job_id", record.slurm_job_id);
  json.field("start", record.start);
  json.field("end", record.end);
  json.field("seconds", record.seconds);
  describe(json, record.quantities);
  json.field("cpu_used_seconds", record.cpu_used_seconds);
  json.field("relief", record.relief);
  json.field("last", record.last);
  json.field("prices", record.prices);
  json.field("amount", record.amount);
  json.field("run_total", record.run_total);
  json.field("ceiling", record.ceiling);
  json.field("currency", record.currency);
  json.sparse("period", record.period);
  json.sparse("earlier", record.earlier);
  json.sparse("corrects", record.corrects);
  json.sparse("credit", record.credit);
  json.sparse("handovers", record.handovers);
  json.sparse("member", record.member);
  json.sparse("parent", record.parent);
  json.sparse("amendment", record.amendment);
  if (!json.reading()) return;
  if (record.period.empty()) record.period = period_at(record.start);
  if (!start_of_period(record.period)) json.refuse("has a period that is no month");
}

void describe(Json& json, ChainHead& head) {
  json.field("seq", head.seq);
  json.field("hash", head.hash);
}

std::string sign_usage(const UsageRecord& record, const SecretKey& key) {
  return sign_jws(Signed::usage, to_json(record), key);
}

Result<UsageRecord> open_usage(std::string_view compact, const PublicKey& key) {
  if (compact.size() > limits::usage_record_bytes) {
    return fail(Reason::too_large,
                fmt::format("a usage record has at most {} bytes, but this has {}",
                            limits::usage_record_bytes, compact.size()));
  }
  const auto payload = verify_jws(Signed::usage, compact, key);
  if (!payload) return fail(payload.error());
  return from_json<UsageRecord>(*payload);
}

Result<UsageRecord> peek_usage(std::string_view compact) {
  return peek_as<UsageRecord>(Signed::usage, compact);
}

}  // namespace spillway
