#include "chain/view.hpp"

#include <fmt/format.h>

#include <set>

#include "chain/address.hpp"
#include "chain/bytes.hpp"
#include "chain/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

constexpr std::string_view job_rules_key = "\x10";  // In x/hpc's store.

// Keys of x/settlement's store.
constexpr char escrow_key = 0x01;
constexpr char escrow_of_order_key = 0x02;
constexpr char payment_key = 0x0a;
constexpr char payments_of_order_key = 0x0b;
constexpr std::string_view next_escrow_key = "\x0d";
constexpr std::string_view next_reward_key = "\x0f";
constexpr char rewards_key = 0x11;

[[noreturn]] void fault(std::string cause) {
  throw NodeFault{{Reason::unavailable, std::move(cause)}};
}

// The parameters hold only our own constants, numbers, hex and base64.
template <class T>
T call(http::Client& node, std::string_view method, const std::string& parameters,
       Result<T> (*parse)(std::string_view)) {
  const std::string body = fmt::format(
      R"({{"jsonrpc":"2.0","id":1,"method":"{}","params":{{{}}}}})", method, parameters);
  const http::Response response = sound(node.send({.method = "POST", .target = "/", .body = body}));
  auto parsed = parse(response.body);
  if (!parsed && parsed.error().reason == Reason::invalid && response.status != 200)
    fault(fmt::format("it answers with HTTP status {}", response.status));
  return sound(std::move(parsed));
}

void expect(std::string_view found, std::string_view wanted) {
  if (found != wanted)
    fault(fmt::format("it sent {} when asked for {}", in_quotes(found), in_quotes(wanted)));
}

}  // namespace

NodeStatus status_of(http::Client& node) { return call(node, "status", "", parse_status); }

Result<Posting> parse_job(std::string_view value) {
  if (value.size() <= limits::chain::job_bytes) {
    if (auto job = from_json<Job>(value)) return Posting{*job, *job, value.size()};
  }
  const auto head = from_json<JobHead>(value);
  if (!head) return fail(head.error());
  return Posting{*head,
                 fail(Reason::invalid, "the job's record is too large or malformed",
                      fmt::format("keep it within {} bytes", limits::chain::job_bytes)),
                 value.size()};
}

// A node announces a block before its application has it, so the height is the application's.
View::View(http::Client& node, const NodeStatus& status) : node_(node), time_(status.time) {
  const Answer latest = stored("hpc", counter_key(Series::job));
  if (latest.height < std::max<std::int64_t>(1, status.height - limits::chain::lag_blocks))
    fault(fmt::format("it announces block {}, but has applied only {}", status.height,
                      latest.height));
  height_ = latest.height;
  next_job_ = sound(parse_counter(latest.value));
}

Answer View::query(std::string_view path, std::string_view data, std::int64_t height) const {
  Answer answer = call(node_, "abci_query",
                       fmt::format(R"("path":"{}","data":"{}","height":"{}","prove":false)", path,
                                   to_hex(data), height),
                       parse_query);
  if (answer.code == 0 && height != 0 && answer.height != height)
    fault(fmt::format("it answered for height {} when asked for {}", answer.height, height));
  return answer;
}

Answer View::stored(std::string_view module, std::string_view key) const {
  Answer answer = query(fmt::format("/store/{}/key", module), key, height_);
  // A height that it lacks looks like a missing key, but for the log.
  if (answer.code != 0 || (answer.value.empty() && !answer.log.empty()))
    fault("it cannot read its store: " + to_string(answer));
  return answer;
}

ModuleVersions View::versions() const {
  const Answer answer = query(versions_path, "", height_);
  if (answer.code != 0) fault("it cannot list its modules: " + to_string(answer));
  return sound(parse_versions(answer.value));
}

Seconds View::runtime_max() const {
  const std::string value = stored("hpc", job_rules_key).value;
  const JobRules rules = value.empty() ? JobRules{} : sound(from_json<JobRules>(value));
  return std::clamp(Seconds{rules.max_job_duration_seconds}, limits::chain::runtime_min,
                    limits::chain::escrow_max);
}

std::int64_t View::next_escrow() const {
  return sound(parse_counter(stored("settlement", next_escrow_key).value));
}

std::int64_t View::next(Series series) const {
  return series == Series::job ? next_job_
                               : sound(parse_counter(stored("hpc", counter_key(series)).value));
}

std::string View::entry(Series series, std::int64_t number) const {
  const std::string id = id_of(series, number);
  std::string value = stored("hpc", key_of(series, id)).value;
  if (value.empty()) fault("it lacks " + id);
  return value;
}

Cluster View::cluster(std::int64_t number) const {
  Cluster found = sound(from_json<Cluster>(entry(Series::cluster, number)));
  expect(found.cluster_id, id_of(Series::cluster, number));
  return found;
}

Offer View::offer(std::int64_t number) const {
  Offer found = sound(from_json<Offer>(entry(Series::offer, number)));
  expect(found.offering_id, id_of(Series::offer, number));
  return found;
}

Posting View::job(std::int64_t number) const {
  Posting found = sound(parse_job(entry(Series::job, number)));
  expect(found.head.job_id, id_of(Series::job, number));
  return found;
}

std::optional<Escrow> View::escrow(const std::string& job_id) const {
  const std::string id = stored("settlement", escrow_of_order_key + job_id).value;
  if (id.empty()) return std::nullopt;
  if (id.size() > limits::chain::id_bytes) fault("it sent an overlong id");
  Escrow found = sound(from_json<Escrow>(stored("settlement", escrow_key + id).value));
  expect(found.escrow_id, id);
  expect(found.order_id, job_id);
  return found;
}

std::int64_t View::paid(const Escrow& escrow, const std::string& denom) const {
  const auto amount = amount_of(escrow.amount, denom);
  const auto balance = amount_of(escrow.balance, denom);
  if (escrow.state == "active" && amount && balance)
    return std::max<std::int64_t>(0, *amount - *balance);
  // Its depositor can release all of it to the recipient.
  if (escrow.state == "released") return amount.value_or(limits::chain::coins);

  const std::string list = stored("settlement", payments_of_order_key + escrow.order_id).value;
  if (list.empty()) return 0;
  const auto ids = sound(from_json<std::vector<std::string>>(list));
  if (ids.size() > limits::chain::payments_read)
    fault("it lists too many payments for " + escrow.order_id);
  std::int64_t sum = 0;
  for (const std::string& id : std::set<std::string>{ids.begin(), ids.end()}) {
    if (id.size() > limits::chain::id_bytes) fault("it sent an overlong id");
    const Payment payment = sound(from_json<Payment>(stored("settlement", payment_key + id).value));
    if (payment.settled)
      sum = std::min(sum + amount_of(payment.total_cost, denom).value_or(0), limits::chain::coins);
  }
  return std::min(sum, amount.value_or(sum));
}

std::int64_t View::rewards_made() const {
  return sound(parse_counter(stored("settlement", next_reward_key).value)) - 1;
}

std::size_t View::rewards_unclaimed(const Key& key) const {
  const std::string value =
      stored("settlement", rewards_key + address_bytes_of(key.public_key())).value;
  return value.empty() ? 0 : sound(from_json<Rewards>(value)).reward_entries.size();
}

std::optional<Account> View::account(const std::string& address) const {
  const Answer answer = query(account_path, account_query(address), height_);
  if (answer.is_sdk(sdk::not_found)) return std::nullopt;
  if (answer.code != 0) fault("it cannot read the account: " + to_string(answer));
  Account found = sound(parse_account(answer.value));
  expect(found.address, address);
  return found;
}

std::int64_t View::balance(const std::string& address, const std::string& denom) const {
  const Answer answer = query(balance_path, balance_query(address, denom), height_);
  if (answer.code != 0) fault("it cannot read the balance: " + to_string(answer));
  return amount_of({sound(parse_balance(answer.value))}, denom).value_or(limits::chain::coins);
}

std::int64_t View::latest_height() const { return std::max(height_, status_of(node_).height); }

Answer View::simulate(const std::string& transaction) const {
  // The service cosmos.tx is there only on a node that has its REST or gRPC port open.
  return query("/app/simulate", transaction, 0);
}

Answer View::broadcast(const std::string& transaction) const {
  return call(node_, "broadcast_tx_sync", fmt::format(R"("tx":"{}")", to_base64(transaction)),
              parse_broadcast);
}

std::optional<Answer> View::find(const std::string& transaction) const {
  return call(node_, "tx",
              fmt::format(R"("hash":"{}","prove":false)", to_base64(sha256(transaction))),
              parse_tx);
}

}  // namespace spillway::chain
