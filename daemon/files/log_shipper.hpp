// Sends a task's logs to its market: all of them when it ends, and what is new while someone reads.
// Of a long log, the market gets the start and the end.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>

#include "core/ports/workspace.hpp"
#include "daemon/market/market_links.hpp"

namespace spillway {

class LogShipper {
 public:
  LogShipper(const Clock& clock, Journal& journal, Workspace& workspace,
             std::map<std::string, Market*> markets, MarketLinks& links, const JobTable& jobs)
      : clock_(clock),
        journal_(journal),
        workspace_(workspace),
        markets_(std::move(markets)),
        links_(links),
        jobs_(jobs) {}

  void task_ended(const Job& job, TaskIndex task);
  void run_ended(const Job& job, TaskIndex task);
  void follow(const std::string& market, const LogTask& log);

  void save();  // Inside the step's transaction.
  void committed();
  void act();

 private:
  using Offsets = std::array<std::int64_t, 2>;  // By stream.

  struct Follower {
    std::string market;
    Ticks until{};
    Ticks next_at{};
    Offsets offsets{};
  };

  struct Transfer {
    std::string market;
    JobFolder folder;
    bool ended = false;
    bool sends_end = false;  // The market keeps that too.
    Offsets offsets{};
    // As first seen. A transfer goes no further, or a busy writer would keep it going for ever.
    std::array<std::optional<std::int64_t>, 2> sizes;
    std::vector<LogChunk> chunks;
  };

  void scan();
  void start(const LogTask& log, const Follower* follower);
  void read(const LogTask& log, Stream stream);
  void send(const LogTask& log);
  void give_up(const LogTask& log, const Error& error);

  const Clock& clock_;
  Journal& journal_;
  Workspace& workspace_;
  std::map<std::string, Market*> markets_;
  MarketLinks& links_;
  const JobTable& jobs_;
  std::vector<LogTask> ended_;  // Not yet journaled.
  std::set<LogTask> shipped_;   // Not yet struck from the journal.
  std::map<LogTask, Follower> followers_;
  std::map<LogTask, Transfer> transfers_;
  std::map<std::string, Ticks> tenant_pauses_;

  // The journal's list is walked again whenever something was added or had to be skipped.
  std::deque<LogTask> walk_;
  std::optional<LogTask> walked_to_;
  std::optional<Ticks> walk_at_ = Ticks{};
};

}  // namespace spillway
