// A site's signed records, for tests.
#pragma once

#include <map>

#include "core/billing/usage.hpp"

namespace spillway::test {

struct Chain {
  SecretKey key = SecretKey::from_seed("site");
  ChainHead head;
  std::map<std::string, ChainHead> tenants;

  // Signs `record` as a whole run of one CPU, at 3.60 an hour: a thousandth for each second.
  std::string add(UsageRecord record, std::int64_t seconds) {
    ChainHead& own = tenants[record.tenant];
    record.site = "hilltop";
    record.seq = head.seq + 1;
    record.prev = head.hash;
    record.tenant_seq = own.seq + 1;
    record.tenant_prev = own.hash;
    record.start = from_unix(record.seq * 3600);
    record.end = record.start + Seconds{seconds};
    record.seconds = record.quantities.cpu_seconds = seconds;
    record.last = true;
    record.prices.cpu_hour = {3'600'000};
    record.amount = record.run_total = {seconds * 1000};
    record.ceiling = {1'000'000};
    record.currency = "USD";
    std::string compact = sign_usage(record, key);
    head = {record.seq, sha256_hex(compact)};
    own = {record.tenant_seq, head.hash};
    return compact;
  }
};

}  // namespace spillway::test
