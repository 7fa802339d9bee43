// What store.hpp promises, of whichever store the tests run on.
#include "ledger/copy/tables.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

TEST_CASE_METHOD(World, "Any bytes come back as they went in") {
  using namespace std::string_view_literals;
  for (const std::string_view text : {""sv, "é'\\"sv, "a\0b"sv, "\xff\xfe"sv, "\x01QQ"sv}) {
    ok(own_store->write([&]() -> Result<void> {
      own_store->run("UPDATE sites SET daemon = $1", text);
      CHECK(first_column(own_store->query("SELECT DISTINCT daemon FROM sites WHERE daemon = $1",
                                          text)) == std::vector{std::string{text}});
      return {};
    }));
  }
}

TEST_CASE_METHOD(World, "A statement that fails undoes only its own part of a shared commit") {
  const auto insert = [&](const char* name) {
    return own_store->write([&]() -> Result<void> {
      own_store->run("UPDATE ledger SET restored_at = restored_at + 1");
      own_store->run("INSERT INTO accounts (name) VALUES ($1)", name);
      own_store->run("UPDATE ledger SET restored_at = restored_at + 10");
      return {};
    });
  };
  ok(books->together([&] {
    CHECK_FALSE(insert("held/acme"));
    ok(insert("held/new"));
    CHECK_FALSE(insert("held/new"));
  }));
  CHECK(count("SELECT restored_at FROM ledger") == 11);
}

TEST_CASE_METHOD(World, "What is read ahead is never stale, nor taken for other values") {
  const auto balance_of = [&](const char* name) {
    return own_store->integer("SELECT balance FROM accounts WHERE name = $1", name).value_or(-1);
  };
  const auto read_ahead = [&] { own_store->read_ahead({[&] { balance_of("held/acme"); }}); };
  const auto add = [&] { own_store->run("UPDATE accounts SET balance = balance + 1"); };
  ok(own_store->write([&]() -> Result<void> {
    read_ahead();
    CHECK(balance_of("nobody") == -1);
    CHECK(balance_of("held/acme") == 0);
    read_ahead();
    add();
    CHECK(balance_of("held/acme") == 1);
    CHECK_FALSE(own_store->write([&]() -> Result<void> {
      add();
      read_ahead();
      return fail(Reason::conflict, "undone");
    }));
    CHECK(balance_of("held/acme") == 1);
    own_store->run("UPDATE accounts SET balance = balance - 1");
    return {};
  }));
}

TEST_CASE_METHOD(World, "A commit after a read that has failed is no success", "[.postgresql]") {
  CHECK_FALSE(books->together([&] {
    ok(books->credit({"acme", units(1), "shares the commit"}));
    CHECK_FALSE(
        own_store->read([&]() -> Result<bool> { return own_store->query("SELECT 1 / 0").next(); }));
  }));
  CHECK(balance().available == units(100));
}

TEST_CASE_METHOD(World, "The comparison of a copy finds any row that differs", "[.postgresql]") {
  charge(fetched(), units(1));
  auto copy = backup();
  const auto compared = [&] {
    return own_store->write([&] { return compare(copy, *connection); });
  };
  ok(compared());
  ok(tamper("UPDATE jobs SET member = ''"));
  CHECK(has(why(compared()), "jobs"));
}

}  // namespace spillway::ledger
