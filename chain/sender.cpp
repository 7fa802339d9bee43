#include "chain/sender.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace spillway::chain {
namespace {

using enum TxState::Kind;

TxState state_of_failure(Answer answer) {
  const bool passes =
      !answer.culprit &&
      (answer.log.contains("account sequence mismatch") || answer.log.contains("timeout height") ||
       answer.codespace == "ratelimit" || answer.is_sdk(sdk::mempool_full));
  return {passes ? hindered : refused, to_string(answer), std::move(answer)};
}

}  // namespace

void describe(Json& json, PendingTx& pending) {
  json.field("bytes", pending.bytes);
  json.field("timeout_height", pending.timeout_height);
  json.sparse("fee", pending.fee);
}

std::expected<PendingTx, TxState> Sender::prepare(const View& view, std::vector<Message> messages,
                                                  std::string memo) const {
  const auto account = view.account(key_.address());
  if (!account) {
    return std::unexpected(
        TxState{refused, fmt::format("the account {} cannot pay fees; {}", key_.address(),
                                     funding_advice(fees_.denom))});
  }
  Transaction transaction{.messages = std::move(messages),
                          .chain_id = chain_id_,
                          .account = *account,
                          .memo = std::move(memo),
                          .timeout_height = view.latest_height() + limits::chain::tx_blocks};
  // Paying a fee takes gas too, so the trial pays one.
  if (fees_.gas_price > Money{}) transaction.fee = {{fees_.denom, "1"}};
  Answer trial = view.simulate(sign(transaction, key_).bytes);
  if (trial.code != 0) return std::unexpected(state_of_failure(std::move(trial)));

  const std::uint64_t used = sound(parse_gas_used(trial.value));
  const __int128 needed = with_margin(used);
  if (needed > fees_.max_gas) {
    return std::unexpected(
        TxState{refused, fmt::format("it needs {} gas, or {} with a margin, and max_gas is {}",
                                     used, needed, fees_.max_gas)});
  }
  transaction.gas_limit =
      std::min(static_cast<std::int64_t>(needed) * (ran_out_of_gas_ ? 2 : 1), fees_.max_gas);
  const std::int64_t fee = fee_for(transaction.gas_limit, {fees_.gas_price.micros * surge_});
  for (Coin& coin : transaction.fee) coin.amount = std::to_string(fee);
  return PendingTx{{sign(transaction, key_).bytes}, transaction.timeout_height, fee, true};
}

TxState Sender::judge(Answer answer) {
  if (answer.code == 0) {
    surge_ = std::max<std::int64_t>(1, surge_ / 2);
    ran_out_of_gas_ = false;
    return {landed, "", std::move(answer)};
  }
  TxState state = state_of_failure(std::move(answer));
  if (state.answer.is_sdk(sdk::out_of_gas) && !std::exchange(ran_out_of_gas_, true))
    state.kind = hindered;
  if (!state.answer.culprit && state.answer.log.contains("insufficient fee")) {
    if (surge_ < limits::chain::fee_surge) state.kind = hindered;
    surge_ = std::min(2 * surge_, limits::chain::fee_surge);
    state.why += "; raise the gas price";
  }
  return state;
}

TxState Sender::follow(const View& view, PendingTx& pending) {
  const bool first = std::exchange(pending.unseen, false);
  if (!first) {
    if (auto found = view.find(pending.bytes.data)) {
      // What follows must be worked out from a view that shows its effect.
      return found->height > view.height() ? TxState{} : judge(std::move(*found));
    }
    // A node indexes a block a moment after it has applied it.
    if (view.height() > pending.timeout_height + limits::chain::lag_blocks) {
      return {expired, fmt::format("transaction {} was in no block up to {}",
                                   hash_of(pending.bytes.data), pending.timeout_height)};
    }
  }
  Answer answer = view.broadcast(pending.bytes.data);
  // Only the first refusal is final: later, some node may hold a copy.
  return first && answer.code != 0 ? judge(std::move(answer)) : TxState{};
}

}  // namespace spillway::chain
