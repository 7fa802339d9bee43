#include "ledger/server/relay.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/crypto/crypto.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {

std::vector<std::shared_ptr<Relay::Trip>> Relay::trips_to(const std::string& site) {
  std::vector<std::shared_ptr<Trip>> alive;
  const auto found = trips_.find(site);
  if (found == trips_.end()) return alive;
  std::erase_if(found->second, [&](const std::weak_ptr<Trip>& each) {
    auto trip = each.lock();
    if (!trip || trip->answer) return true;
    alive.push_back(std::move(trip));
    return false;
  });
  return alive;
}

void Relay::end(Trip& trip, std::string answer) {
  trip.answer = std::move(answer);
  tell_(trip_topic(trip));
}

std::shared_ptr<Relay::Trip> Relay::send(const std::string& site, FileCallLabel label,
                                         std::string parcel) {
  label.id = random_hex(12);
  auto trip = std::make_shared<Trip>(
      Trip{.label = std::move(label), .parcel = std::move(parcel), .sent_at = clock_.ticks()});
  const auto is_theirs = [&](const auto& each) { return each->label.tenant == trip->label.tenant; };
  if (std::ranges::count_if(trips_to(site), is_theirs) >= limits::file_calls_per_tenant) {
    trip->answer =
        refusal_parcel({Reason::unavailable, "too many of your transfers are under way"});
    return trip;
  }
  trips_[site].push_back(trip);
  tell_(site_topic(site));
  return trip;
}

bool Relay::is_overdue(const Trip& trip) const {
  return !trip.fetched && clock_.ticks() - trip.sent_at > limits::file_call_fetch;
}

std::string Relay::fetch(const std::string& site) {
  for (const auto& trip : trips_to(site)) {
    if (std::exchange(trip->fetched, true)) continue;
    return wrap({to_json(trip->label), std::exchange(trip->parcel, {})});
  }
  return {};
}

void Relay::answer(const std::string& site, const std::string& id, std::string parcel) {
  for (const auto& trip : trips_to(site)) {
    if (trip->label.id == id) return end(*trip, std::move(parcel));
  }
}

void Relay::recall(const std::string& site) {
  for (const auto& trip : trips_to(site)) {
    if (!trip->fetched) continue;
    end(*trip,
        refusal_parcel({Reason::unavailable, fmt::format("site '{}' has reconnected", site)}));
  }
}

}  // namespace spillway::ledger
