#include "finance/journal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/billing/invoice.hpp"

namespace spillway::finance {
namespace {

struct Standard {
  std::string_view kind;
  std::string_view for_market;
  std::string_view for_party;
};

// From "sales" on they are not the ledger's, but what someone's own books make of the other side.
constexpr auto standards = std::to_array<Standard>(
    {{"deposits", "assets:bank", "assets:bank"},
     {"available", "liabilities:tenants:{name}:available", "assets:market:available"},
     {"held", "liabilities:tenants:{name}:held", "assets:market:held"},
     {"owed", "liabilities:tenants:{name}:owed", "assets:market:owed"},
     {"earned", "liabilities:sites:{name}", "assets:market:earned"},
     {"fees", "revenues:fees", "expenses:market fees"},
     {"unpaid", "memo:unpaid:{name}", "assets:market:unpaid"},
     {"owing", "memo:owing:{name}", "liabilities:market:unpaid"},
     {"unmatched", "memo:unmatched:{name}", "revenues:compute:unmatched"},
     {"sales", "", "revenues:compute:{name}"},
     {"purchases", "", "expenses:compute:{name}"},
     {"disputes", "", "expenses:disputes"},
     {"tax", "", "liabilities:tax"},
     {"tax_due", "", "assets:receivable:{name}"},
     {"drawings", "equity:drawings", ""},
     {"opening", "equity:opening", "equity:opening"}});

std::string_view kind_in(std::string_view key) { return key.substr(0, key.find('/')); }

std::string_view name_in(std::string_view key) {
  return key.contains('/') ? key.substr(key.find('/') + 1) : "";
}

}  // namespace

Result<void> check_account_key(std::string_view key) {
  if (std::ranges::count(standards, kind_in(key), &Standard::kind) > 0)
    return key.contains('/') ? check_party_name(name_in(key)) : Result<void>{};
  std::vector<std::string_view> kinds;
  kinds.reserve(standards.size());
  for (const Standard& each : standards) kinds.push_back(each.kind);
  return fail(Reason::invalid, in_quotes(kind_in(key)) + " is no kind of account",
              fmt::format("use one of {}", fmt::join(kinds, ", ")));
}

Result<void> check_account_name(std::string_view name) {
  // Two blanks end a name, and hledger counts those of Unicode too.
  const auto has = [&](std::string_view part) { return name.contains(part); };
  const std::array<std::string_view, 8> stops{
      ";", "  ", "\xc2\xa0", "\xe1\x9a\x80", "\xe2\x80", "\xe2\x81\x9f", "\xe3\x80\x80", "\t"};
  if (!name.empty() && name.size() <= limits::label_bytes && printable(name) == name &&
      trimmed(name) == name && name.find_first_of("([*!#") != 0 && std::ranges::none_of(stops, has))
    return {};
  return fail(Reason::invalid, "a journal would misread the account " + in_quotes(name),
              "use plain single blanks, no semicolon, and none of ( [ * ! # at its start");
}

std::string Journal::header() const {
  return fmt::format("; The books of {}. Dates are in UTC.\ndecimal-mark .\n",
                     party_.empty() ? "the market" : printable(party_));
}

bool Journal::is_own(std::string_view account) const {
  return party_.empty() || (name_in(account) == party_ && kind_in(account) != "unmatched");
}

std::string Journal::name_for(std::string_view key, std::string_view standard) const {
  auto found = names_.find(std::string{key});
  if (found == names_.end()) found = names_.find(std::string{kind_in(key)});
  if (standard.empty()) {
    const auto* known = std::ranges::find(standards, kind_in(key), &Standard::kind);
    standard = "unknown:{name}";
    if (known != standards.end()) standard = party_.empty() ? known->for_market : known->for_party;
  }
  return boost::replace_all_copy(found == names_.end() ? std::string{standard} : found->second,
                                 "{name}", printable(name_in(key)));
}

std::string Journal::name_of(std::string_view account, bool is_dispute) const {
  std::string_view kind = kind_in(account);
  if (!is_own(account)) {
    if (is_dispute) {
      kind = "disputes";
    } else if (kind == "earned" || kind == "unpaid") {
      kind = "purchases";
    } else if (kind != "deposits" && kind != "fees" && kind != "unmatched") {
      kind = "sales";
    }
  }
  return name_for(fmt::format("{}/{}", kind, name_in(account)), "");
}

std::string Journal::transaction(Timestamp at, const std::string& code,
                                 std::string_view description, Postings postings) const {
  std::erase_if(postings, [](const auto& each) { return each.second == Money{}; });
  if (postings.empty()) return "";
  // A semicolon would start a comment, in which a tag can move the entry to another date.
  std::string text = fmt::format("\n{:.10} ({}) {}\n", to_rfc3339(at), code,
                                 boost::replace_all_copy(printable(description), ";", ","));
  for (const auto& [account, amount] : postings)
    text +=
        fmt::format("    {:<44}  {:>16} {}\n", account, to_string(amount), printable(currency_));
  return text;
}

// The market's books show a debt of its own where a party's show an asset.
Journal::Postings Journal::postings_of(const Movement& movement, bool is_carried) const {
  const Money gain = party_.empty() ? -movement.amount : movement.amount;
  const bool meets_bank =
      kind_in(movement.from) == "deposits" || kind_in(movement.to) == "deposits";
  Postings postings;
  for (const auto& [account, amount] : {std::pair{movement.to, gain}, {movement.from, -gain}}) {
    if (is_carried && !is_own(account)) {
      postings[name_for("opening", "")] += amount;
    } else if (meets_bank && kind_in(account) == "fees") {
      postings[name_for("drawings", "")] += amount;  // Fees that are paid out were still earned.
    } else {
      postings[name_of(account, movement.is_dispute)] += amount;
    }
  }
  return postings;
}

Journal::Postings Journal::postings_of(const Statement& statement, const Invoice& invoice) const {
  const bool issues = statement.site == party_;
  const std::string other = issues ? statement.summary.tenant : statement.site;
  const Money due{(issues ? 1 : -1) * invoice.tax_cents * micros_per_cent};
  Postings postings;
  postings[name_for("tax_due/" + other, issues ? "" : "liabilities:payable:{name}")] += due;
  postings[name_for("tax/" + other, issues ? "" : "assets:input tax")] -= due;
  return postings;
}

std::string Journal::entry(const Movement& movement) const {
  return transaction(within_period(movement.at, movement.period), std::to_string(movement.id),
                     movement.description, postings_of(movement, false));
}

std::string Journal::tax(const Statement& statement) const {
  const std::string series = series_of(statement.site, statement.ledger);
  std::string text;
  for (const Invoice& invoice : statement.invoices) {
    const std::string number = invoice_number(series, invoice.seq);
    text += transaction(within_period(statement.issued_at, statement.summary.period), number,
                        fmt::format("tax of {} {}", kind_of(invoice), number),
                        postings_of(statement, invoice));
  }
  return text;
}

void Journal::carry(const Postings& postings) {
  for (const auto& [account, amount] : postings)
    carried_[account] = bounded(carried_[account] + amount);
}

void Journal::carry_forward(const Movement& movement) { carry(postings_of(movement, true)); }

void Journal::carry_forward(const Statement& statement) {
  for (const Invoice& invoice : statement.invoices) carry(postings_of(statement, invoice));
}

std::string Journal::opening(const std::string& period) const {
  const auto start = start_of_period(period);
  return start ? transaction(*start, "opening", "opening balances", carried_) : "";
}

}  // namespace spillway::finance
