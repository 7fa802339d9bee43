#include "ledger/books/sites/sites.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/admin/oversight.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/parties/parties.hpp"
#include "ledger/books/sites/reports.hpp"
#include "ledger/books/usage/records.hpp"
#include "ledger/books/usage/statements.hpp"

namespace spillway::ledger {
namespace {

// A daemon's long poll comes back sooner than this.
constexpr Seconds online_silence_max{30};

}  // namespace

void heard_from(BooksState& books, const std::string& site) {
  const auto found = books.sites.find(site);
  if (found == books.sites.end()) return;
  found->second.heard_at = books.clock.ticks();
  if (found->second.saved_silence == Millis{}) return;
  // A failure must not refuse the call. The next call or sweep writes it.
  const auto saved = books.store.write([&]() -> Result<void> {
    books.store.run("UPDATE sites SET silent_ms = 0 WHERE name = $1 AND silent_ms > 0", site);
    return {};
  });
  if (saved) found->second.saved_silence = Millis{};
}

void doubt_saved_silences(BooksState& books) {
  for (auto& [name, site] : books.sites) site.saved_silence.reset();
}

bool is_online(BooksState& books, const std::string& site) {
  return silence_of(books, site) < std::min(online_silence_max, books.settings.site_timeout);
}

std::string trouble_at(BooksState& books, const std::string& site) {
  if (!is_online(books, site)) {
    const auto since = books.clock.now() - std::chrono::floor<Seconds>(silence_of(books, site));
    return fmt::format("site '{}' has been offline since {:.16}Z", site, to_rfc3339(since));
  }
  const std::string& trouble = books.sites.at(site).trouble;
  return trouble.empty() ? "" : fmt::format("site '{}' is not working: {}", site, trouble);
}

Millis silence_of(BooksState& books, const std::string& site) {
  return books.clock.ticks() - books.sites.at(site).heard_at;
}

Result<const Offering*> offering_of(BooksState& books, const std::string& site) {
  constexpr const char* fix = "choose a site that 'spillway offers' shows as online";
  auto rows = books.store.query(
      "SELECT offering, suspension FROM offerings JOIN parties ON name = site WHERE site = $1",
      site);
  if (!rows.next()) {
    return fail(Reason::not_offered, fmt::format("no site named {} has an offer", in_quotes(site)),
                fix);
  }
  if (silence_of(books, site) >= books.settings.site_timeout) {
    return fail(Reason::not_offered,
                fmt::format("site '{}' has not called the ledger for {} or more", site,
                            format_duration(books.settings.site_timeout)),
                fix);
  }
  if (auto open =
          check_not_suspended({.role = Role::site, .name = site, .suspension = rows.text(1)});
      !open)
    return fail(open.error());
  auto& known = books.sites.at(site).offering;
  if (const std::string text = rows.text(0); text != known.first)
    known = {text, stored<Offering>(text)};
  return &known.second;
}

Result<void> Books::admit_daemon(const std::string& site, const std::string& daemon, bool greets) {
  BooksState& books = *state_;
  SiteState& site_state = books.sites.at(site);
  if (site_state.daemon != daemon) {
    if (daemon.size() > limits::label_bytes)
      return fail(Reason::invalid, "the daemon's name is too long");
    const bool is_silent =
        books.clock.ticks() - site_state.daemon_heard_at >= limits::daemon_silence;
    if (site_state.daemon && !(greets && is_silent)) {
      return fail(
          Reason::conflict,
          fmt::format("another daemon{} is serving site '{}' with this key",
                      site_state.daemon->empty() ? "" : ", " + in_quotes(*site_state.daemon) + ",",
                      site),
          "stop this one, or to move the site, stop the other and then restart this one");
    }
    auto saved = books.store.write([&]() -> Result<void> {
      books.store.run("UPDATE sites SET daemon = $1 WHERE name = $2", daemon, site);
      return {};
    });
    if (!saved) return saved;
    site_state.daemon = daemon;
  }
  site_state.daemon_heard_at = books.clock.ticks();
  return {};
}

Result<Greeting> Books::greet(const std::string& site) {
  heard_from(*state_, site);
  return state_->store.read([&]() -> Result<Greeting> {
    if (auto known = party_named(*state_, Role::site, site); !known) return fail(known.error());
    return Greeting{.id = id(),
                    .currency = currency(),
                    .site = site,
                    .now = state_->clock.now(),
                    .last_report = last_report_of(*state_, site),
                    .usage = chain_head(*state_, site),
                    .statements = statement_count(*state_, site),
                    .version = SPILLWAY_VERSION,
                    .features = own_features()};
  });
}

Result<void> Books::publish(const std::string& site, const Offering& offering) {
  heard_from(*state_, site);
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
  return state_->store.write([&]() -> Result<void> {
    state_->store.run(
        "INSERT INTO offerings (site, published_at, offering) VALUES ($1, $2, $3)"
        " ON CONFLICT (site) DO UPDATE SET published_at = $2, offering = $3",
        site, to_unix(state_->clock.now()), to_json(offering));
    state_->sites.at(site).trouble = offering.trouble;
    return {};
  });
}

Result<Page<Offer>> Books::offers(const std::string& after) {
  return state_->store.read([&]() -> Result<Page<Offer>> {
    auto rows = state_->store.query(
        "SELECT site, published_at, offering, fee_percent FROM offerings, ledger WHERE site > $1"
        " ORDER BY site LIMIT $2",
        after, limits::page_offers + 1);
    return page_from<Offer>(rows, limits::page_offers, [&] {
      const Party site = party_named(*state_, Role::site, rows.text(0)).value();
      Offer offer{.offering = stored<Offering>(rows.text(2)),
                  .key = site.key,
                  .published_at = from_unix(rows.integer(1)),
                  .handovers = handovers_of(*state_, site.name),
                  .fee_percent = {rows.integer(3)},
                  .suspension = site.suspension};
      offer.online = is_online(*state_, rows.text(0)) && offer.offering.trouble.empty();
      return offer;
    });
  });
}

}  // namespace spillway::ledger
