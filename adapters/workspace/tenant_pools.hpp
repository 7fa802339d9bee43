// The tenants' file children for one kind of work. Each serves one tenant, and only so many exist,
// so tenants take turns where more of them have work.
#pragma once

#include <deque>
#include <map>

#include "adapters/process/pool.hpp"
#include "core/ports/workspace.hpp"

namespace spillway::workspace {

class TenantPools {
 public:
  struct Terms {
    std::size_t children_max = 0;
    Millis deadline{};
    std::size_t answer_bytes = 0;
  };

  TenantPools(Loop& loop, const Launcher& launcher, Terms terms)
      : loop_(loop), launcher_(launcher), terms_(terms) {}

  // As `Pool::call`, with the reply first. One tenant's calls keep their order.
  template <class T, class... Arguments>
  void call(const JobFolder& folder, Reply<T> reply, Arguments... arguments) {
    const Subject subject{folder.tenant, folder.user};
    Reply<T> answer = [this, subject, reply = std::move(reply)](Result<T> result) {
      reply(std::move(result));
      finish(subject);
    };
    enqueue(subject, [answer = std::move(answer), ... kept = std::move(arguments)](
                         Pool& pool) mutable { pool.call(std::move(kept)..., std::move(answer)); });
  }

 private:
  using Subject = std::pair<std::string, std::string>;  // A tenant and its user.
  using Start = std::function<void(Pool&)>;

  struct Turn {
    std::unique_ptr<Pool> pool;
    std::size_t under_way = 0;
    Ticks began{};
    Ticks used_at{};
  };

  void enqueue(const Subject& subject, Start start);
  void finish(const Subject& subject);
  void give_turns();
  bool end_idle_turn();
  Turn& begin_turn(const Subject& subject);

  Loop& loop_;
  const Launcher& launcher_;
  const Terms terms_;
  std::map<Subject, Turn> turns_;
  std::map<Subject, std::deque<Start>> waiting_;  // Each caller bounds its own.
  std::deque<Subject> line_;                      // Those that wait, in their order.
};

}  // namespace spillway::workspace
