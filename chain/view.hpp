// The chain as one node has it at one height.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "adapters/http/client.hpp"
#include "chain/replies.hpp"
#include "chain/stored.hpp"
#include "chain/wire.hpp"

namespace spillway::chain {

// Whatever goes wrong with a node ends the whole visit to it, so it is thrown. `Nodes` catches it.
struct NodeFault : std::exception {
  explicit NodeFault(Error why) : error(std::move(why)) {}
  Error error;
};

template <class T>
T sound(Result<T>&& result) {
  if (!result) throw NodeFault{std::move(result.error())};
  return *std::move(result);
}

// Anyone can make an entry too large to read, and that must not hide those after it.
bool unless_too_large(const auto& read) try {
  read();
  return true;
} catch (const NodeFault& fault) {
  if (fault.error.reason != Reason::too_large) throw;
  return false;
}

NodeStatus status_of(http::Client& node);

// A job's head, and all of it unless that cannot be read.
struct Posting {
  JobHead head;
  Result<Job> job;
  std::size_t bytes = 0;
};
Result<Posting> parse_job(std::string_view value);

class View {
 public:
  View(http::Client& node, const NodeStatus& status);

  [[nodiscard]] std::int64_t height() const { return height_; }
  [[nodiscard]] Timestamp time() const { return time_; }

  [[nodiscard]] ModuleVersions versions() const;
  // The chain times out any job that runs longer, though it accepts one that asks to.
  [[nodiscard]] Seconds runtime_max() const;

  [[nodiscard]] std::int64_t next(Series series) const;
  [[nodiscard]] std::int64_t next_escrow() const;

  // A number must be below `next`.
  [[nodiscard]] Cluster cluster(std::int64_t number) const;
  [[nodiscard]] Offer offer(std::int64_t number) const;
  [[nodiscard]] Posting job(std::int64_t number) const;

  [[nodiscard]] std::optional<Escrow> escrow(const std::string& job_id) const;
  // All that has been settled from it.
  [[nodiscard]] std::int64_t paid(const Escrow& escrow, const std::string& denom) const;
  [[nodiscard]] std::int64_t rewards_made() const;  // To anyone, ever.
  [[nodiscard]] std::size_t rewards_unclaimed(const Key& key) const;
  // Unset for one that was never sent a coin.
  [[nodiscard]] std::optional<Account> account(const std::string& address) const;
  // A larger one counts as `limits::chain::coins`.
  [[nodiscard]] std::int64_t balance(const std::string& address, const std::string& denom) const;

  // These are of the node's present, not of this height.
  [[nodiscard]] std::int64_t latest_height() const;
  [[nodiscard]] Answer simulate(const std::string& transaction) const;
  [[nodiscard]] Answer broadcast(const std::string& transaction) const;
  [[nodiscard]] std::optional<Answer> find(const std::string& transaction) const;

 private:
  [[nodiscard]] Answer query(std::string_view path, std::string_view data,
                             std::int64_t height) const;
  [[nodiscard]] Answer stored(std::string_view module, std::string_view key) const;
  [[nodiscard]] std::string entry(Series series, std::int64_t number) const;

  http::Client& node_;
  Timestamp time_;
  std::int64_t height_ = 0;
  std::int64_t next_job_ = 0;
};

}  // namespace spillway::chain
