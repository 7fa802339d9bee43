#include "daemon/billing/head_signer.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/billing/signed_head.hpp"

namespace spillway {
namespace {

constexpr Seconds renewal_interval = std::chrono::hours{1};
constexpr std::size_t months_max = 120;  // The latest of them, at a site that closes none.

}  // namespace

bool HeadSigner::count(const MarketRow& row) {
  const std::int64_t newest = journal_.head(market_).seq;
  if (!counted_through_) {
    last_ = journal_.last_records(market_);
    counted_through_ =
        journal_.first_seq_after(market_, row.closed_through).value_or(newest + 1) - 1;
  }
  if (*counted_through_ >= newest) return true;
  const auto page = journal_.records_after(market_, *counted_through_);
  for (const std::string& compact : page) {
    ++*counted_through_;
    const auto record = peek_usage(compact);
    if (!record) continue;
    const ChainHead head{record->seq, sha256_hex(compact)};
    for (const std::string& chain : {record->tenant, std::string{}}) {
      auto& months = records_[chain];
      ++months[record->period];
      if (months.size() > months_max) months.erase(months.begin());
      last_[chain] = head;
      due_.insert(chain);
    }
  }
  return page.empty() || *counted_through_ >= newest;
}

Result<std::string> HeadSigner::sign(const MarketRow& row, const std::string& tenant) {
  const auto last = last_.find(tenant);
  if (last == last_.end()) {
    return fail(Reason::not_found,
                fmt::format("the site has signed no record{}",
                            tenant.empty() ? "" : " for tenant " + in_quotes(tenant)));
  }
  auto& months = records_[tenant];
  months.erase(months.begin(), months.upper_bound(row.closed_through));
  return sign_head(
      {row.id, site_.config.site.name, tenant, clock_.now(), last->second, months, site_.handovers},
      site_.key);
}

std::vector<std::string> HeadSigner::take_due(const MarketRow& row) {
  if (clock_.ticks() >= renew_at_) {
    renew_at_ = clock_.ticks() + renewal_interval;
    for (const auto& [tenant, head] : last_) due_.insert(tenant);
  }
  std::vector<std::string> heads;
  while (!due_.empty() && heads.size() < limits::report_batch)
    heads.push_back(sign(row, due_.extract(due_.begin()).value()).value());
  return heads;
}

}  // namespace spillway
