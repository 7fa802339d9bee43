// Money in and out. A reference names one payment in the whole ledger, so a repeat moves nothing.
#include <fmt/format.h>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

struct Payment {
  std::int64_t id = 0;
  Transfer transfer;
};

std::string outside() { return account(Kind::deposits, ""); }
std::string owner_of(const Transfer& transfer) {
  const std::string& own = transfer.source == outside() ? transfer.destination : transfer.source;
  return own.substr(own.find('/') + 1);
}

std::optional<Payment> payment_named(Store& store, const std::string& reference) {
  auto row = store.database.query(
      "SELECT id, purpose, source, destination, amount FROM transfers WHERE reference = ?",
      reference);
  if (!row.next()) return std::nullopt;
  return Payment{
      row.integer(0),
      {from_name<Purpose>(row.text(1)).value(), row.text(2), row.text(3), {row.integer(4)}}};
}

bool is_reversed(Store& store, const Payment& payment) {
  return store.database.integer("SELECT 1 FROM transfers WHERE reverses = ?", payment.id)
      .has_value();
}

Result<void> book_if_covered(Store& store, const Transfer& transfer) {
  const std::string party = owner_of(transfer);
  const bool is_tenant = transfer.purpose != Purpose::payout;
  if (transfer.purpose == Purpose::refund) cover_jobs(store, party);
  const Money has = balance_of(store, transfer.source);
  if (transfer.source == outside() && transfer.amount > money_max + has) {
    return fail(Reason::too_large,
                fmt::format("a ledger holds at most {} in all", to_string(money_max)),
                fmt::format("credit at most {}", to_string(money_max + has)));
  }
  if (transfer.source != outside() && transfer.amount > has) {
    return fail(Reason::insufficient_credit,
                fmt::format("'{}' has only {} available, not {}", party,
                            to_string(std::max(has, Money{})), to_string(transfer.amount)),
                "take less, or wait for its open jobs to end");
  }
  book(store, transfer);
  is_tenant ? cover_jobs(store, party) : cover_debts(store, party);
  return {};
}

Result<void> pay_once(Store& store, const Transfer& transfer) {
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
  const auto earlier = payment_named(store, reference);
  if (!earlier) return book_if_covered(store, transfer);
  const Transfer& first = earlier->transfer;
  const bool reversed = is_reversed(store, *earlier);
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

Result<Balance> pay(Store& store, Role role, const Transfer& transfer) {
  return store.database.write([&]() -> Result<Balance> {
    if (const auto party = party_named(store, role, owner_of(transfer)); !party)
      return fail(party.error());
    if (auto done = pay_once(store, transfer); !done) return fail(done.error());
    return balance_sheet(store, role, owner_of(transfer));
  });
}

}  // namespace

Result<Balance> Books::credit(const Credit& credit) {
  return pay(*store_, Role::tenant,
             {Purpose::credit,
              outside(),
              account(Kind::available, credit.tenant),
              credit.amount,
              {},
              {},
              std::string{trimmed(credit.reference)}});
}

Result<Balance> Books::withdraw(Role role, const Withdrawal& withdrawal) {
  const bool to_site = role == Role::site;
  return pay(*store_, role,
             {to_site ? Purpose::payout : Purpose::refund,
              account(to_site ? Kind::earned : Kind::available, withdrawal.party),
              outside(),
              withdrawal.amount,
              {},
              {},
              std::string{trimmed(withdrawal.reference)}});
}

Result<Balance> Books::reverse(const std::string& reference) {
  Store& store = *store_;
  return store.database.write([&]() -> Result<Balance> {
    const auto payment = payment_named(store, std::string{trimmed(reference)});
    if (!payment) {
      return fail(Reason::not_found,
                  fmt::format("no payment has the reference {}", in_quotes(reference)),
                  "'spillway ledger export' lists them");
    }
    Transfer back = payment->transfer;
    std::swap(back.source, back.destination);
    back.reverses = payment->id;
    if (auto done = is_reversed(store, *payment) ? Result<void>{} : book_if_covered(store, back);
        !done)
      return fail(done.error());
    return balance_sheet(store, back.purpose == Purpose::payout ? Role::site : Role::tenant,
                         owner_of(back));
  });
}

}  // namespace spillway::ledger
