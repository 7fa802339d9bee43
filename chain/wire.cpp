#include "chain/wire.hpp"

#include <cosmos.pb.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <hpc.pb.h>
#include <settlement.pb.h>

#include <algorithm>
#include <utility>

#include "chain/bytes.hpp"
#include "chain/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

namespace protobuf = google::protobuf;
namespace hpc = virtengine::hpc::v1;
namespace settlement = virtengine::settlement::v1;

constexpr const char* one_coin = "1000000000000000000";  // As a DecCoin has it.

std::string encoded(const protobuf::Message& message) {
  std::string bytes;
  {
    protobuf::io::StringOutputStream sink{&bytes};
    protobuf::io::CodedOutputStream stream{&sink};
    stream.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&stream);
  }
  return bytes;
}

bool decode(const std::string& bytes, protobuf::Message& message) {
  const protobuf::LogSilencer quiet;
  return message.ParseFromString(bytes);
}

std::unexpected<Error> malformed(const std::string& what) {
  return fail(Reason::invalid, "it sent a malformed " + what);
}

// Each of the wire's 32-bit fields holds all that our limits allow.
static_assert(std::in_range<std::int32_t>(std::max(
    {limits::nodes * std::int64_t{limits::partitions}, limits::per_node, limits::memory_mib})));
std::int32_t narrow(std::int64_t number) { return static_cast<std::int32_t>(number); }

std::uint64_t natural(std::int64_t number) { return static_cast<std::uint64_t>(number); }

void add_coins(protobuf::RepeatedPtrField<cosmos::Coin>& into, const Coins& coins) {
  for (const Coin& coin : coins) {
    cosmos::Coin& added = *into.Add();
    added.set_denom(coin.denom);
    added.set_amount(coin.amount);
  }
}

template <class Out>
Out from_cluster(const Cluster& cluster) {
  Out out;
  out.set_provider_address(cluster.provider_address);
  out.set_name(cluster.name);
  out.set_description(cluster.description);
  out.set_total_nodes(narrow(cluster.total_nodes));
  for (const ClusterPartition& partition : cluster.partitions) {
    hpc::Partition& added = *out.add_partitions();
    added.set_name(partition.name);
    added.set_nodes(narrow(partition.nodes));
    added.set_max_runtime(partition.max_runtime);
    added.set_default_runtime(partition.default_runtime);
    added.set_max_nodes(narrow(partition.max_nodes));
    added.mutable_features()->Assign(partition.features.begin(), partition.features.end());
    added.set_state(partition.state);
  }
  for (const std::string& type : cluster.cluster_metadata.gpu_types)
    out.mutable_cluster_metadata()->add_gpu_types(type);
  return out;
}

template <class Out>
Out from_offer(const Offer& offer) {
  Out out;
  out.set_provider_address(offer.provider_address);
  out.set_name(offer.name);
  out.set_description(offer.description);
  out.set_max_runtime_seconds(offer.max_runtime_seconds);
  out.set_supports_custom_workloads(offer.supports_custom_workloads);
  for (const Queue& queue : offer.queue_options) {
    hpc::QueueOption& added = *out.add_queue_options();
    added.set_partition_name(queue.partition_name);
    added.set_display_name(queue.display_name);
    added.set_max_nodes(narrow(queue.max_nodes));
    added.set_max_runtime(queue.max_runtime);
    added.mutable_features()->Assign(queue.features.begin(), queue.features.end());
    added.set_price_multiplier(queue.price_multiplier);
  }
  hpc::HPCPricing& pricing = *out.mutable_pricing();
  pricing.set_cpu_core_hour_price(offer.pricing.cpu_core_hour_price);
  pricing.set_gpu_hour_price(offer.pricing.gpu_hour_price);
  pricing.set_memory_gb_hour_price(offer.pricing.memory_gb_hour_price);
  pricing.set_currency(offer.pricing.currency);
  return out;
}

cosmos::Any any_of(const Message& message) {
  cosmos::Any any;
  any.set_type_url(message.type_url);
  any.set_value(message.value);
  return any;
}

cosmos::Any any_of(const Key& key) {
  cosmos::PubKey public_key;
  public_key.set_key(key.public_key());
  return any_of({"/cosmos.crypto.secp256k1.PubKey", encoded(public_key)});
}

}  // namespace

Message pack(const protobuf::Message& message) {
  return {"/" + message.GetTypeName(), encoded(message)};
}

Message register_cluster(const Cluster& cluster) {
  auto out = from_cluster<hpc::MsgRegisterCluster>(cluster);
  out.set_region(cluster.region);
  return pack(out);
}

Message update_cluster(const Cluster& cluster) {
  auto out = from_cluster<hpc::MsgUpdateCluster>(cluster);
  out.set_cluster_id(cluster.cluster_id);
  out.set_state(cluster.state == "active" ? hpc::CLUSTER_STATE_ACTIVE
                                          : hpc::CLUSTER_STATE_DRAINING);
  return pack(out);
}

Message create_offer(const Offer& offer) {
  auto out = from_offer<hpc::MsgCreateOffering>(offer);
  out.set_cluster_id(offer.cluster_id);
  return pack(out);
}

Message update_offer(const Offer& offer) {
  auto out = from_offer<hpc::MsgUpdateOffering>(offer);
  out.set_offering_id(offer.offering_id);
  out.set_active(offer.active);
  return pack(out);
}

Message submit_job(const Job& job) {
  hpc::MsgSubmitJob out;
  out.set_customer_address(job.customer_address);
  out.set_offering_id(job.offering_id);
  out.set_queue_name(job.queue_name);
  out.set_max_runtime_seconds(job.max_runtime_seconds);
  add_coins(*out.mutable_max_price(), job.agreed_price);
  const Workload& workload = job.workload_spec;
  hpc::JobWorkloadSpec& spec = *out.mutable_workload_spec();
  spec.set_container_image(workload.container_image);
  spec.set_command(workload.command);
  spec.mutable_arguments()->Assign(workload.arguments.begin(), workload.arguments.end());
  spec.set_working_directory(workload.working_directory);
  hpc::JobResources& resources = *out.mutable_resources();
  resources.set_nodes(narrow(job.resources.nodes));
  resources.set_cpu_cores_per_node(narrow(job.resources.cpu_cores_per_node));
  resources.set_memory_gb_per_node(narrow(job.resources.memory_gb_per_node));
  resources.set_gpus_per_node(narrow(job.resources.gpus_per_node));
  resources.set_gpu_type(job.resources.gpu_type);
  return pack(out);
}

Message cancel_job(const JobHead& job) {
  hpc::MsgCancelJob out;
  out.set_requester_address(job.customer_address);
  out.set_job_id(job.job_id);
  return pack(out);
}

Message create_escrow(const Escrow& escrow, Seconds lifetime) {
  settlement::MsgCreateEscrow out;
  out.set_sender(escrow.depositor);
  out.set_order_id(escrow.order_id);
  add_coins(*out.mutable_amount(), escrow.amount);
  out.set_expires_in(natural(lifetime.count()));
  return pack(out);
}

Message activate_escrow(const Escrow& escrow) {
  settlement::MsgActivateEscrow out;
  out.set_sender(escrow.depositor);
  out.set_escrow_id(escrow.escrow_id);
  out.set_lease_id(escrow.order_id);
  out.set_recipient(escrow.recipient);
  return pack(out);
}

Message release_escrow(const Escrow& escrow) {
  settlement::MsgReleaseEscrow out;
  out.set_sender(escrow.depositor);
  out.set_escrow_id(escrow.escrow_id);
  return pack(out);
}

Message refund_escrow(const std::string& sender, const Escrow& escrow, const std::string& reason) {
  settlement::MsgRefundEscrow out;
  out.set_sender(sender);
  out.set_escrow_id(escrow.escrow_id);
  out.set_reason(reason);
  return pack(out);
}

Message report_progress(const JobHead& job, const Progress& progress) {
  hpc::MsgReportJobStatus out;
  out.set_provider_address(job.provider_address);
  out.set_job_id(job.job_id);
  out.set_slurm_job_id(progress.slurm_job_id);
  out.set_state(
      static_cast<hpc::JobState>(hpc::JOB_STATE_PENDING + std::to_underlying(progress.state)));
  out.set_status_message(progress.message);
  out.set_exit_code(narrow(progress.exit_code));
  if (progress.signature.empty()) return pack(out);
  hpc::HPCUsageMetrics& metrics = *out.mutable_usage_metrics();
  metrics.set_wall_clock_seconds(progress.seconds);
  metrics.set_cpu_core_seconds(progress.cpu_seconds);
  metrics.set_memory_gb_seconds(progress.memory_gib_seconds);
  metrics.set_gpu_seconds(progress.gpu_seconds);
  out.set_signature(progress.signature);
  out.set_signed_timestamp(to_unix(progress.signed_at));
  return pack(out);
}

// The units are coins, at one coin each, so the chain rounds nothing.
Message record_usage(const Escrow& escrow, const Charge& charge) {
  settlement::MsgRecordUsage out;
  out.set_sender(escrow.recipient);
  out.set_order_id(escrow.order_id);
  out.set_lease_id(escrow.order_id);
  out.set_usage_units(natural(charge.coins));
  out.set_usage_type("fixed");
  out.set_period_start(to_unix(charge.start));
  out.set_period_end(to_unix(std::max(charge.end, charge.start + Seconds{1})));
  out.mutable_unit_price()->set_denom(charge.denom);
  out.mutable_unit_price()->set_amount(one_coin);
  out.set_signature(charge.signature);
  return pack(out);
}

Message settle_order(const Escrow& escrow) {
  settlement::MsgSettleOrder out;
  out.set_sender(escrow.recipient);
  out.set_order_id(escrow.order_id);
  return pack(out);
}

Message claim_rewards(const std::string& address) {
  settlement::MsgClaimRewards out;
  out.set_sender(address);
  return pack(out);
}

SignedTransaction sign(const Transaction& transaction, const Key& key) {
  cosmos::TxBody body;
  for (const Message& message : transaction.messages) *body.add_messages() = any_of(message);
  body.set_memo(transaction.memo);
  body.set_timeout_height(natural(transaction.timeout_height));

  cosmos::AuthInfo auth_info;
  cosmos::SignerInfo& signer = *auth_info.add_signer_infos();
  *signer.mutable_public_key() = any_of(key);
  signer.mutable_mode_info()->mutable_single()->set_mode(cosmos::SIGN_MODE_DIRECT);
  signer.set_sequence(transaction.account.sequence);
  add_coins(*auth_info.mutable_fee()->mutable_amount(), transaction.fee);
  auth_info.mutable_fee()->set_gas_limit(natural(transaction.gas_limit));

  SignedTransaction parts{encoded(body), encoded(auth_info)};
  cosmos::SignDoc document;
  document.set_body_bytes(parts.body);
  document.set_auth_info_bytes(parts.auth_info);
  document.set_chain_id(transaction.chain_id);
  document.set_account_number(transaction.account.number);
  parts.sign_doc = encoded(document);
  parts.signature = key.sign(parts.sign_doc);

  cosmos::TxRaw whole;
  whole.set_body_bytes(parts.body);
  whole.set_auth_info_bytes(parts.auth_info);
  whole.add_signatures(parts.signature);
  parts.bytes = encoded(whole);
  return parts;
}

std::string public_key_any(const Key& key) { return encoded(any_of(key)); }

std::string hash_of(std::string_view transaction) {
  std::string hash = to_hex(sha256(transaction));
  for (char& digit : hash) digit = static_cast<char>(std::toupper(digit));
  return hash;
}

std::string account_query(const std::string& address) {
  cosmos::QueryAccountRequest request;
  request.set_address(address);
  return encoded(request);
}

std::string balance_query(const std::string& address, const std::string& denom) {
  cosmos::QueryBalanceRequest request;
  request.set_address(address);
  request.set_denom(denom);
  return encoded(request);
}

Result<Account> parse_account(const std::string& value) {
  cosmos::QueryAccountResponse response;
  cosmos::BaseAccount account;
  if (!decode(value, response)) return malformed("account");
  if (const std::string& type = response.account().type_url();
      type != "/cosmos.auth.v1beta1.BaseAccount")
    return fail(Reason::invalid, "it says that the account is a " + in_quotes(type),
                "use a plain account, not a vesting one");
  if (!decode(response.account().value(), account)) return malformed("account");
  return Account{account.address(), account.has_pub_key(), account.account_number(),
                 account.sequence()};
}

Result<Coin> parse_balance(const std::string& value) {
  cosmos::QueryBalanceResponse response;
  if (!decode(value, response)) return malformed("balance");
  return Coin{response.balance().denom(), response.balance().amount()};
}

Result<ModuleVersions> parse_versions(const std::string& value) {
  cosmos::QueryModuleVersionsResponse response;
  if (value.size() > limits::chain::job_bytes || !decode(value, response))
    return malformed("list of modules");
  ModuleVersions versions;
  for (const cosmos::ModuleVersion& module : response.module_versions()) {
    if (module.name() == "hpc") versions.hpc = module.version();
    if (module.name() == "settlement") versions.settlement = module.version();
  }
  return versions;
}

Result<std::vector<Message>> parse_responses(const std::string& data) {
  cosmos::TxMsgData decoded;
  if (data.size() > limits::chain::job_bytes || !decode(data, decoded)) return malformed("result");
  std::vector<Message> responses;
  responses.reserve(natural(decoded.msg_responses_size()));
  for (const cosmos::Any& any : decoded.msg_responses())
    responses.push_back({any.type_url(), any.value()});
  return responses;
}

Result<std::string> parse_new_id(const std::string& data) {
  const auto responses = parse_responses(data);
  if (!responses || responses->empty()) return malformed("result");
  hpc::MsgSubmitJobResponse job;
  if (responses->front().type_url != pack(job).type_url || !decode(responses->front().value, job))
    return malformed("result");
  const std::string& id = job.job_id();
  if (id.empty() || id.size() > limits::chain::id_bytes || printable(id) != id)
    return malformed("id");
  return id;
}

}  // namespace spillway::chain
