#include "daemon/billing/head_signer.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/billing/signed_head.hpp"

namespace spillway {
namespace {

constexpr Seconds renewal_interval = std::chrono::hours{1};
constexpr std::int64_t months_max = 120;  // The latest of them, at a site that closes none.

}  // namespace

void HeadSigner::count(MarketRow& row) {
  if (has_counted_all(row)) return;
  const auto page = journal_.records_after(market_, row.counted);
  row.counted = page.empty() ? journal_.head(market_).seq : row.counted + std::ssize(page);
  for (const std::string& compact : page) {
    const auto record = peek_usage(compact);
    if (!record) continue;
    journal_.count_record(market_, *record);
    due_.insert({record->tenant, std::string{}});
  }
}

bool HeadSigner::has_counted_all(const MarketRow& row) {
  return row.counted >= journal_.head(market_).seq;
}

Result<std::string> HeadSigner::sign(const MarketRow& row, const std::string& tenant) {
  const auto last = journal_.last_link(market_, tenant);
  if (!last) {
    return fail(Reason::not_found,
                fmt::format("the site has signed no record{}",
                            tenant.empty() ? "" : " for tenant " + in_quotes(tenant)));
  }
  return sign_head(
      {row.id, site_.config.site.name, tenant, clock_.now(), *last,
       journal_.record_counts(market_, tenant, row.closed_through, months_max), site_.handovers},
      site_.key);
}

std::vector<std::string> HeadSigner::take_due(const MarketRow& row) {
  if (clock_.ticks() >= renew_at_) {
    renew_at_ = clock_.ticks() + renewal_interval;
    for (std::string& tenant : journal_.chains(market_)) due_.insert(std::move(tenant));
  }
  std::vector<std::string> heads;
  while (!due_.empty() && heads.size() < limits::report_batch) {
    // A step that failed may have counted a first record that the journal does not have.
    if (auto head = sign(row, due_.extract(due_.begin()).value()))
      heads.push_back(std::move(*head));
  }
  return heads;
}

}  // namespace spillway
