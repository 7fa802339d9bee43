// Messages and transactions as protobuf bytes. Its headers are slow to compile, and stay in
// wire.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chain/key.hpp"
#include "chain/release.hpp"
#include "chain/stored.hpp"

namespace google::protobuf {
class Message;
}

namespace spillway::chain {

struct Message {
  std::string type_url;
  std::string value;
  bool operator==(const Message&) const = default;
};
Message pack(const google::protobuf::Message& message);

// Each is signed by the provider or the customer that its argument names.
Message register_cluster(const Cluster& cluster);
Message update_cluster(const Cluster& cluster);
Message create_offer(const Offer& offer);
Message update_offer(const Offer& offer);
Message submit_job(const Job& job);
Message cancel_job(const JobHead& job);
Message create_escrow(const Escrow& escrow, Seconds lifetime);
Message activate_escrow(const Escrow& escrow);
Message release_escrow(const Escrow& escrow);
Message refund_escrow(const std::string& sender, const Escrow& escrow, const std::string& reason);

struct Progress {
  State state = State::queued;
  std::string message;
  std::string slurm_job_id;
  std::int64_t exit_code = 0;
  std::int64_t seconds = 0;  // This and the rest are set once there is signed usage.
  std::int64_t cpu_seconds = 0;
  std::int64_t memory_gib_seconds = 0;
  std::int64_t gpu_seconds = 0;
  std::string signature;
  Timestamp signed_at;
};
Message report_progress(const JobHead& job, const Progress& progress);

struct Charge {
  std::int64_t coins = 0;
  std::string denom;
  Timestamp start;
  Timestamp end;
  std::string signature;
};
Message record_usage(const Escrow& escrow, const Charge& charge);

// Pays the usage that is recorded. It is never final, which would take the whole balance.
Message settle_order(const Escrow& escrow);

// It moves no coins, but clears a list that each payment to the account rewrites.
Message claim_rewards(const std::string& address);

struct Account {
  std::string address;
  bool has_public_key = false;
  std::uint64_t number = 0;
  std::uint64_t sequence = 0;
};

struct Transaction {
  std::vector<Message> messages;
  std::string chain_id;
  Account account;
  std::string memo;
  std::int64_t timeout_height = 0;
  Coins fee;
  std::int64_t gas_limit = 0;
};

struct SignedTransaction {
  std::string body;
  std::string auth_info;
  std::string sign_doc;
  std::string signature;
  std::string bytes;
};
SignedTransaction sign(const Transaction& transaction, const Key& key);
std::string public_key_any(const Key& key);

// In upper-case hex, as explorers show it.
std::string hash_of(std::string_view transaction);

inline constexpr const char* account_path = "/cosmos.auth.v1beta1.Query/Account";
inline constexpr const char* balance_path = "/cosmos.bank.v1beta1.Query/Balance";
inline constexpr const char* versions_path = "/cosmos.upgrade.v1beta1.Query/ModuleVersions";
std::string account_query(const std::string& address);
std::string balance_query(const std::string& address, const std::string& denom);

// These take any bytes.
Result<Account> parse_account(const std::string& value);
Result<Coin> parse_balance(const std::string& value);
Result<ModuleVersions> parse_versions(const std::string& value);
Result<std::vector<Message>> parse_responses(const std::string& data);
// Of the job that a transaction's first message made.
Result<std::string> parse_new_id(const std::string& data);

}  // namespace spillway::chain
