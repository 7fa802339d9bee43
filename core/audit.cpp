#include "core/audit.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace spillway {
namespace {

std::unexpected<Error> out_of_place(std::string_view field, std::int64_t found, std::int64_t due) {
  return fail(Reason::out_of_sequence,
              fmt::format("it has {} {} where {} is due, so a record is {}", field, found, due,
                          found > due ? "missing or out of order" : "repeated or out of order"));
}

std::unexpected<Error> unlinked(std::string_view field) {
  return fail(Reason::out_of_sequence,
              fmt::format("its {} is not the hash of the record before it, so the two come from "
                          "different histories",
                          field));
}

}  // namespace

Result<UsageRecord> Audit::add(std::string_view compact) {
  auto record = open_usage(compact, key_);
  if (!record) return record;
  if (auto linked = check_links(*record); !linked) return fail(linked.error());
  if (auto summed = check_amounts(*record); !summed) return fail(summed.error());
  head_ = {record->seq, sha256_hex(compact)};
  tenant_heads_[record->tenant] = {record->tenant_seq, head_.hash};
  return record;
}

Result<void> Audit::check_links(const UsageRecord& record) {
  const std::string origin = record.site + " on ledger " + record.ledger;
  if (origin_.empty()) origin_ = origin;
  if (origin != origin_) {
    return fail(Reason::invalid, fmt::format("it is from {}, but those before it are from {}",
                                             printable(origin), printable(origin_)));
  }

  const auto known = tenant_heads_.find(record.tenant);
  const ChainHead tenant_head = known == tenant_heads_.end() ? ChainHead{} : known->second;
  const bool one_tenant = tenant_heads_.size() == (known == tenant_heads_.end() ? 0U : 1U);
  const bool is_next = record.seq == head_.seq + 1;
  const bool is_tenants_next = record.tenant_seq == tenant_head.seq + 1;

  if (!is_next && (record.seq <= head_.seq || !one_tenant)) {
    return out_of_place("seq", record.seq, head_.seq + 1);
  }
  if (!one_tenant && coverage_ == Coverage::tenant) {
    return fail(Reason::out_of_sequence,
                fmt::format("it is of a second tenant, so the file should hold the site's whole "
                            "chain, but seq {} is missing",
                            first_gap_));
  }
  if (!is_tenants_next) {
    return is_next || coverage_ == Coverage::tenant
               ? out_of_place("tenant_seq", record.tenant_seq, tenant_head.seq + 1)
               : out_of_place("seq", record.seq, head_.seq + 1);
  }
  if (is_next && record.prev != head_.hash) return unlinked("prev");
  if (record.tenant_prev != tenant_head.hash) return unlinked("tenant_prev");
  if (!is_next && coverage_ == Coverage::site) {
    coverage_ = Coverage::tenant;
    first_gap_ = head_.seq + 1;
  }
  return {};
}

Result<void> Audit::check_amounts(const UsageRecord& record) {
  const std::tuple key{record.request, record.task.value_or(0), record.run};
  Run& run = open_runs_[key];
  const Quantities quantities = run.quantities + record.quantities;
  const Money total = cost_of(quantities, record.prices);
  if (record.run_total != total || record.amount != total - run.total) {
    return fail(Reason::invalid,
                fmt::format("it charges {} for a run total of {}, but its quantities and prices "
                            "give {} and {}",
                            to_string(record.amount), to_string(record.run_total),
                            to_string(total - run.total), to_string(total)));
  }
  run = {quantities, total};
  if (record.last) open_runs_.erase(key);

  Money& job_total = job_totals_[record.request];
  job_total += record.amount;
  if (job_total > record.ceiling) {
    return fail(Reason::invalid, fmt::format("it takes its job to {}, over the ceiling of {}",
                                             to_string(job_total), to_string(record.ceiling)));
  }
  return {};
}

}  // namespace spillway
