// What a tenant does on the chain. Each call blocks until its transactions have landed.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "chain/nodes.hpp"
#include "chain/sender.hpp"

namespace spillway::chain {

// A job, and where its money is.
struct Purchase {
  Posting posting;
  std::optional<Escrow> escrow;
  std::int64_t paid = 0;
  std::int64_t held = 0;
};
Purchase purchase_of(const View& view, std::int64_t job, const std::string& denom);

// With no more runtime than the chain allows, whatever its provider promises.
Offer usable_offer(const View& view, std::int64_t number);

class Customer {
 public:
  Customer(const Network& network, const Key& key, const Fees& fees, const Clock& clock);

  // Returns the job's number. The job waits for `fund`.
  Result<std::int64_t> post(Job job);

  // Locks the job's max_price for its provider, for the job's walltime plus `patience`. It goes on
  // where an earlier call was cut off.
  Result<void> fund(std::int64_t job, Seconds patience);

  // A site that has taken the job settles its use, and then gives the rest of the escrow back. With
  // `withdraw`, or if no site has taken it, the escrow comes back now.
  Result<void> cancel(std::int64_t job, bool withdraw);

  Result<Purchase> own_job(std::int64_t job);

 private:
  // A transaction's messages, which may depend on the chain's state.
  using Plan = std::function<std::vector<Message>(const View&)>;

  // These return the result's data.
  Result<std::string> transact(const Message& message);
  Result<std::string> transact(const Plan& plan);
  Result<TxState> attempt(const Plan& plan, std::vector<Message>& sent);
  bool is_outdated(const Plan& plan, const std::vector<Message>& sent);

  const Clock& clock_;
  Nodes nodes_;
  Sender sender_;
  std::string address_;
  std::string denom_;
};

}  // namespace spillway::chain
