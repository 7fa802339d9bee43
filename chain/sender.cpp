#include "chain/sender.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/pricing/prices.hpp"

namespace spillway::chain {
namespace {

using enum Fate::Kind;

// A simulation gives its cause only in the log.
Fate fate_of_failure(Answer answer) {
  const bool passes =
      !answer.culprit &&
      (answer.log.contains("account sequence mismatch") || answer.log.contains("timeout height") ||
       answer.codespace == "ratelimit" || answer.is_sdk(sdk::mempool_full));
  return {passes ? hindered : refused, to_string(answer), std::move(answer)};
}

}  // namespace

void describe(Json& json, Flight& flight) {
  json.field("bytes", flight.bytes);
  json.field("timeout_height", flight.timeout_height);
}

std::expected<Flight, Fate> Sender::prepare(const View& view, std::vector<Message> messages,
                                            std::string memo) const {
  const auto account = view.account(key_.address());
  if (!account) {
    return std::unexpected(
        Fate{refused, fmt::format("the account {} has no {} for fees; send it some", key_.address(),
                                  fees_.denom)});
  }
  Transaction transaction{.messages = std::move(messages),
                          .chain_id = chain_id_,
                          .account = *account,
                          .memo = std::move(memo),
                          .timeout_height = view.latest_height() + limits::chain::tx_blocks};
  // Paying a fee takes gas too, so the trial pays one.
  if (fees_.gas_price > Money{}) transaction.fee = {{fees_.denom, "1"}};
  Answer trial = view.simulate(sign(transaction, key_).bytes);
  if (trial.code != 0) return std::unexpected(fate_of_failure(std::move(trial)));

  const std::int64_t needed =
      sound(parse_gas_used(trial.value)) * limits::chain::gas_margin_percent / 100;
  if (needed > fees_.max_gas)
    return std::unexpected(
        Fate{refused, fmt::format("it needs {} gas, and max_gas is {}", needed, fees_.max_gas)});
  transaction.gas_limit = std::min(ran_out_of_gas_ ? 2 * needed : needed, fees_.max_gas);
  const __int128 millionths = __int128{transaction.gas_limit} * fees_.gas_price.micros * surge_;
  for (Coin& coin : transaction.fee)
    coin.amount = fmt::to_string((millionths + unit_factor.micros - 1) / unit_factor.micros);
  return Flight{{sign(transaction, key_).bytes}, transaction.timeout_height, true};
}

Fate Sender::judge(Answer answer) {
  if (answer.code == 0) {
    surge_ = std::max<std::int64_t>(1, surge_ / 2);
    ran_out_of_gas_ = false;
    return {landed, "", std::move(answer)};
  }
  Fate fate = fate_of_failure(std::move(answer));
  if (fate.answer.is_sdk(sdk::out_of_gas) && !std::exchange(ran_out_of_gas_, true))
    fate.kind = hindered;
  if (!fate.answer.culprit && fate.answer.log.contains("insufficient fee")) {
    if (surge_ < limits::chain::fee_surge) fate.kind = hindered;
    surge_ = std::min(2 * surge_, limits::chain::fee_surge);
    fate.why += "; raise the gas price";
  }
  return fate;
}

Fate Sender::pursue(const View& view, Flight& flight) {
  const bool first = std::exchange(flight.unseen, false);
  if (!first) {
    if (auto found = view.find(flight.bytes.data)) {
      // What follows must be worked out from a view that shows its effect.
      return found->height > view.height() ? Fate{} : judge(std::move(*found));
    }
    // A node indexes a block a moment after it has applied it.
    if (view.height() > flight.timeout_height + limits::chain::lag_blocks) {
      return {expired, fmt::format("transaction {} was in no block up to {}",
                                   hash_of(flight.bytes.data), flight.timeout_height)};
    }
  }
  Answer answer = view.broadcast(flight.bytes.data);
  // Only the first refusal is final: later, some node may hold a copy.
  return first && answer.code != 0 ? judge(std::move(answer)) : Fate{};
}

}  // namespace spillway::chain
