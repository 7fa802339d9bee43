// What the chain's stores hold, as JSON. Members are named as their fields.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json.hpp"

namespace spillway::chain {

// In the order of the wire's numbers, which start at 1.
enum class State { pending, queued, running, completed, failed, cancelled, timeout };
constexpr auto names_of(State) {
  return words("pending", "queued", "running", "completed", "failed", "cancelled", "timeout");
}
constexpr bool is_final(State state) {
  return !is_one_of(state, State::pending, State::queued, State::running);
}

struct Instant {
  Timestamp second;
  std::int64_t nanoseconds = 0;
};
void describe(Json& json, Instant& instant);

struct Coin {
  std::string denom;
  std::string amount;
};
void describe(Json& json, Coin& coin);
using Coins = std::vector<Coin>;

struct Workload {
  std::string container_image;
  std::string command;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;
  std::string working_directory;
  std::string preconfigured_workload_id;
  bool is_preconfigured = false;
};
void describe(Json& json, Workload& workload);

struct JobResources {
  std::int64_t nodes = 0;
  std::int64_t cpu_cores_per_node = 0;
  std::int64_t memory_gb_per_node = 0;
  std::int64_t gpus_per_node = 0;
  std::int64_t storage_gb = 0;
  std::string gpu_type;
};
void describe(Json& json, JobResources& resources);

struct DataReference {
  std::string reference_id;
  std::string type;
  std::string uri;
  bool encrypted = false;
  std::string checksum;
  std::int64_t size_bytes = 0;
};
void describe(Json& json, DataReference& reference);

// The part of a job that its customer cannot make large or odd.
struct JobHead {
  std::string job_id;
  std::string offering_id;
  std::string cluster_id;
  std::string provider_address;
  std::string customer_address;
  State state = State::pending;
  std::string status_message;
  std::int64_t exit_code = 0;
  Instant created_at;
  std::optional<Instant> queued_at;
  std::optional<Instant> started_at;
  std::optional<Instant> completed_at;
};
void describe(Json& json, JobHead& head);

struct Job : JobHead {
  std::string slurm_job_id;
  std::string queue_name;
  Workload workload_spec;
  JobResources resources;
  std::vector<DataReference> data_references;
  std::string encrypted_inputs_pointer;
  std::string encrypted_outputs_pointer;
  std::int64_t max_runtime_seconds = 0;
  Coins agreed_price;
  std::string escrow_id;
  std::string scheduling_decision_id;
  std::int64_t block_height = 0;
};
void describe(Json& json, Job& job);

struct ClusterPartition {
  std::string name;
  std::int64_t nodes = 0;
  std::int64_t max_runtime = 0;
  std::int64_t default_runtime = 0;
  std::int64_t max_nodes = 0;
  std::vector<std::string> features;
  std::int64_t priority = 0;
  std::string state;
  bool operator==(const ClusterPartition&) const = default;
};
void describe(Json& json, ClusterPartition& partition);

struct ClusterMetadata {
  std::int64_t total_cpu_cores = 0;
  std::int64_t total_memory_gb = 0;
  std::int64_t total_gpus = 0;
  std::vector<std::string> gpu_types;
  std::string interconnect_type;
  std::string storage_type;
  std::int64_t total_storage_gb = 0;
};
void describe(Json& json, ClusterMetadata& metadata);

struct Cluster {
  std::string cluster_id;
  std::string provider_address;
  std::string name;
  std::string description;
  std::string state;
  std::vector<ClusterPartition> partitions;
  std::int64_t total_nodes = 0;
  std::int64_t available_nodes = 0;
  std::string region;
  ClusterMetadata cluster_metadata;
  std::string slurm_version;
  std::string kubernetes_cluster_id;
  Instant created_at;
  Instant updated_at;
  std::int64_t block_height = 0;
};
void describe(Json& json, Cluster& cluster);

struct Queue {
  std::string partition_name;
  std::string display_name;
  std::int64_t max_nodes = 0;
  std::int64_t max_runtime = 0;
  std::vector<std::string> features;
  std::string price_multiplier;
  bool operator==(const Queue&) const = default;
};
void describe(Json& json, Queue& queue);

struct Pricing {
  std::string base_node_hour_price;
  std::string cpu_core_hour_price;
  std::string gpu_hour_price;
  std::string memory_gb_hour_price;
  std::string storage_gb_price;
  std::string network_gb_price;
  std::string currency;
  std::string minimum_charge;
  bool operator==(const Pricing&) const = default;
};
void describe(Json& json, Pricing& pricing);

struct Preset {
  std::string workload_id;
  std::string name;
  std::string description;
  std::string container_image;
  std::string default_command;
  JobResources required_resources;
  std::string category;
  std::string version;
};
void describe(Json& json, Preset& preset);

// x/hpc calls it an offering. Ours is one partition of the site's `Offering`.
struct Offer {
  std::string offering_id;
  std::string cluster_id;
  std::string provider_address;
  std::string name;
  std::string description;
  std::vector<Queue> queue_options;
  Pricing pricing;
  std::int64_t required_identity_threshold = 0;
  std::int64_t max_runtime_seconds = 0;
  std::vector<Preset> preconfigured_workloads;
  bool supports_custom_workloads = false;
  bool active = false;
  Instant created_at;
  Instant updated_at;
  std::int64_t block_height = 0;
};
void describe(Json& json, Offer& offer);

struct Escrow {
  std::string escrow_id;
  std::string order_id;
  std::string depositor;
  std::string recipient;
  Coins amount;
  Coins balance;
  std::string state;
  Instant expires_at;
};
void describe(Json& json, Escrow& escrow);

// x/settlement calls it a usage record.
struct Payment {
  Coins total_cost;
  bool settled = false;
};
void describe(Json& json, Payment& payment);

// Of x/hpc's parameters.
struct JobRules {
  std::int64_t max_job_duration_seconds = 604'800;
};
void describe(Json& json, JobRules& rules);

// What an account has yet to claim. Only the count matters.
struct Rewards {
  struct Entry {};
  std::vector<Entry> reward_entries;
};
void describe(Json& json, Rewards& rewards);

// 0 if the denom is not there. Unset unless it is there once, from 0 to `limits::chain::coins`.
std::optional<std::int64_t> amount_of(const Coins& coins, std::string_view denom);

// x/hpc numbers each of these from 1, without gaps.
enum class Series { cluster, offer, job };

std::string id_of(Series series, std::int64_t number);  // "JOB-7"
std::optional<std::int64_t> number_of(Series series, std::string_view id);

// Keys of x/hpc's store: of an entry, and of the next number to be given out.
std::string key_of(Series series, std::string_view id);
std::string counter_key(Series series);
Result<std::int64_t> parse_counter(std::string_view value);

}  // namespace spillway::chain
