// Surveys Slurm, and keeps each market's offer in step with it, the settings and the site's health.
#pragma once

#include "daemon/admission/admission.hpp"
#include "daemon/market/market_links.hpp"
#include "daemon/state/capacity_log.hpp"

namespace spillway {

class OfferPublisher {
 public:
  OfferPublisher(const Clock& clock, Scheduler& scheduler, const LiveConfig& live_config,
                 SlurmView& slurm, const Closures& closures, MarketLinks& markets,
                 const CapacityLog& capacity, Admission& admission)
      : clock_(clock),
        scheduler_(scheduler),
        live_config_(live_config),
        slurm_(slurm),
        closures_(closures),
        markets_(markets),
        capacity_(capacity),
        admission_(admission),
        working_at_(clock.ticks()) {}

  void survey();  // If one is due.
  void notice_trouble(const Outage& journal, const WorkspaceView& workspace, bool is_slurm_overdue);
  void notice_crowding();
  void publish();

  // Why a partition of the config is not on offer.
  [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

 private:
  [[nodiscard]] Offering completed(Offering offering) const;

  const Clock& clock_;
  Scheduler& scheduler_;
  const LiveConfig& live_config_;
  SlurmView& slurm_;
  const Closures& closures_;
  MarketLinks& markets_;
  const CapacityLog& capacity_;
  Admission& admission_;
  std::map<std::string, Crowding> crowding_;  // By partition.
  Ticks crowding_at_{};
  bool surveying_ = false;
  Ticks survey_at_{};
  std::optional<Cluster> cluster_;
  std::vector<std::string> problems_;
  std::string trouble_;  // As the offer has it.
  Ticks working_at_;
};

}  // namespace spillway
