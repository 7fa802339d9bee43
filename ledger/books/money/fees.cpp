#include "ledger/books/money/fees.hpp"

#include <fmt/core.h>

#include "ledger/books/admin/audit.hpp"
#include "ledger/books/money/accounts.hpp"

namespace spillway::ledger {
namespace {

constexpr Money hundred{100'000'000};

// It is rounded down.
Money fee_of(Money paid, Money percent) {
  return {static_cast<std::int64_t>(__int128{paid.micros} * percent.micros / hundred.micros)};
}

}  // namespace

void book_fee(BooksState& books, const JobRow& job, Money gain, std::int64_t seq,
              const std::string& period) {
  const Money paid = job.paid.value_or(Money{});
  const Money rise = fee_of(paid + gain, job.fee_percent) - fee_of(paid, job.fee_percent);
  Transfer fee{
      Purpose::fee, account(Kind::earned, job.site), account(Kind::fees, ""), rise, job.id, seq, {},
      period};
  if (rise < Money{}) {
    fee.purpose = Purpose::fee_returned;
    fee.amount = -rise;
    std::swap(fee.source, fee.destination);
  }
  book(books, fee);
}

Result<Fee> Books::set_fee(Fee fee) {
  if (fee.percent < Money{} || fee.percent >= hundred) {
    return fail(Reason::invalid, fmt::format("a fee cannot be {}%", to_string(fee.percent)),
                "give one from 0% to under 100%");
  }
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Fee> {
    if (books.store.integer(
            "UPDATE ledger SET fee_percent = $1 WHERE fee_percent <> $1 RETURNING 1",
            fee.percent.micros))
      note_act(books, "set-fee", "", to_string(fee.percent) + "%");
    return fee;
  });
}

}  // namespace spillway::ledger
