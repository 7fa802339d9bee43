// The routes for money, evidence, keys and the portal's logins.
#include "core/base/text.hpp"
#include "finance/export.hpp"
#include "finance/statement_page.hpp"
#include "ledger/input_limits.hpp"
#include "ledger/server/serving.hpp"

namespace spillway::ledger {
namespace {

UsageQuery query_of(const Visit& visit) {
  return {parameter(visit.head, "site"), parameter(visit.head, "tenant"),
          parameter(visit.head, "period")};
}

template <Result<Answer> (*serve)(Visit&)>
Result<Answer> of_whole_market(Visit& visit) {
  if (visit.viewer.role == Role::admin) return serve(visit);
  return fail(Reason::forbidden, "this key reads only the books of " + in_quotes(visit.viewer.name),
              "use one that reads the whole market");
}

Result<Answer> balances(Visit& visit) { return answer(visit.books.balances(after(visit))); }
Result<Answer> trial_balance(Visit& visit) { return answer(visit.books.trial_balance()); }
Result<Answer> entries(Visit& visit) { return answer(visit.books.entries(after(visit))); }
Result<Answer> chains(Visit& visit) { return answer(visit.books.chains(visit.viewer)); }
Result<Answer> accounts(Visit& visit) {
  return answer(visit.books.monthly_accounts(visit.viewer, parameter(visit.head, "name")));
}
Result<Answer> statements(Visit& visit) {
  return answer(visit.books.statements(visit.viewer, query_of(visit), after(visit)));
}

std::unexpected<Error> too_new(const std::string& what, const Error& error) {
  return fail(Reason::conflict, "this ledger is too old to read " + what + ": " + error.cause,
              "have its admin upgrade it");
}

Result<Answer> head(Visit& visit) {
  return answer(visit.books.head(visit.viewer, query_of(visit)));
}

Result<Answer> statement(Visit& visit) {
  const auto compact = visit.books.statement(visit.viewer, visit.head.path.at(2),
                                             parse_integer(visit.head.path.at(3)).value_or(0));
  if (!compact) return fail(compact.error());
  const auto read = peek_statement(*compact);
  if (!read) return too_new("the statement", read.error());
  return Answer{to_json(Rendering{finance::statement_page(*read, *compact)})};
}

// With a format, the items are the pieces of that export.
Result<Answer> usage(Visit& visit) {
  auto page = visit.books.usage(visit.viewer, query_of(visit), after(visit));
  if (!page || !visit.head.query.contains("format")) return answer(page);
  const auto format = finance::parse_format(parameter(visit.head, "format"));
  if (!format) return fail(format.error());
  for (std::string& item : page->items) {
    const auto record = peek_usage(item);
    if (!record) return too_new("a record", record.error());
    auto text = finance::export_text(*format, item, *record);
    if (!text) return fail(text.error());
    item = std::move(*text);
  }
  if (after(visit).empty())
    page->items.insert(page->items.begin(), finance::export_header(*format));
  return answer(page);
}

Result<Answer> daily_use(Visit& visit) {
  const auto days = count_in(visit.head, "days");
  if (!days) return fail(days.error());
  return answer(visit.books.daily_use(visit.viewer, parameter(visit.head, "by"), *days));
}

Result<Answer> credit(Visit& visit) {
  return with_body<Credit>(visit, [&](const Credit& body) { return visit.books.credit(body); });
}

template <Role role>
Result<Answer> withdraw(Visit& visit) {
  return with_body<Withdrawal>(
      visit, [&](const Withdrawal& body) { return visit.books.withdraw(role, body); });
}

Result<Answer> reverse(Visit& visit) {
  return with_body<Reversal>(
      visit, [&](const Reversal& body) { return visit.books.reverse(body.reference); });
}

Result<Answer> hand_over(Visit& visit) {
  return with_body<SignedHandover>(
      visit, [&](const SignedHandover& body) { return visit.books.hand_over(body.handover); });
}

Result<Answer> change_key(Visit& visit) {
  return with_body<KeyChange>(visit,
                              [&](const KeyChange& body) { return visit.books.change_key(body); });
}

Result<Answer> log_in(Visit& visit) {
  return with_body<Login>(visit, [&](const Login& body) -> Result<Token> {
    return visit.sessions.issue_code(visit.caller.key, body.pass);
  });
}

Result<Answer> open_session(Visit& visit) {
  return with_body<Token>(visit,
                          [&](const Token& code) { return visit.sessions.redeem(code.token); });
}

Result<Answer> log_out(Visit& visit) {
  visit.sessions.end(bearer_token(visit.head.authorization));
  return answer(Result<void>{});
}

}  // namespace

std::vector<Route> finance_routes() {
  const std::vector everyone{Role::admin, Role::site, Role::tenant, Role::finance};
  const std::vector overseers{Role::admin, Role::finance};
  constexpr std::size_t small = limits::small_body_bytes;
  return {in_portal({"GET", "/v1/usage", everyone, 0, usage}),
          in_portal({"GET", "/v1/usage/daily", everyone, 0, daily_use}),
          in_portal({"GET", "/v1/usage/head", everyone, 0, head}),
          in_portal({"GET", "/v1/chains", everyone, 0, chains}),
          in_portal({"GET", "/v1/accounts", everyone, 0, accounts}),
          in_portal({"GET", "/v1/statements", everyone, 0, statements}),
          in_portal({"GET", "/v1/statements/{name}/{seq}", everyone, 0, statement}),
          in_portal({"GET", "/v1/balances", overseers, 0, of_whole_market<balances>}),
          {"GET", "/v1/trial-balance", overseers, 0, of_whole_market<trial_balance>},
          {"GET", "/v1/entries", overseers, 0, of_whole_market<entries>},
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
