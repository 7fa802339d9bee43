// Decides which waiting jobs enter Slurm's queue, and when. All of it belongs inside a transaction.
#pragma once

#include "daemon/admin/status.hpp"
#include "daemon/admission/round.hpp"

namespace spillway {

class Admission {
 public:
  Admission(Context& context, Door door)
      : context_(context),
        door_(std::move(door)),
        holdings_(context),
        shares_(context, holdings_),
        arrays_(context, holdings_, shares_) {}

  void reload_submits() { holdings_.reload_submits(); }
  void reload_queues();

  // In each step: `begin`, `count` each touched job, `admit`, and after the step's records are
  // sealed `settle` each.
  void begin();
  void count(Job& job);
  void admit();
  void settle(const Job& job, bool charged);

  // For the tenant of a waiting job.
  [[nodiscard]] std::string delay_of(const Job& job) const;
  [[nodiscard]] bool has_waiting(const QueueKey& queue) const { return queues_.contains(queue); }

  std::vector<LimitUse> limits();
  [[nodiscard]] Ticks next_work_at() const {
    return reviewed_through_ ? next_part_at_ : Ticks::max();
  }

 private:
  void notice_changes();
  void review_some();
  void limit_requeues(Job& job);

  Context& context_;
  Door door_;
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
