#include "chain/provider/listing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <tuple>

namespace spillway::chain {
namespace {

Cluster cluster_of(const Offering& offering, const ProviderSettings& settings) {
  // An empty text would leave the old one standing.
  Cluster cluster{
      .provider_address = settings.key.address(),
      .name = settings.site,
      .description = offering.description.empty() ? "A Slurm site" : offering.description,
      .state = offering.draining ? "draining" : "active",
      .region = settings.region};
  std::set<std::string> gpu_types;
  for (const Partition& partition : offering.partitions) {
    ClusterPartition listed{.name = partition.name,
                            .max_runtime = partition.max_minutes * 60,
                            .default_runtime = partition.default_minutes * 60,
                            .max_nodes = partition.max_nodes,
                            .state = "up"};
    std::set<std::string> features;
    for (const NodeShape& shape : partition.shapes) {
      listed.nodes += shape.count;
      features.insert(shape.features.begin(), shape.features.end());
      for (const auto& [type, count] : shape.gpus) gpu_types.insert(type);
    }
    listed.features.assign(features.begin(), features.end());
    cluster.total_nodes += listed.nodes;
    cluster.partitions.push_back(std::move(listed));
  }
  cluster.cluster_metadata.gpu_types.assign(gpu_types.begin(), gpu_types.end());
  return cluster;
}

Offer offer_of(const Partition& partition, const Cluster& cluster,
               const ProviderSettings& settings) {
  const auto price = [&](Money hourly) {
    return fmt::format("{}{}", in_coins(hourly, settings.rate), settings.fees.denom);
  };
  // The chain has one price for all GPUs. That is the highest, and the features give each type's.
  Money dearest;
  std::vector<std::string> features;
  for (const auto& [type, hourly] : partition.prices.gpu_hour) {
    dearest = std::max(dearest, hourly);
    features.push_back(fmt::format("gpu:{}={}", type, price(hourly)));
  }
  std::vector<std::string> shapes;
  shapes.reserve(partition.shapes.size());
  for (const NodeShape& shape : partition.shapes) shapes.push_back(to_string(shape));
  const std::int64_t runtime = partition.max_minutes * 60;
  return {.cluster_id = cluster.cluster_id,
          .provider_address = cluster.provider_address,
          .name = fmt::format("{}/{}", settings.site, partition.name),
          .description = fmt::format("{}", fmt::join(shapes, ", ")),
          .queue_options = {{partition.name, partition.name, partition.max_nodes, runtime, features,
                             "1"}},
          .pricing = {.cpu_core_hour_price = price(partition.prices.cpu_hour),
                      .gpu_hour_price = price(dearest),
                      .memory_gb_hour_price = price(partition.prices.memory_gib_hour),
                      .currency = settings.fees.denom},
          .max_runtime_seconds = runtime,
          .supports_custom_workloads = true,
          .active = true};
}

// The chain overwrites a cluster's totals itself, and lets no message change its region.
auto essence_of(const Cluster& cluster) {
  return std::tie(cluster.description, cluster.state, cluster.partitions, cluster.total_nodes);
}

auto essence_of(const Offer& offer) {
  return std::tie(offer.name, offer.description, offer.queue_options, offer.pricing,
                  offer.max_runtime_seconds, offer.active);
}

}  // namespace

Offering capped_at(Offering offering, Seconds runtime_max) {
  for (Partition& partition : offering.partitions) {
    partition.max_minutes = std::min(partition.max_minutes, runtime_max.count() / 60);
    partition.default_minutes = std::min(partition.default_minutes, partition.max_minutes);
  }
  return offering;
}

std::string partition_of(const Offer& offer) {
  return offer.queue_options.empty() ? "" : offer.queue_options.front().partition_name;
}

std::vector<Step> steps_for(const Listing& listed, const Offering& offering,
                            const ProviderSettings& settings) {
  std::vector<Step> steps;
  const auto list = [&](const std::string& partition, Message message) {
    steps.push_back({partition.empty() ? "the cluster's listing" : "the listing of " + partition,
                     {std::move(message)}});
  };
  Cluster cluster = cluster_of(offering, settings);
  if (!listed.cluster) {
    if (!cluster.partitions.empty()) list("", register_cluster(cluster));
    return steps;
  }
  cluster.cluster_id = listed.cluster->cluster_id;
  if (!cluster.partitions.empty() && essence_of(cluster) != essence_of(*listed.cluster))
    list("", update_cluster(cluster));
  for (const Partition& partition : offering.partitions) {
    Offer offer = offer_of(partition, cluster, settings);
    const auto old = std::ranges::find(listed.offers, partition.name, partition_of);
    if (old == listed.offers.end()) {
      list(partition.name, create_offer(offer));
    } else if (essence_of(offer) != essence_of(*old)) {
      offer.offering_id = old->offering_id;
      list(partition.name, update_offer(offer));
    }
  }
  for (Offer offer : listed.offers) {
    if (std::exchange(offer.active, false) && !find_partition(offering, partition_of(offer)))
      list(partition_of(offer), update_offer(offer));
  }
  return steps;
}

}  // namespace spillway::chain
