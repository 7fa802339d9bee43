#include "cli/framework/paging.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace spillway::cli {
namespace {

constexpr std::size_t pages_max = 200'000;

}  // namespace

void Cursors::pass(const std::string& cursor) {
  if (hashes_.size() < pages_max && hashes_.insert(std::hash<std::string>{}(cursor)).second) return;
  throw Failure{Reason::invalid,
                fmt::format("the ledger's list repeats a page, or has over {} pages", pages_max),
                "check that no proxy caches its answers, or ask for less"};
}

std::vector<ledger::Offer> all_offers(ledger::Client& client) {
  Retry retry = Retry::brief();
  std::vector<ledger::Offer> offers;
  for_each_item(
      [&](const std::string& after) { return retry([&] { return client.offers(after); }); },
      [&](ledger::Offer& offer) { offers.push_back(std::move(offer)); });
  return offers;
}

const ledger::Offer& offer_of(std::span<const ledger::Offer> offers, const std::string& site) {
  return *std::ranges::find(offers, site,
                            [](const ledger::Offer& each) { return each.offering.site; });
}

}  // namespace spillway::cli
