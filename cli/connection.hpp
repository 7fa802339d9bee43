// A command's way to the ledger.
#pragma once

#include <chrono>
#include <functional>
#include <set>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "core/crypto/handover.hpp"
#include "ledger/client/client.hpp"

namespace spillway::cli {

// The given parameters, and those that `connect` reads.
std::vector<Parameter> with_connection(std::vector<Parameter> parameters);

// Empty if none is named.
std::string key_path(const Arguments& arguments);

// An option, or else the variable that stands in for it.
std::string setting(const Arguments& arguments, const std::string& option, const char* variable);
SecretKey caller_key(const Arguments& arguments);
template <class T>
T value_of(const std::string& option, const Result<T>& parsed) {
  if (parsed) return *parsed;
  throw Failure{parsed.error().reason, option + ": " + parsed.error().cause, parsed.error().fix};
}

// The keys by which a site may know the caller's tenant.
Lineage lineage_for(const ledger::Party& caller, const Arguments& arguments);

// The same, for commands that also work without a key.
Lineage caller_if_known(const Arguments& arguments);
ledger::Endpoint endpoint_of(const Arguments& arguments);

enum class Caller { known, anyone };  // Anyone needs no key.
ledger::Client connect(const Arguments& arguments, Caller caller = Caller::known);

// Repeats calls while the ledger is unavailable, and says so once.
class Patience {
 public:
  // For a command that should end promptly.
  static Patience brief() { return {Seconds{5}, Seconds{5}}; }
  // For a command that waits anyway. It gives up sooner on a ledger that has never answered.
  static Patience lasting() { return {Seconds{60}, std::chrono::hours{1}}; }

  Patience(Millis first_outage_max, Millis outage_max)
      : first_outage_max_(first_outage_max), outage_max_(outage_max) {}

  template <class Call>
  auto operator()(const Call& call) {
    auto result = call();
    while (!result && pause_after(result.error())) result = call();
    if (result) answered();
    return result;
  }

 private:
  bool pause_after(const Error& error);
  void answered();

  Millis first_outage_max_;
  Millis outage_max_;
  std::optional<std::chrono::steady_clock::time_point> down_since_;
  bool reached_ = false;
  bool told_ = false;
};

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
  Patience patience = Patience::brief();  // NOLINT(misc-const-correctness): calling it changes it
  Cursors cursors;
  for (std::optional<std::string> after = ""; after;) {
    cursors.pass(*after);
    // An outage before the first page has cost nothing, and is reported at once.
    auto page = must(after->empty() ? fetch(*after) : patience([&] { return fetch(*after); }));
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

// Keeps a loop of long polls from spinning when the ledger answers them at once.
class Pace {
 public:
  void wait();

 private:
  std::chrono::steady_clock::time_point next_;
};

}  // namespace spillway::cli
