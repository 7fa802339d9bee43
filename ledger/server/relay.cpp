#include "ledger/server/relay.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/crypto/crypto.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {

std::vector<std::shared_ptr<Relay::RelayedCall>> Relay::calls_to(const std::string& site) {
  std::vector<std::shared_ptr<RelayedCall>> alive;
  const auto found = calls_.find(site);
  if (found == calls_.end()) return alive;
  std::erase_if(found->second, [&](const std::weak_ptr<RelayedCall>& each) {
    auto relayed = each.lock();
    if (!relayed || relayed->answer) return true;
    alive.push_back(std::move(relayed));
    return false;
  });
  return alive;
}

void Relay::end(RelayedCall& relayed, std::string answer) {
  relayed.answer = std::move(answer);
  notify_(call_topic(relayed));
}

std::shared_ptr<Relay::RelayedCall> Relay::send(const std::string& site, FileCallLabel label,
                                                std::string parcel) {
  label.id = random_hex(12);
  auto relayed = std::make_shared<RelayedCall>(RelayedCall{
      .label = std::move(label), .parcel = std::move(parcel), .sent_at = clock_.ticks()});
  const auto is_theirs = [&](const auto& each) {
    return each->label.tenant == relayed->label.tenant;
  };
  if (std::ranges::count_if(calls_to(site), is_theirs) >= limits::file_calls_per_tenant) {
    relayed->answer =
        refusal_parcel({Reason::unavailable, "too many of your transfers are under way"});
    return relayed;
  }
  calls_[site].push_back(relayed);
  notify_(site_topic(site));
  return relayed;
}

bool Relay::is_overdue(const RelayedCall& relayed) const {
  return !relayed.fetched && clock_.ticks() - relayed.sent_at > limits::file_call_fetch;
}

std::string Relay::fetch(const std::string& site) {
  for (const auto& relayed : calls_to(site)) {
    if (std::exchange(relayed->fetched, true)) continue;
    return wrap({to_json(relayed->label), std::exchange(relayed->parcel, {})});
  }
  return {};
}

void Relay::answer(const std::string& site, const std::string& id, std::string parcel) {
  for (const auto& relayed : calls_to(site)) {
    if (relayed->label.id == id) return end(*relayed, std::move(parcel));
  }
}

void Relay::fail_fetched(const std::string& site) {
  for (const auto& relayed : calls_to(site)) {
    if (!relayed->fetched) continue;
    end(*relayed,
        refusal_parcel({Reason::unavailable, fmt::format("site '{}' has reconnected", site)}));
  }
}

}  // namespace spillway::ledger
