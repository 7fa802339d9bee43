#include "daemon/market/offer_publisher.hpp"

#include "adapters/log/log.hpp"
#include "daemon/market/offer.hpp"

namespace spillway {
namespace {

constexpr Seconds trouble_patience{5};  // Shorter trouble does not show in the offer.
constexpr Seconds survey_interval{15};  // How fresh the free capacity on offer is.
constexpr Seconds crowding_interval{3};

}  // namespace

void OfferPublisher::survey() {
  const bool due = slurm_.survey_owed ? slurm_.outage.may_try(clock_.ticks())
                                      : clock_.ticks() >= survey_at_ && slurm_.answers();
  if (surveying_ || !due) return;
  surveying_ = true;
  scheduler_.survey([this, owed = slurm_.survey_owed](Result<Cluster> cluster) {
    surveying_ = false;
    survey_at_ = clock_.ticks() + survey_interval;
    if (!cluster) return slurm_.stalled(cluster.error(), clock_.ticks());
    if (owed) slurm_.survey_owed = false;
    cluster_ = std::move(*cluster);
    slurm_.partitions = cluster_->partitions;
    slurm_.srun_ports = cluster_->srun_ports;
    slurm_.gives_grace = cluster_->gives_grace;
    publish();
  });
}

void OfferPublisher::notice_trouble(const Outage& journal, const WorkspaceView& workspace,
                                    bool is_slurm_overdue) {
  std::string trouble;
  if (journal.active()) trouble = "it cannot write its journal";
  if (slurm_.outage.active() || is_slurm_overdue) trouble = "its Slurm does not answer";
  if (trouble.empty()) working_at_ = clock_.ticks();
  if (clock_.ticks() - working_at_ < trouble_patience) trouble.clear();
  if (trouble.empty()) trouble = workspace.trouble;  // That has had its patience.
  if (std::exchange(trouble_, trouble) != trouble) publish();
}

void OfferPublisher::notice_crowding() {
  if (clock_.ticks() < crowding_at_) return;
  crowding_at_ = clock_.ticks() + crowding_interval;
  std::map<std::string, Crowding> now;
  for (const auto& [name, partition] : live_config_.site().config.partitions)
    now[name] = admission_.crowding_of(name);
  if (std::exchange(crowding_, now) != now) publish();
}

Offering OfferPublisher::completed(Offering offering) const {
  add_access(offering, live_config_, closures_);
  for (Partition& partition : offering.partitions) {
    const CapacityDay recent =
        partition.preemptible ? capacity_.recent(partition.name) : CapacityDay{};
    if (crowding_.contains(partition.name)) partition.crowding = crowding_.at(partition.name);
    partition.recent_runs = recent.runs;
    partition.preempted_runs = recent.preempted_runs;
  }
  offering.version = SPILLWAY_VERSION;
  offering.features = own_features();
  offering.interactive = live_config_.site().config.site.interactive;
  if (const auto& runtime = live_config_.site().config.containers;
      runtime && !runtime->exec.empty())
    std::erase(offering.features,
               name_of(Feature::pull_secrets));  // Another runtime pulls by itself.
  offering.trouble = trouble_;
  return offering;
}

void OfferPublisher::publish() {
  const Config& config = live_config_.site().config;
  if (cluster_) {
    std::vector<std::string> problems;
    const Offering offering = completed(make_offering(config, *cluster_, problems));
    if (problems != problems_) {
      for (const std::string& problem : problems) log::warn("{}", problem);
    }
    problems_ = std::move(problems);
    for (MarketLink& link : markets_.all()) link.offer(offering);
    return;
  }
  // Slurm has not answered since the start, and the market still shows the last offer as working.
  for (MarketLink& link : markets_.all()) {
    if (trouble_.empty() || !link.last_terms()) continue;
    Offering last = *link.last_terms();
    std::erase_if(last.partitions,
                  [&](const Partition& each) { return !config.partitions.contains(each.name); });
    last.limits = config.limits.overall;
    last.maintenance = config.maintenance;
    link.offer(completed(std::move(last)));
  }
}

}  // namespace spillway
