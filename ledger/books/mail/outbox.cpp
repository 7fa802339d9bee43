#include "ledger/books/mail/outbox.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spillway::ledger {
namespace {

constexpr std::int64_t messages_at_once = 32;
constexpr Seconds pause_min{5};
constexpr Seconds pause_max = std::chrono::hours{1};

void remove_message(BooksState& books, std::int64_t number) {
  books.store.run("DELETE FROM mail WHERE number = $1", number);
}

}  // namespace

void add_message(BooksState& books, const std::string& address, std::string_view subject,
                 std::string_view body) {
  books.store.run(
      "INSERT INTO mail (address, subject, body, mark, made_at, due_at)"
      " VALUES ($1, $2, $3, $4, $5, $5)",
      address, subject, body, books.settings.random_token(), to_unix(books.clock.now()));
}

Result<std::vector<Message>> Books::due_messages() {
  return state_->store.read([&]() -> Result<std::vector<Message>> {
    std::vector<Message> messages;
    for (auto rows = state_->store.query(
             "SELECT number, address, subject, body, mark, made_at FROM mail WHERE due_at <= $1"
             " ORDER BY due_at, number LIMIT $2",
             to_unix(state_->clock.now()), messages_at_once);
         rows.next();) {
      messages.push_back({rows.integer(0), rows.text(1), rows.text(2), rows.text(3), rows.text(4),
                          from_unix(rows.integer(5))});
    }
    return messages;
  });
}

Result<void> Books::note_sent(std::int64_t number) {
  return state_->store.write([&]() -> Result<void> {
    remove_message(*state_, number);
    return {};
  });
}

// A server that is set up wrongly refuses in the same words as one that knows no such address.
Result<void> Books::note_refused(std::int64_t number) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<void> {
    const Timestamp now = books.clock.now();
    const Timestamp since =
        from_unix(books.store.integer("SELECT refused_since FROM mail WHERE number = $1", number)
                      .value_or(to_unix(now)));
    if (now - since >= limits::mail_refusal_max) {
      remove_message(books, number);
      books.listener.warn_admin(
          fmt::format("message {} is dropped, since the mail server has refused it from {} on",
                      number, to_rfc3339(since)));
      return {};
    }
    books.store.run("UPDATE mail SET refused_since = $2, due_at = $3 WHERE number = $1", number,
                    to_unix(since), to_unix(now + std::clamp(now - since, pause_min, pause_max)));
    return {};
  });
}

}  // namespace spillway::ledger
