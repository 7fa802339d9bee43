// Money in and out. A reference names one payment in the whole ledger, so a repeat moves nothing.
#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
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
  const std::string& own =
      transfer.source == deposits_account() ? transfer.destination : transfer.source;
  return own.substr(own.find('/') + 1);
}

std::optional<Payment> payment_named(BooksState& books, const std::string& reference) {
  auto row = books.store.query(
      "SELECT id, purpose, source, destination, amount FROM transfers"
      " WHERE reference IS NOT NULL AND lower(reference) = $1",
      lower_case(reference));
  if (!row.next()) return std::nullopt;
  return Payment{
      row.integer(0),
      {from_name<Purpose>(row.text(1)).value(), row.text(2), row.text(3), {row.integer(4)}}};
}

bool is_reversed(BooksState& books, const Payment& payment) {
  return books.store.integer("SELECT 1 FROM transfers WHERE reverses = $1", payment.id).has_value();
}

Result<void> book_if_covered(BooksState& books, const Transfer& transfer) {
  const std::string party = owner_of(transfer);
  const bool is_tenant = transfer.purpose != Purpose::payout;
  if (transfer.purpose == Purpose::refund) cover_jobs(books, party);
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
  is_tenant ? cover_jobs(books, party) : cover_debts(books, party);
  if (is_tenant) note_payment(books, party);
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
  if (!earlier) return book_if_covered(books, transfer);
  const Transfer& first = earlier->transfer;
  const bool reversed = is_reversed(books, *earlier);
  if (first.source == transfer.source && first.destination == transfer.destination &&
      first.amount == transfer.amount && !reversed)
    return {};
  return fail(
      Reason::conflict,
      fmt::format("the reference {} already {} {} to '{}'{}", in_quotes(reference),
                  first.purpose == Purpose::credit ? "credited" : "paid out",
                  to_string(first.amount), owner_of(first), reversed ? ", which was reversed" : ""),
      "give each payment its own reference");
}

Result<Balance> pay(BooksState& books, Role role, const Transfer& transfer) {
  return books.store.write([&]() -> Result<Balance> {
    if (const auto party = party_named(books, role, owner_of(transfer)); !party)
      return fail(party.error());
    if (auto done = pay_once(books, transfer); !done) return fail(done.error());
    return balance_sheet(books, role, owner_of(transfer));
  });
}

}  // namespace

Result<Balance> Books::credit(const Credit& credit) {
  return pay(*state_, Role::tenant,
             {Purpose::credit,
              deposits_account(),
              account(Kind::available, credit.tenant),
              credit.amount,
              {},
              {},
              std::string{trimmed(credit.reference)}});
}

Result<Balance> Books::withdraw(Role role, const Withdrawal& withdrawal) {
  const bool to_site = role == Role::site;
  return pay(*state_, role,
             {to_site ? Purpose::payout : Purpose::refund,
              account(to_site ? Kind::earned : Kind::available, withdrawal.party),
              deposits_account(),
              withdrawal.amount,
              {},
              {},
              std::string{trimmed(withdrawal.reference)}});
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
    if (auto done = is_reversed(books, *payment) ? Result<void>{} : book_if_covered(books, back);
        !done)
      return fail(done.error());
    return balance_sheet(books, back.purpose == Purpose::payout ? Role::site : Role::tenant,
                         owner_of(back));
  });
}

}  // namespace spillway::ledger
