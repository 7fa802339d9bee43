#include "ledger/books/books.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/admin/audit.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/sites/set_aside.hpp"
#include "ledger/books/sites/sites.hpp"
#include "ledger/books/state.hpp"
#include "ledger/books/usage/sums.hpp"

namespace spillway::ledger {
namespace {

Result<void> create_or_read_identity(BooksState& books) {
  std::string& currency = books.settings.currency;
  auto identity = books.store.query("SELECT id, currency, first_new_job, running_ms FROM ledger");
  if (identity.next()) {
    const std::string kept = identity.text(1);
    if (!currency.empty() && currency != kept) {
      return fail(Reason::conflict,
                  fmt::format("these books are kept in {}, not in {}", kept, in_quotes(currency)),
                  "leave out --currency, or start another ledger in a new folder");
    }
    books.id = identity.text(0);
    currency = kept;
    books.first_new_job = identity.integer(2);
    books.running_less_ticks += Millis{identity.integer(3)};
    return {};
  }
  if (currency.empty()) currency = "USD";
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  if (currency.size() < 3 || currency.size() > 12 || !std::ranges::all_of(currency, is_capital)) {
    return fail(Reason::invalid, fmt::format("{} cannot be a currency", in_quotes(currency)),
                "use 3 to 12 capital letters, such as USD or EUR");
  }
  books.id = books.settings.random_token();
  books.store.run("INSERT INTO ledger (id, currency) VALUES ($1, $2)", books.id, currency);
  open_account(books, Kind::deposits, "");
  open_account(books, Kind::fees, "");
  return {};
}

Result<void> boot(BooksState& books) {
  books.running_less_ticks = -books.clock.ticks();
  if (auto known = create_or_read_identity(books); !known) return known;
  auto holder = books.store.query("SELECT role, name FROM parties WHERE key = $1",
                                  books.settings.admin_key.text());
  if (holder.next()) {
    return fail(Reason::conflict,
                fmt::format("the admin's key is that of {} '{}'", holder.text(0), holder.text(1)),
                "give the admin a key of its own");
  }
  // What an earlier boot handed out is not recorded, so it may have been everything.
  const std::int64_t last_job = books.store.integer("SELECT max(id) FROM jobs").value_or(0);
  for (auto sites = books.store.query("SELECT name, silent_ms, daemon FROM sites"); sites.next();) {
    books.sites[sites.text(0)] = {
        .heard_at = books.clock.ticks() - Millis{sites.integer(1)},
        .handed_through = last_job,
        .daemon = sites.is_null(2) ? std::nullopt : std::optional{sites.text(2)},
        .daemon_heard_at = books.clock.ticks() - Millis{sites.integer(1)}};
  }
  for (auto rows = books.store.query("SELECT site, offering FROM offerings ORDER BY site");
       rows.next();) {
    books.sites.at(rows.text(0)).trouble =
        from_json<Offering>(rows.text(1)).value_or(Offering{}).trouble;
  }
  renew_sums(books);
  note_admin_key(books);
  doubt_moves(books);
  retry_set_aside(books);
  return {};
}

}  // namespace

Result<Books> Books::open(Store& store, const Clock& clock, Settings settings) {
  auto state = std::make_unique<BooksState>(store, clock, std::move(settings));
  if (auto booted = store.write([&] { return boot(*state); }); !booted) return fail(booted.error());
  return Books{std::move(state)};
}

Books::Books(std::unique_ptr<BooksState> state) : state_(std::move(state)) {}
Books::Books(Books&&) noexcept = default;
Books& Books::operator=(Books&&) noexcept = default;
Books::~Books() = default;

const std::string& Books::id() const { return state_->id; }
const std::string& Books::currency() const { return state_->settings.currency; }

Features Books::features() const {
  Features features = own_features();
  if (state_->settings.sends_mail) features.emplace_back(name_of(Feature::mail));
  return features;
}

void Books::listen(Listener listener) { state_->listener = std::move(listener); }

Result<void> Books::together(const std::function<void()>& work) {
  auto done = state_->store.write([&]() -> Result<void> {
    work();
    return {};
  });
  if (!done) doubt_saved_silences(*state_);
  return done;
}

Error as_bad_document(std::string_view what, Error error) {
  if (error.reason != Reason::unauthenticated) return error;
  return {Reason::invalid, fmt::format("in {}, {}", what, error.cause),
          "sign it with the key that makes the call"};
}

}  // namespace spillway::ledger
