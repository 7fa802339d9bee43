// Adds up what `site report` shows, and how many of a partition's recent runs were preempted.
#pragma once

#include "core/ports/census.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

class CapacityLog {
 public:
  CapacityLog(const Clock& clock, Journal& journal) : clock_(clock), journal_(journal) {}

  void add_use(const std::string& partition, const PartitionCensus& use, Timestamp from,
               Timestamp until);
  void add_wait(const std::string& partition, Timestamp from, Timestamp until);
  void add_run(const std::string& partition, Timestamp end, bool was_preempted);

  // The last seven days as one, as far as they are saved.
  [[nodiscard]] CapacityDay recent(const std::string& partition) const;

  // Inside the step's transaction. Mere use waits a few seconds, to spare the disk.
  void save();
  void committed();

 private:
  CapacityDay& day_of(const std::string& partition, Timestamp time);

  const Clock& clock_;
  Journal& journal_;
  std::map<std::pair<Timestamp, std::string>, CapacityDay> unsaved_;
  std::map<std::string, CapacityDay> recent_;
  Ticks save_at_{};
  Ticks recount_at_{};
  bool is_in_step_ = false;
};

}  // namespace spillway
