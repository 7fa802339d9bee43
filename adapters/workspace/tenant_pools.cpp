#include "adapters/workspace/tenant_pools.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/workspace/calls.hpp"

namespace spillway::workspace {
namespace {

// While others wait, a turn takes new calls for so long, and begins with so many.
constexpr Millis turn_length{250};
constexpr std::size_t calls_per_turn = 64;

}  // namespace

void TenantPools::enqueue(const Subject& subject, Start start) {
  const auto turn = turns_.find(subject);
  if (turn != turns_.end() && !waiting_.contains(subject) &&
      (line_.empty() || SystemClock{}.ticks() - turn->second.began < turn_length)) {
    ++turn->second.under_way;
    return start(*turn->second.pool);
  }
  std::deque<Start>& calls = waiting_[subject];
  if (calls.empty()) line_.push_back(subject);
  calls.push_back(std::move(start));
  give_turns();
}

void TenantPools::finish(const Subject& subject) {
  Turn& turn = turns_.at(subject);
  --turn.under_way;
  turn.used_at = SystemClock{}.ticks();
  give_turns();
}

void TenantPools::give_turns() {
  // The first may need a child while none is free. A later one that has its own does not pass it.
  while (!line_.empty()) {
    const Subject subject = line_.front();
    if (!turns_.contains(subject) && turns_.size() == terms_.children_max && !end_idle_turn())
      return;
    line_.pop_front();
    Turn& turn = begin_turn(subject);
    std::deque<Start>& calls = waiting_.at(subject);
    for (std::size_t started = 0; !calls.empty() && started < calls_per_turn; ++started) {
      ++turn.under_way;
      calls.front()(*turn.pool);
      calls.pop_front();
    }
    calls.empty() ? static_cast<void>(waiting_.erase(subject)) : line_.push_back(subject);
  }
}

bool TenantPools::end_idle_turn() {
  const auto longest_idle = std::ranges::min_element(turns_, {}, [](const auto& entry) {
    return std::pair{entry.second.under_way, entry.second.used_at};
  });
  if (longest_idle->second.under_way > 0) return false;
  turns_.erase(longest_idle);
  return true;
}

TenantPools::Turn& TenantPools::begin_turn(const Subject& subject) {
  Turn& turn = turns_[subject];
  turn.began = SystemClock{}.ticks();
  if (turn.pool) return turn;
  const auto explain = [tenant = subject.first](const std::string& what,
                                                const std::string& output) {
    return Error{Reason::unavailable,
                 fmt::format("the file child of tenant {} {}{}{}", tenant, what,
                             output.empty() ? "" : ": ", output),
                 "check that the workspace's file system answers"};
  };
  turn.pool = std::make_unique<Pool>(loop_, launcher_,
                                     PoolPlan{.role = role_name,
                                              .subject = subject.first + ":" + subject.second,
                                              .deadline = terms_.deadline,
                                              .answer_bytes = terms_.answer_bytes,
                                              .explain = explain});
  return turn;
}

}  // namespace spillway::workspace
