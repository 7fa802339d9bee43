#include "ledger/books/admin/audit.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/pages.hpp"

namespace spillway::ledger {

void note_act(Store& store, const AdminAct& act) {
  store.run(
      "INSERT INTO audit (number, at, key, act, subject, detail)"
      " SELECT coalesce(max(number), 0) + 1, $1, $2, $3, $4, $5 FROM audit",
      to_unix(act.at), act.key, act.act, act.subject, act.detail);
}

void note_act(BooksState& books, std::string act, std::string subject, std::string detail) {
  note_act(books.store, {0, books.clock.now(), books.settings.admin_key.text(), std::move(act),
                         std::move(subject), std::move(detail)});
}

void note_admin_key(BooksState& books) {
  const std::string key = books.settings.admin_key.text();
  const auto last = first_column(
      books.store.query("SELECT key FROM audit WHERE key <> '' ORDER BY number DESC LIMIT 1"));
  if (last != std::vector{key}) note_act(books, "admin-key", "", key);
}

Result<std::string> reason_in(std::string_view text) {
  std::string reason{trimmed(text)};
  if (!reason.empty() && reason.size() <= limits::admin_reason_bytes && printable(reason) == reason)
    return reason;
  return fail(Reason::invalid, fmt::format("{} cannot be a reason", in_quotes(reason)),
              fmt::format("give one line of 1 to {} bytes", limits::admin_reason_bytes));
}

Result<Page<AdminAct>> Books::audit(const std::string& after) {
  const auto last = number_in_cursor(after, 0);
  if (!last) return fail(last.error());
  return state_->store.read([&]() -> Result<Page<AdminAct>> {
    auto rows = state_->store.query(
        "SELECT number, at, key, act, subject, detail FROM audit WHERE number > $1"
        " ORDER BY number LIMIT $2",
        *last, limits::page_items + 1);
    return page_from<AdminAct>(rows, limits::page_items, [&] {
      return AdminAct{rows.integer(0), from_unix(rows.integer(1)),
                      rows.text(2),    rows.text(3),
                      rows.text(4),    rows.text(5)};
    });
  });
}

}  // namespace spillway::ledger
