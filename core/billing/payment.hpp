// Money that the market's admin has booked, as one party's account sees it.
#pragma once

#include <string>

#include "core/base/json.hpp"

namespace spillway {

enum class PaymentKind { deposit, refund, payout, transfer };
constexpr auto names_of(PaymentKind) { return words("deposit", "refund", "payout", "transfer"); }

struct Payment {
  std::int64_t id = 0;  // Its entry in the books.
  Timestamp at;
  std::string party;
  PaymentKind kind = PaymentKind::deposit;
  bool is_reversal = false;
  Money gain;
  std::string currency;
  std::string reference;
  std::string other;  // Of a transfer, as is the next.
  std::string reason;
};
void describe(Json& json, Payment& payment);

// "deposit", or "reversed transfer to acme"
std::string in_words(const Payment& payment);

}  // namespace spillway
