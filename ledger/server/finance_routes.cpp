// The routes for money, evidence, keys and the portal's logins.
#include "core/base/text.hpp"
#include "finance/csv.hpp"
#include "finance/export.hpp"
#include "finance/focus.hpp"
#include "finance/statement_page.hpp"
#include "ledger/input_limits.hpp"
#include "ledger/server/serving.hpp"

namespace spillway::ledger {
namespace {

UsageQuery query_of(const ApiCall& call) {
  return {parameter(call.head, "site"), parameter(call.head, "tenant"),
          parameter(call.head, "period")};
}

Result<Answer> balances(ApiCall& call) { return answer(call.books.balances(after(call))); }
Result<Answer> trial_balance(ApiCall& call) {
  const auto trial = call.books.continue_trial_balance(call.postings);
  if (!trial) return fail(trial.error());
  return *trial ? Answer{to_json(**trial)} : Answer{.is_partial = true};
}
Result<Answer> entries(ApiCall& call) {
  return answer(call.books.entries(call.viewer, after(call)));
}
Result<Answer> chains(ApiCall& call) { return answer(call.books.chains(call.viewer)); }
Result<Answer> accounts(ApiCall& call) {
  return answer(call.books.monthly_accounts(call.viewer, parameter(call.head, "name")));
}
Result<Answer> statements(ApiCall& call) {
  return answer(call.books.statements(call.viewer, query_of(call), after(call)));
}

std::unexpected<Error> too_new(const std::string& what, const Error& error) {
  return fail(Reason::conflict, "this ledger is too old to read " + what + ": " + error.cause,
              "have its admin upgrade it");
}

Result<Answer> head(ApiCall& call) { return answer(call.books.head(call.viewer, query_of(call))); }

Result<Answer> statement(ApiCall& call) {
  const auto compact = call.books.statement(call.viewer, call.head.path.at(2),
                                            parse_integer(call.head.path.at(3)).value_or(0));
  if (!compact) return fail(compact.error());
  const auto read = peek_statement(*compact);
  if (!read) return too_new("the statement", read.error());
  const auto seq = count_in(call.head, "invoice");
  if (!seq) return fail(seq.error());
  if (*seq == 0) return Answer{to_json(Rendering{finance::statement_page(*read, *compact)})};
  const auto invoice = std::ranges::find(read->invoices, *seq, &Invoice::seq);
  if (invoice == read->invoices.end())
    return fail(Reason::not_found, "the statement has no such invoice",
                "'spillway invoices' lists yours");
  return Answer{to_json(Rendering{finance::invoice_page(*read, *invoice, *compact)})};
}

// The page as the pieces of a file, which starts with `header`.
template <class T, class Piece>
Result<Answer> in_pieces(const ApiCall& call, const Page<T>& page, std::string header,
                         Piece piece_of) {
  Page<std::string> pieces{.next = page.next};
  if (after(call).empty()) pieces.items.push_back(std::move(header));
  for (const T& item : page.items) {
    Result<std::string> piece = piece_of(item);
    if (!piece) return fail(piece.error());
    pieces.items.push_back(std::move(*piece));
  }
  return Answer{to_json(pieces)};
}

Result<Answer> payments(ApiCall& call) {
  const auto format = word_in(call.head, "format", {"csv", "focus"});
  if (!format) return fail(format.error());
  const auto excel = word_in(call.head, "excel", {"1"});
  if (!excel) return fail(excel.error());
  const auto page = call.books.payments(call.viewer, parameter(call.head, "name"),
                                        parameter(call.head, "period"), after(call));
  if (!page || format->empty()) return answer(page);
  if (*format == "csv") {
    return in_pieces(call, *page, finance::header_of(finance::cells_of(Payment{})),
                     [](const Payment& each) { return finance::row_of(finance::cells_of(each)); });
  }
  // These rows follow those of the usage, so they have no header.
  return in_pieces(call, *page, "", [&](const Payment& each) {
    return finance::focus_row(each, call.books.id(), !excel->empty());
  });
}

Result<Answer> monthly_use(ApiCall& call) {
  const auto format = word_in(call.head, "format", {"csv"});
  if (!format) return fail(format.error());
  const auto page = call.books.monthly_use(call.viewer, query_of(call), after(call));
  if (!page || format->empty()) return answer(page);
  const auto cells_of = [&](const MonthlyUse& use) {
    using finance::text;
    return finance::Cells{{"period", parameter(call.head, "period")},
                          {"site", text(use.site)},
                          {"tenant", text(use.tenant)},
                          {"partition", text(use.partition)},
                          {"cpu_seconds", std::to_string(use.cpu_seconds)},
                          {"gpu_seconds", std::to_string(use.gpu_seconds)},
                          {"amount", to_string(use.amount)},
                          {"currency", call.books.currency()}};
  };
  return in_pieces(call, *page, finance::header_of(cells_of({})),
                   [&](const MonthlyUse& use) { return finance::row_of(cells_of(use)); });
}

Result<Answer> billing_details(ApiCall& call) {
  return answer(call.books.billing_details(call.viewer, call.head.path.at(2)));
}

Result<Answer> set_billing_details(ApiCall& call) {
  return with_body<SignedDetails>(call, [&](const SignedDetails& body) {
    return call.books.set_billing_details(call.caller, body.details);
  });
}

// With a format, the items are the pieces of that export.
Result<Answer> usage(ApiCall& call) {
  const auto excel = word_in(call.head, "excel", {"1"});
  if (!excel) return fail(excel.error());
  const auto page = call.books.usage(call.viewer, query_of(call), after(call));
  if (!page || parameter(call.head, "format").empty()) return answer(page);
  const auto format = finance::parse_format(parameter(call.head, "format"));
  if (!format) return fail(format.error());
  return in_pieces(call, *page, finance::export_header(*format),
                   [&](const std::string& compact) -> Result<std::string> {
                     const auto record = peek_usage(compact);
                     if (!record) return too_new("a record", record.error());
                     return finance::export_text(*format, compact, *record, !excel->empty());
                   });
}

Result<Answer> daily_use(ApiCall& call) {
  const auto days = count_in(call.head, "days");
  if (!days) return fail(days.error());
  return answer(call.books.daily_use(call.viewer, parameter(call.head, "by"), *days));
}

Result<Answer> credit(ApiCall& call) {
  return with_body<Credit>(call, [&](const Credit& body) { return call.books.credit(body); });
}

template <Role role>
Result<Answer> withdraw(ApiCall& call) {
  return with_body<Withdrawal>(
      call, [&](const Withdrawal& body) { return call.books.withdraw(role, body); });
}

Result<Answer> reverse(ApiCall& call) {
  return with_body<Reversal>(
      call, [&](const Reversal& body) { return call.books.reverse(body.reference); });
}

Result<Answer> hand_over(ApiCall& call) {
  return with_body<SignedHandover>(
      call, [&](const SignedHandover& body) { return call.books.hand_over(body.handover); });
}

Result<Answer> change_key(ApiCall& call) {
  return with_body<KeyChange>(call,
                              [&](const KeyChange& body) { return call.books.change_key(body); });
}

Result<Answer> log_in(ApiCall& call) {
  return with_body<Login>(call, [&](const Login& body) -> Result<Token> {
    return call.sessions.issue_code(call.caller.key, body.pass);
  });
}

Result<Answer> open_session(ApiCall& call) {
  return with_body<Token>(call,
                          [&](const Token& code) { return call.sessions.redeem(code.token); });
}

Result<Answer> log_out(ApiCall& call) {
  call.sessions.end(bearer_token(call.head.authorization));
  return answer(Result<void>{});
}

}  // namespace

std::vector<Route> finance_routes() {
  const std::vector everyone{Role::admin, Role::site, Role::tenant, Role::finance};
  const std::vector admin_and_finance{Role::admin, Role::finance};
  constexpr std::size_t small = limits::small_body_bytes;
  return {in_portal({"GET", "/v1/usage", everyone, 0, usage}),
          in_portal({"GET", "/v1/usage/daily", everyone, 0, daily_use}),
          in_portal({"GET", "/v1/usage/monthly", everyone, 0, monthly_use}),
          in_portal({"GET", "/v1/payments", everyone, 0, payments}),
          in_portal({"GET", "/v1/billing-details/{name}", everyone, 0, billing_details}),
          {"PUT", "/v1/billing-details", {Role::tenant}, small, set_billing_details},
          in_portal({"GET", "/v1/usage/head", everyone, 0, head}),
          in_portal({"GET", "/v1/chains", everyone, 0, chains}),
          in_portal({"GET", "/v1/accounts", everyone, 0, accounts}),
          in_portal({"GET", "/v1/statements", everyone, 0, statements}),
          in_portal({"GET", "/v1/statements/{name}/{seq}", everyone, 0, statement}),
          in_portal({"GET", "/v1/balances", admin_and_finance, 0, of_whole_market<balances>}),
          {"GET", "/v1/trial-balance", admin_and_finance, 0, of_whole_market<trial_balance>},
          {"GET", "/v1/entries", everyone, 0, entries},
          {"POST", "/v1/credits", {Role::admin}, small, credit},
          {"POST", "/v1/refunds", {Role::admin}, small, withdraw<Role::tenant>},
          {"POST", "/v1/payouts", {Role::admin}, small, withdraw<Role::site>},
          {"POST", "/v1/reversals", {Role::admin}, small, reverse},
          {"POST", "/v1/keys", {Role::admin}, small, change_key},
          {"POST", "/v1/handovers", {}, small, hand_over},
          {"POST", "/v1/logins", everyone, small, log_in},
          {"POST", "/v1/sessions", {}, small, open_session},
          in_portal({"POST", "/v1/logout", everyone, small, log_out})};
}

}  // namespace spillway::ledger
