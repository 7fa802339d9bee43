// Asks slurmdbd for the ends of runs that the controller no longer shows, and for the CPU time of
// runs that have just ended.
#pragma once

#include "daemon/context.hpp"

namespace spillway {

class Archivist {
 public:
  explicit Archivist(Context& context) : context_(context) {}

  // Notes what a touched job needs.
  void consider(Job& job);
  void act();

  // Accounting may yet add to what is known of the task.
  [[nodiscard]] bool holds_up(const Task& task) const;
  [[nodiscard]] const Outage& outage() const { return outage_; }

 private:
  [[nodiscard]] bool wants_cpu_time(const Run& run) const;
  [[nodiscard]] AccountingQuery next_query(bool searching);
  void take(const Result<AccountingView>& view, bool optional);
  void count_answer(Run& run, bool caught_up) const;

  Context& context_;
  Outage outage_{"Slurm's accounting", Seconds{15}};
  bool wanted_ = false;
  std::optional<Ticks> asked_at_;
  Ticks search_at_{};
};

}  // namespace spillway
