// The ledger's lists, which come a page at a time.
#pragma once

#include <set>
#include <span>

#include "cli/framework/connection.hpp"
#include "cli/framework/retry.hpp"

namespace spillway::cli {

// Ends a list that would go on for ever, as one does behind a cache that ignores the query.
class Cursors {
 public:
  void pass(const std::string& cursor);

 private:
  std::set<std::size_t> hashes_;
};

// Hands `each` the items of a list, in order. `fetch` takes a page's cursor.
template <class Fetch, class Each>
void for_each_item(const Fetch& fetch, const Each& each) {
  Retry retry = Retry::brief();  // NOLINT(misc-const-correctness): calling it changes it
  Cursors cursors;
  for (std::optional<std::string> after = ""; after;) {
    cursors.pass(*after);
    // An outage before the first page has cost nothing, and is reported at once.
    auto page = must(after->empty() ? fetch(*after) : retry([&] { return fetch(*after); }));
    for (auto& item : page.items) each(item);
    after = std::move(page.next);
  }
}

// Prints a list as a JSON array, or as the rows that `add_rows` gives `table`.
template <class Fetch, class AddRows>
void print_list(const Arguments& arguments, const Fetch& fetch, Table table,
                const AddRows& add_rows, std::string_view if_empty) {
  if (arguments.has("--json")) {
    JsonArray array;
    for_each_item(fetch, [&](const auto& item) { array.add(item); });
    array.close();
    return;
  }
  for_each_item(fetch, [&](const auto& item) { add_rows(table, item); });
  print(table.empty() ? std::string{if_empty} + "\n" : table.text());
}

std::vector<ledger::Offer> all_offers(ledger::Client& client);
// For a site that is among them.
const ledger::Offer& offer_of(std::span<const ledger::Offer> offers, const std::string& site);

}  // namespace spillway::cli
