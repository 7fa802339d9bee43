#include "chain/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "chain/input_limits.hpp"
#include "chain/lenient.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

constexpr auto id_prefixes = words("HPC-", "OFF-", "JOB-");
constexpr char first_entry_key = 0x01;
constexpr char first_counter_key = 0x20;
constexpr std::size_t fraction_digits = 9;

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string key_from(char first, Series series) {
  return {static_cast<char>(first + std::to_underlying(series))};
}

}  // namespace

void describe(Json& json, Instant& instant) {
  std::string text = to_rfc3339(instant.second);
  if (instant.nanoseconds > 0) {
    const std::string fraction = fmt::format(".{:09}", instant.nanoseconds);
    text.insert(text.size() - 1, fraction, 0, fraction.find_last_not_of('0') + 1);
  }
  json.scalar(text);
  if (!json.reading()) return;
  if (const std::size_t dot = text.find('.'); dot != std::string::npos && text.ends_with('Z')) {
    std::string fraction = text.substr(dot + 1, text.size() - dot - 2);
    if (!is_digits(fraction) || fraction.size() > fraction_digits)
      json.refuse("has a bad fraction of a second");
    text.erase(dot, fraction.size() + 1);
    fraction.resize(fraction_digits, '0');
    instant.nanoseconds = *parse_integer(fraction);
  }
  const auto second = parse_rfc3339(text);
  if (!second) json.refuse("is not a time in UTC");
  instant.second = *second;
}

void describe(Json& json, Coin& coin) {
  lenient(json, "denom", coin.denom);
  lenient(json, "amount", coin.amount);
}

void describe(Json& json, Workload& workload) {
  lenient(json, "container_image", workload.container_image);
  lenient(json, "command", workload.command);
  lenient(json, "arguments", workload.arguments);
  lenient(json, "environment", workload.environment);
  lenient(json, "working_directory", workload.working_directory);
  lenient(json, "preconfigured_workload_id", workload.preconfigured_workload_id);
  lenient(json, "is_preconfigured", workload.is_preconfigured);
}

void describe(Json& json, JobResources& resources) {
  lenient(json, "nodes", resources.nodes);
  lenient(json, "cpu_cores_per_node", resources.cpu_cores_per_node);
  lenient(json, "memory_gb_per_node", resources.memory_gb_per_node);
  lenient(json, "gpus_per_node", resources.gpus_per_node);
  lenient(json, "storage_gb", resources.storage_gb);
  lenient(json, "gpu_type", resources.gpu_type);
}

void describe(Json& json, DataReference& reference) {
  lenient(json, "reference_id", reference.reference_id);
  lenient(json, "type", reference.type);
  lenient(json, "uri", reference.uri);
  lenient(json, "encrypted", reference.encrypted);
  lenient(json, "checksum", reference.checksum);
  lenient(json, "size_bytes", reference.size_bytes);
}

void describe(Json& json, JobHead& head) {
  json.field("job_id", head.job_id);
  json.field("offering_id", head.offering_id);
  json.field("cluster_id", head.cluster_id);
  json.field("provider_address", head.provider_address);
  json.field("customer_address", head.customer_address);
  json.field("state", head.state);
  lenient(json, "status_message", head.status_message);
  lenient(json, "exit_code", head.exit_code);
  json.field("created_at", head.created_at);
  json.field("queued_at", head.queued_at);
  json.field("started_at", head.started_at);
  json.field("completed_at", head.completed_at);
}

void describe(Json& json, Job& job) {
  describe(json, static_cast<JobHead&>(job));
  lenient(json, "slurm_job_id", job.slurm_job_id);
  lenient(json, "queue_name", job.queue_name);
  lenient(json, "workload_spec", job.workload_spec);
  lenient(json, "resources", job.resources);
  lenient(json, "data_references", job.data_references);
  lenient(json, "encrypted_inputs_pointer", job.encrypted_inputs_pointer);
  lenient(json, "encrypted_outputs_pointer", job.encrypted_outputs_pointer);
  lenient(json, "max_runtime_seconds", job.max_runtime_seconds);
  lenient(json, "agreed_price", job.agreed_price);
  lenient(json, "escrow_id", job.escrow_id);
  lenient(json, "scheduling_decision_id", job.scheduling_decision_id);
  lenient(json, "block_height", job.block_height);
}

void describe(Json& json, ClusterPartition& partition) {
  lenient(json, "name", partition.name);
  lenient(json, "nodes", partition.nodes);
  lenient(json, "max_runtime", partition.max_runtime);
  lenient(json, "default_runtime", partition.default_runtime);
  lenient(json, "max_nodes", partition.max_nodes);
  lenient(json, "features", partition.features);
  lenient(json, "priority", partition.priority);
  lenient(json, "state", partition.state);
}

void describe(Json& json, ClusterMetadata& metadata) {
  lenient(json, "total_cpu_cores", metadata.total_cpu_cores);
  lenient(json, "total_memory_gb", metadata.total_memory_gb);
  lenient(json, "total_gpus", metadata.total_gpus);
  lenient(json, "gpu_types", metadata.gpu_types);
  lenient(json, "interconnect_type", metadata.interconnect_type);
  lenient(json, "storage_type", metadata.storage_type);
  lenient(json, "total_storage_gb", metadata.total_storage_gb);
}

void describe(Json& json, Cluster& cluster) {
  json.field("cluster_id", cluster.cluster_id);
  json.field("provider_address", cluster.provider_address);
  lenient(json, "name", cluster.name);
  lenient(json, "description", cluster.description);
  lenient(json, "state", cluster.state);
  lenient(json, "partitions", cluster.partitions);
  lenient(json, "total_nodes", cluster.total_nodes);
  lenient(json, "available_nodes", cluster.available_nodes);
  lenient(json, "region", cluster.region);
  lenient(json, "cluster_metadata", cluster.cluster_metadata);
  lenient(json, "slurm_version", cluster.slurm_version);
  lenient(json, "kubernetes_cluster_id", cluster.kubernetes_cluster_id);
  lenient(json, "created_at", cluster.created_at);
  lenient(json, "updated_at", cluster.updated_at);
  lenient(json, "block_height", cluster.block_height);
}

void describe(Json& json, Queue& queue) {
  lenient(json, "partition_name", queue.partition_name);
  lenient(json, "display_name", queue.display_name);
  lenient(json, "max_nodes", queue.max_nodes);
  lenient(json, "max_runtime", queue.max_runtime);
  lenient(json, "features", queue.features);
  lenient(json, "price_multiplier", queue.price_multiplier);
}

void describe(Json& json, Pricing& pricing) {
  lenient(json, "base_node_hour_price", pricing.base_node_hour_price);
  lenient(json, "cpu_core_hour_price", pricing.cpu_core_hour_price);
  lenient(json, "gpu_hour_price", pricing.gpu_hour_price);
  lenient(json, "memory_gb_hour_price", pricing.memory_gb_hour_price);
  lenient(json, "storage_gb_price", pricing.storage_gb_price);
  lenient(json, "network_gb_price", pricing.network_gb_price);
  lenient(json, "currency", pricing.currency);
  lenient(json, "minimum_charge", pricing.minimum_charge);
}

void describe(Json& json, Preset& preset) {
  lenient(json, "workload_id", preset.workload_id);
  lenient(json, "name", preset.name);
  lenient(json, "description", preset.description);
  lenient(json, "container_image", preset.container_image);
  lenient(json, "default_command", preset.default_command);
  lenient(json, "required_resources", preset.required_resources);
  lenient(json, "category", preset.category);
  lenient(json, "version", preset.version);
}

void describe(Json& json, Offer& offer) {
  json.field("offering_id", offer.offering_id);
  json.field("cluster_id", offer.cluster_id);
  json.field("provider_address", offer.provider_address);
  lenient(json, "name", offer.name);
  lenient(json, "description", offer.description);
  lenient(json, "queue_options", offer.queue_options);
  lenient(json, "pricing", offer.pricing);
  lenient(json, "required_identity_threshold", offer.required_identity_threshold);
  lenient(json, "max_runtime_seconds", offer.max_runtime_seconds);
  lenient(json, "preconfigured_workloads", offer.preconfigured_workloads);
  lenient(json, "supports_custom_workloads", offer.supports_custom_workloads);
  lenient(json, "active", offer.active);
  lenient(json, "created_at", offer.created_at);
  lenient(json, "updated_at", offer.updated_at);
  lenient(json, "block_height", offer.block_height);
}

void describe(Json& json, Escrow& escrow) {
  json.field("escrow_id", escrow.escrow_id);
  json.field("order_id", escrow.order_id);
  json.field("depositor", escrow.depositor);
  lenient(json, "recipient", escrow.recipient);
  lenient(json, "amount", escrow.amount);
  lenient(json, "balance", escrow.balance);
  json.field("state", escrow.state);
  json.field("expires_at", escrow.expires_at);
}

void describe(Json& json, Payment& payment) {
  lenient(json, "total_cost", payment.total_cost);
  lenient(json, "settled", payment.settled);
}

void describe(Json& json, JobRules& rules) {
  lenient(json, "max_job_duration_seconds", rules.max_job_duration_seconds);
}

static void describe(Json& /*json*/, Rewards::Entry& /*entry*/) {}

void describe(Json& json, Rewards& rewards) {
  lenient(json, "reward_entries", rewards.reward_entries);
}

std::optional<std::int64_t> amount_of(const Coins& coins, std::string_view denom) {
  const auto found = std::ranges::find(coins, denom, &Coin::denom);
  if (found == coins.end()) return 0;
  if (std::ranges::count(coins, denom, &Coin::denom) > 1 || !is_digits(found->amount))
    return std::nullopt;
  const auto amount = parse_integer(found->amount);
  return amount <= limits::chain::coins ? amount : std::nullopt;
}

std::string id_of(Series series, std::int64_t number) {
  return fmt::format("{}{}", id_prefixes.at(static_cast<std::size_t>(series)), number);
}

std::optional<std::int64_t> number_of(Series series, std::string_view id) {
  const auto number = parse_integer(id.substr(id.find('-') + 1));
  return number > 0 && number <= limits::chain::number && id_of(series, *number) == id
             ? number
             : std::nullopt;
}

std::string key_of(Series series, std::string_view id) {
  return key_from(first_entry_key, series).append(id);
}

std::string counter_key(Series series) { return key_from(first_counter_key, series); }

Result<std::int64_t> parse_counter(std::string_view value) {
  if (value.empty()) return 1;
  std::uint64_t next = 0;
  for (const char byte : value) next = (next << 8) | static_cast<unsigned char>(byte);
  if (value.size() != sizeof next || next < 1 || std::cmp_greater(next, limits::chain::number))
    return fail(Reason::invalid, "a counter is out of range");
  return static_cast<std::int64_t>(next);
}

}  // namespace spillway::chain
