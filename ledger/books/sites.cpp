// What sites offer, and whether they are still there.
#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

// A daemon's long poll comes back sooner than this.
constexpr Seconds online_silence_max{90};

}  // namespace

void heard_from(Store& store, const std::string& site) {
  const auto found = store.sites.find(site);
  if (found == store.sites.end()) return;
  found->second.heard_at = store.clock.ticks();
  // A failure must not refuse the call. The next call or sweep writes it.
  std::ignore = store.database.write([&]() -> Result<void> {
    store.database.run("UPDATE sites SET silent_ms = 0 WHERE name = ? AND silent_ms > 0", site);
    return {};
  });
}

bool is_online(Store& store, const std::string& site) {
  return silence_of(store, site) < std::min(online_silence_max, store.settings.site_timeout);
}

Millis silence_of(Store& store, const std::string& site) {
  return store.clock.ticks() - store.sites.at(site).heard_at;
}

Result<const Offering*> offering_of(Store& store, const std::string& site) {
  constexpr const char* fix = "choose a site that 'spillway offers' shows as online";
  auto rows = store.database.query("SELECT offering FROM offerings WHERE site = ?", site);
  if (!rows.next()) {
    return fail(Reason::not_offered, fmt::format("no site named {} has an offer", in_quotes(site)),
                fix);
  }
  if (silence_of(store, site) >= store.settings.site_timeout) {
    return fail(Reason::not_offered,
                fmt::format("site '{}' has not called the ledger for {} or more", site,
                            format_duration(store.settings.site_timeout)),
                fix);
  }
  auto& known = store.sites.at(site).offering;
  if (const std::string text = rows.text(0); text != known.first)
    known = {text, stored<Offering>(text)};
  return &known.second;
}

Result<void> Books::admit_daemon(const std::string& site, const std::string& daemon, bool greets) {
  Store& store = *store_;
  Presence& presence = store.sites.at(site);
  if (presence.daemon != daemon) {
    if (daemon.size() > limits::label_bytes)
      return fail(Reason::invalid, "the daemon's name is too long");
    const bool is_silent = store.clock.ticks() - presence.daemon_heard_at >= limits::daemon_silence;
    if (presence.daemon && !(greets && is_silent)) {
      return fail(
          Reason::conflict,
          fmt::format("another daemon{} is serving site '{}' with this key",
                      presence.daemon->empty() ? "" : ", " + in_quotes(*presence.daemon) + ",",
                      site),
          "stop this one, or to move the site, stop the other and then restart this one");
    }
    auto saved = store.database.write([&]() -> Result<void> {
      store.database.run("UPDATE sites SET daemon = ? WHERE name = ?", daemon, site);
      return {};
    });
    if (!saved) return saved;
    presence.daemon = daemon;
  }
  presence.daemon_heard_at = store.clock.ticks();
  return {};
}

Result<Greeting> Books::greet(const std::string& site) {
  heard_from(*store_, site);
  return store_->database.read([&]() -> Result<Greeting> {
    if (auto known = party_named(*store_, Role::site, site); !known) return fail(known.error());
    return Greeting{.id = id(),
                    .currency = currency(),
                    .site = site,
                    .now = store_->clock.now(),
                    .last_report = last_report_of(*store_, site),
                    .usage = chain_head(*store_, site),
                    .statements = statement_count(*store_, site),
                    .version = SPILLWAY_VERSION,
                    .features = own_features()};
  });
}

Result<void> Books::publish(const std::string& site, const Offering& offering) {
  heard_from(*store_, site);
  if (offering.site != site) {
    return fail(Reason::invalid,
                fmt::format("the offering is for site {}, but the ledger knows this key as '{}'",
                            in_quotes(offering.site), site),
                "make the site's name in its config match");
  }
  if (offering.currency != currency()) {
    return fail(Reason::invalid, fmt::format("the offering is in {}, but the ledger keeps {}",
                                             in_quotes(offering.currency), currency()));
  }
  if (auto checked = check_offering(offering); !checked) return checked;
  return store_->database.write([&]() -> Result<void> {
    store_->database.run("REPLACE INTO offerings VALUES (?, ?, ?)", site,
                         to_unix(store_->clock.now()), to_json(offering));
    return {};
  });
}

Result<Page<Offer>> Books::offers(const std::string& after) {
  return store_->database.read([&]() -> Result<Page<Offer>> {
    auto rows = store_->database.query(
        "SELECT site, published_at, offering FROM offerings WHERE site > ? ORDER BY site", after);
    return page_from<Offer>(rows, limits::page_offers, [&] {
      Offer offer{.offering = stored<Offering>(rows.text(2)),
                  .key = party_named(*store_, Role::site, rows.text(0)).value().key,
                  .published_at = from_unix(rows.integer(1)),
                  .handovers = handovers_of(*store_, rows.text(0))};
      offer.online = is_online(*store_, rows.text(0)) && offer.offering.trouble.empty();
      return offer;
    });
  });
}

}  // namespace spillway::ledger
