#include "adapters/workspace/workspace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "adapters/process/pool.hpp"
#include "adapters/workspace/calls.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t answer_bytes =
    48 * limits::mib;  // A claim for each task of the largest array.

// A child is the tenant's user, so the daemon takes from it only what fits the question. `clean`
// says whether an answer does.
template <class T, class Check>
Reply<T> checked(Reply<T> reply, Check clean) {
  return [answer_to = std::move(reply), fits = std::move(clean)](Result<T> result) {
    if (result && !fits(*result)) {
      result = fail(Reason::unavailable, "the tenant's file child gave an impossible answer");
    } else if (!result) {
      for (std::string* text : {&result.error().cause, &result.error().fix}) {
        *text = shortened(printable(*text), limits::reason_bytes);
      }
    }
    answer_to(std::move(result));
  };
}

class SharedWorkspace final : public Workspace {
 public:
  SharedWorkspace(Loop& loop, const Launcher& launcher, Millis deadline)
      : loop_(loop), launcher_(launcher), deadline_(deadline) {}

  // Whatever a launch says, it runs as the tenant.
  void prepare(JobFolder folder, std::string token, const JobSpec& spec,
               Reply<Launch> reply) override {
    Pool& pool = pool_of(folder.tenant);
    pool.call(workspace::prepare_call, {std::move(folder), std::move(token), spec},
              checked(std::move(reply),
                      [](const Launch& launch) { return launch.work_dir.starts_with('/'); }));
  }

  void inspect(ClaimQuery query, Reply<Claims> reply) override {
    const std::set<TaskIndex> asked{query.tasks.begin(), query.tasks.end()};
    query.tasks.assign(asked.begin(), asked.end());
    auto fits = [tasks = query.tasks](const Claims& answer) {
      return std::ranges::includes(tasks, answer.claims, {}, {}, &Claim::task) &&
             std::ranges::is_sorted(answer.claims, {}, &Claim::task);
    };
    Pool& pool = pool_of(query.folder.tenant);
    pool.call(workspace::inspect_call, std::move(query),
              checked(std::move(reply), std::move(fits)));
  }

  void read_log(LogQuery query, Reply<LogPiece> reply) override {
    Pool& pool = pool_of(query.folder.tenant);
    pool.call(workspace::read_log_call, std::move(query),
              checked(std::move(reply), [](const LogPiece& piece) {
                return piece.data.data.size() <= limits::log_chunk_bytes &&
                       (piece.at_end || !piece.data.data.empty());
              }));
  }

 private:
  Pool& pool_of(const std::string& tenant) {
    if (const auto found = pools_.find(tenant); found != pools_.end()) return found->second;
    const auto explain = [tenant](const std::string& what, const std::string& output) {
      return Error{Reason::unavailable,
                   fmt::format("the file child of tenant {} {}{}{}", tenant, what,
                               output.empty() ? "" : ": ", output),
                   "check that the workspace's file system answers"};
    };
    const PoolPlan plan{.role = workspace::role_name,
                        .subject = tenant,
                        .deadline = deadline_,
                        .answer_bytes = answer_bytes,
                        .explain = explain};
    return pools_.try_emplace(tenant, loop_, launcher_, plan).first->second;
  }

  Loop& loop_;
  const Launcher& launcher_;
  Millis deadline_;
  std::map<std::string, Pool> pools_;
};

}  // namespace

std::unique_ptr<Workspace> make_workspace(Loop& loop, const Launcher& launcher, Millis deadline) {
  return std::make_unique<SharedWorkspace>(loop, launcher, deadline);
}

}  // namespace spillway
