// Decides which waiting jobs enter Slurm's queue, and when. All of it belongs inside a transaction.
#pragma once

#include "daemon/admission/limit_use.hpp"
#include "daemon/admission/round.hpp"
#include "daemon/state/audit_log.hpp"

namespace spillway {

class Admission {
 public:
  // What admission asks of the stages after it.
  struct NextStage {
    std::function<bool(const QueueKey&)> is_clear;
    std::function<bool(const Job&)> is_expired;
    std::function<void(Job&)> send;  // It may stop the job instead.
  };

  Admission(const Clock& clock, Journal& journal, LiveConfig& live_config, SlurmView& slurm,
            JobTable& jobs, AuditLog& audit, const Closures& closures, NextStage next_stage)
      : clock_(clock),
        journal_(journal),
        live_config_(live_config),
        site_(live_config.site()),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit),
        closures_(closures),
        next_stage_(std::move(next_stage)),
        holdings_(clock, journal, live_config),
        shares_(clock, site_, holdings_),
        arrays_(clock, site_, slurm, jobs, closures, holdings_, shares_) {}

  void reload_submits() { holdings_.reload_submits(); }
  void reload_queues();

  // In each step: `begin`, `count` each touched job, `admit`, and after the step's records are
  // sealed `recount_cost` each.
  void begin();
  void count(const Job& job);
  void admit();
  void recount_cost(const Job& job, bool charged);

  // For an admitted job that is to have other terms, and for any job once it has them.
  Explanation lack_of_room(const Job& job, const Job& after);
  void note_new_terms(const Job& job);

  // For the tenant of a waiting job.
  [[nodiscard]] Explanation delay_of(const Job& job) const;
  [[nodiscard]] bool has_waiting(const QueueKey& queue) const { return queues_.contains(queue); }
  [[nodiscard]] bool has_waiting() const { return !queues_.empty(); }

  Crowding crowding_of(const std::string& partition);  // It needs no transaction.
  std::vector<LimitUse> limits();
  [[nodiscard]] Ticks next_work_at() const {
    return reviewed_through_ ? next_part_at_ : Ticks::max();
  }

 private:
  void notice_changes();
  void review_some();
  void limit_requeues(const Job& job);
  Job* let_in(const Digest& digest);

  const Clock& clock_;
  Journal& journal_;
  LiveConfig& live_config_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  const Closures& closures_;
  NextStage next_stage_;
  Holdings holdings_;
  Shares shares_;
  Arrays arrays_;
  std::set<QueueKey> queues_;  // Those that may have waiting jobs.
  Delays delays_;
  bool changed_ = true;
  Ticks next_round_at_{};
  std::int64_t reviewed_version_ = -1;
  std::string reviewed_closures_;
  Ticks next_review_at_{};
  std::optional<std::int64_t>
      reviewed_through_;  // A position, while the backlog is being reviewed.
  Ticks next_part_at_{};
};

}  // namespace spillway
