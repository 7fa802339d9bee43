#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

Result<void> found_or_read_identity(Store& store) {
  std::string& currency = store.settings.currency;
  auto identity =
      store.database.query("SELECT id, currency, first_new_job, running_ms FROM ledger");
  if (identity.next()) {
    const std::string kept = identity.text(1);
    if (!currency.empty() && currency != kept) {
      return fail(Reason::conflict,
                  fmt::format("these books are kept in {}, not in {}", kept, in_quotes(currency)),
                  "leave out --currency, or start another ledger in a new folder");
    }
    store.id = identity.text(0);
    currency = kept;
    store.first_new_job = identity.integer(2);
    store.running_less_ticks += Millis{identity.integer(3)};
    return {};
  }
  if (currency.empty()) currency = "USD";
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  if (currency.size() < 3 || currency.size() > 12 || !std::ranges::all_of(currency, is_capital)) {
    return fail(Reason::invalid, fmt::format("{} cannot be a currency", in_quotes(currency)),
                "use 3 to 12 capital letters, such as USD or EUR");
  }
  store.id = store.settings.random_token();
  store.database.run("INSERT INTO ledger (id, currency) VALUES (?, ?)", store.id, currency);
  open_account(store, Kind::deposits, "");
  return {};
}

Result<void> boot(Store& store) {
  store.running_less_ticks = -store.clock.ticks();
  if (auto known = found_or_read_identity(store); !known) return known;
  auto holder = store.database.query("SELECT role, name FROM parties WHERE key = ?",
                                     store.settings.admin_key.text());
  if (holder.next()) {
    return fail(Reason::conflict,
                fmt::format("the admin's key is that of {} '{}'", holder.text(0), holder.text(1)),
                "give the admin a key of its own");
  }
  // What an earlier boot handed out is not recorded, so it may have been everything.
  const std::int64_t last_job = store.database.integer("SELECT max(id) FROM jobs").value_or(0);
  for (auto sites = store.database.query("SELECT name, silent_ms, daemon FROM sites");
       sites.next();) {
    store.sites[sites.text(0)] = {
        .heard_at = store.clock.ticks() - Millis{sites.integer(1)},
        .handed_through = last_job,
        .daemon = sites.is_null(2) ? std::nullopt : std::optional{sites.text(2)},
        .daemon_heard_at = store.clock.ticks() - Millis{sites.integer(1)}};
  }
  retry_set_aside(store);
  return {};
}

}  // namespace

Result<Books> Books::open(sqlite::Database& database, const Clock& clock, Settings settings) {
  auto store = std::make_unique<Store>(database, clock, std::move(settings));
  if (auto booted = database.write([&] { return boot(*store); }); !booted) {
    return fail(booted.error());
  }
  return Books{std::move(store)};
}

Books::Books(std::unique_ptr<Store> store) : store_(std::move(store)) {}
Books::Books(Books&&) noexcept = default;
Books& Books::operator=(Books&&) noexcept = default;
Books::~Books() = default;

const std::string& Books::id() const { return store_->id; }
const std::string& Books::currency() const { return store_->settings.currency; }
void Books::listen(Listener listener) { store_->listener = std::move(listener); }

Result<void> Books::together(const std::function<void()>& work) {
  return store_->database.write([&]() -> Result<void> {
    work();
    return {};
  });
}

Error as_bad_document(std::string_view what, Error error) {
  if (error.reason != Reason::unauthenticated) return error;
  return {Reason::invalid, fmt::format("in {}, {}", what, error.cause),
          "sign it with the key that makes the call"};
}

std::unexpected<Error> bad_cursor(const std::string& cursor) {
  return fail(Reason::invalid, fmt::format("{} is not a cursor of this list", in_quotes(cursor)),
              "pass the previous page's \"next\", or nothing for the first page");
}

Result<std::int64_t> number_in_cursor(const std::string& cursor, std::int64_t for_first_page) {
  const auto number = cursor.empty() ? for_first_page : parse_integer(cursor);
  if (!number) return bad_cursor(cursor);
  return *number;
}

}  // namespace spillway::ledger
