// Prices and signs transactions, and follows each until its outcome is certain.
#pragma once

#include <expected>
#include <string>
#include <vector>

#include "chain/fees.hpp"
#include "chain/input_limits.hpp"
#include "chain/view.hpp"

namespace spillway::chain {

// A signed transaction that may yet land.
struct PendingTx {
  Bytes bytes;
  std::int64_t timeout_height = 0;
  std::int64_t fee = 0;
  bool unseen = false;  // No node can have it yet. This is never stored.
};
void describe(Json& json, PendingTx& pending);

struct TxState {
  enum class Kind {
    open,
    landed,
    hindered,  // It will never land, through no fault of its messages: sign them again.
    refused,   // The same, but the messages or the account are at fault.
    expired,   // It was taken, or may have been, and no block held it in time.
  };
  Kind kind = Kind::open;
  std::string why;
  Answer answer;
};

class Sender {
 public:
  Sender(Key key, std::string chain_id, Fees fees)
      : key_(std::move(key)), chain_id_(std::move(chain_id)), fees_(std::move(fees)) {}

  // It takes the account's sequence at the view's height. So it can land only if no transaction of
  // ours has since, and messages that were worked out from the same view cannot take effect twice.
  [[nodiscard]] std::expected<PendingTx, TxState> prepare(const View& view,
                                                          std::vector<Message> messages,
                                                          std::string memo = {}) const;

  // Broadcasts the same bytes at each call, until a block holds them or none can.
  TxState follow(const View& view, PendingTx& pending);

 private:
  TxState judge(Answer answer);

  Key key_;
  std::string chain_id_;
  Fees fees_;
  std::int64_t surge_ = 1;  // Times the gas price.
  bool ran_out_of_gas_ = false;
};

}  // namespace spillway::chain
