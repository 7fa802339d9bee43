// Money in, out and between parties. A reference names one payment in the whole ledger, so a repeat
// moves nothing.
#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/admin/audit.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/mail/low_credit.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/money/arrears.hpp"
#include "ledger/books/money/debts.hpp"
#include "ledger/books/parties/parties.hpp"

namespace spillway::ledger {
namespace {

struct Payment {
  std::int64_t id = 0;
  Transfer transfer;
};

std::string deposits_account() { return account(Kind::deposits, ""); }
std::string owner_of(const Transfer& transfer) {
  return holder_of_account(transfer.source == deposits_account() ? transfer.destination
                                                                 : transfer.source);
}

std::optional<Payment> payment_named(BooksState& books, const std::string& reference) {
  auto row = books.store.query(
      "SELECT id, purpose, source, destination, amount, reason FROM transfers"
      " WHERE reference IS NOT NULL AND lower(reference) = $1",
      lower_case(reference));
  if (!row.next()) return std::nullopt;
  Payment payment{
      row.integer(0),
      {from_name<Purpose>(row.text(1)).value(), row.text(2), row.text(3), {row.integer(4)}}};
  if (!row.is_null(5)) payment.transfer.reason = row.text(5);
  return payment;
}

bool is_reversed(BooksState& books, const Payment& payment) {
  return books.store.integer("SELECT 1 FROM transfers WHERE reverses = $1", payment.id).has_value();
}

bool is_of_kind(const std::string& name, Kind kind) { return name.starts_with(account(kind, "")); }

std::string in_words(const Transfer& transfer, const std::string& reference) {
  const bool is_dispute = transfer.reason.has_value();
  return fmt::format("{}{}{}, with the reference {}{}{}", to_string(transfer.amount),
                     is_dispute ? " to " : "",
                     is_dispute ? holder_of_account(transfer.destination) : "", reference,
                     is_dispute ? ": " : "", transfer.reason.value_or(""));
}

Result<void> book_if_covered(BooksState& books, const Transfer& transfer) {
  const std::string party = owner_of(transfer);
  if (transfer.purpose != Purpose::credit && is_of_kind(transfer.source, Kind::available))
    cover_jobs(books, party);
  const Money has = balance_of(books, transfer.source);
  if (transfer.source == deposits_account() && transfer.amount > money_max + has) {
    return fail(Reason::too_large,
                fmt::format("a ledger holds at most {} in all", to_string(money_max)),
                fmt::format("credit at most {}", to_string(money_max + has)));
  }
  if (transfer.source != deposits_account() && transfer.amount > has) {
    return fail(Reason::insufficient_credit,
                fmt::format("'{}' has only {} available, not {}", party,
                            to_string(std::max(has, Money{})), to_string(transfer.amount)),
                "take less, or wait for its open jobs to end");
  }
  book(books, transfer);
  for (const std::string& side : {transfer.source, transfer.destination}) {
    if (is_of_kind(side, Kind::earned)) cover_debts(books, holder_of_account(side));
    if (!is_of_kind(side, Kind::available)) continue;
    cover_jobs(books, holder_of_account(side));
    note_payment(books, holder_of_account(side));
  }
  return {};
}

Result<void> pay_once(BooksState& books, const Transfer& transfer) {
  const std::string& reference = *transfer.reference;
  if (transfer.amount <= Money{}) {
    return fail(
        Reason::invalid,
        fmt::format("a {} cannot be {}", name_of(transfer.purpose), to_string(transfer.amount)),
        "give an amount above zero");
  }
  if (reference.empty() || reference.size() > limits::label_bytes ||
      printable(reference) != reference) {
    return fail(Reason::invalid, fmt::format("{} cannot be a reference", in_quotes(reference)),
                fmt::format("use 1 to {} printable characters", limits::label_bytes));
  }
  const auto earlier = payment_named(books, reference);
  if (!earlier) {
    note_act(books, std::string{name_of(transfer.purpose)}, owner_of(transfer),
             in_words(transfer, reference));
    return book_if_covered(books, transfer);
  }
  const Transfer& first = earlier->transfer;
  const bool reversed = is_reversed(books, *earlier);
  if (first.source == transfer.source && first.destination == transfer.destination &&
      first.amount == transfer.amount && !reversed)
    return {};
  const char* moved = first.reason ? "transferred" : "paid out";
  return fail(
      Reason::conflict,
      fmt::format("the reference {} already {} {} to '{}'{}", in_quotes(reference),
                  first.purpose == Purpose::credit ? "credited" : moved, to_string(first.amount),
                  first.reason ? holder_of_account(first.destination) : owner_of(first),
                  reversed ? ", which was reversed" : ""),
      "give each payment its own reference");
}

Result<Balance> pay(BooksState& books, Role role, const std::string& name,
                    const Transfer& transfer) {
  return books.store.write([&]() -> Result<Balance> {
    if (const auto party = party_named(books, role, name); !party && role != Role::admin)
      return fail(party.error());
    if (auto done = pay_once(books, transfer); !done) return fail(done.error());
    return balance_sheet(books, role, name);
  });
}

}  // namespace

Result<Balance> Books::credit(const Credit& credit) {
  return pay(*state_, Role::tenant, credit.tenant,
             {Purpose::credit,
              deposits_account(),
              account(Kind::available, credit.tenant),
              credit.amount,
              {},
              {},
              std::string{trimmed(credit.reference)}});
}

Result<Balance> Books::withdraw(Role role, const Withdrawal& withdrawal) {
  if (role == Role::site && withdrawal.party == market_name) role = Role::admin;
  return pay(*state_, role, withdrawal.party,
             {role == Role::tenant ? Purpose::refund : Purpose::payout,
              free_account_of({role, withdrawal.party}),
              deposits_account(),
              withdrawal.amount,
              {},
              {},
              std::string{trimmed(withdrawal.reference)}});
}

Result<std::vector<Balance>> Books::transfer(const DisputeTransfer& transfer) {
  BooksState& books = *state_;
  const auto reason = reason_in(transfer.reason);
  if (!reason) return fail(reason.error());
  if (transfer.from == transfer.to)
    return fail(Reason::invalid, "a transfer is between two parties", "check the names");
  return books.store.write([&]() -> Result<std::vector<Balance>> {
    const auto from = holder_named(books, transfer.from);
    const auto to = holder_named(books, transfer.to);
    if (!from || !to) return fail(from ? to.error() : from.error());
    const auto done = pay_once(books, {.purpose = Purpose::transfer,
                                       .source = free_account_of(*from),
                                       .destination = free_account_of(*to),
                                       .amount = transfer.amount,
                                       .reference = std::string{trimmed(transfer.reference)},
                                       .reason = *reason});
    if (!done) return fail(done.error());
    return std::vector{balance_sheet(books, from->role, from->name),
                       balance_sheet(books, to->role, to->name)};
  });
}

Result<Balance> Books::reverse(const std::string& reference) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Balance> {
    const auto payment = payment_named(books, std::string{trimmed(reference)});
    if (!payment) {
      return fail(Reason::not_found,
                  fmt::format("no payment has the reference {}", in_quotes(reference)),
                  "'spillway ledger export' lists them");
    }
    Transfer back = payment->transfer;
    std::swap(back.source, back.destination);
    back.reverses = payment->id;
    const std::string name = owner_of(payment->transfer);
    if (!is_reversed(books, *payment)) {
      if (auto done = book_if_covered(books, back); !done) return fail(done.error());
      note_act(books, "reverse", name,
               fmt::format("the {} of {}", name_of(back.purpose),
                           in_words(payment->transfer, std::string{trimmed(reference)})));
    }
    return balance_sheet(books, holder_named(books, name).value().role, name);
  });
}

}  // namespace spillway::ledger
