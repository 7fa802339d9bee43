#include "adapters/workspace/workspace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "adapters/process/pool.hpp"
#include "adapters/workspace/calls.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t answer_bytes =
    48 * limits::mib;  // A claim for each task of the largest array.

constexpr std::chrono::minutes long_deadline{10};

constexpr std::string_view wrapper =
#include "wrapper.inc"
    ;
constexpr std::string_view start_script =
#include "start.inc"
    ;

// A child for each tenant, for one kind of work.
class TenantPools {
 public:
  TenantPools(Loop& loop, const Launcher& launcher, Millis deadline, std::size_t bytes_max)
      : loop_(loop),
        launcher_(launcher),
        plan_{.role = workspace::role_name, .deadline = deadline, .answer_bytes = bytes_max} {}

  Pool& of(const JobFolder& folder) {
    const std::string subject = folder.tenant + ":" + folder.user;
    if (const auto found = pools_.find(subject); found != pools_.end()) return found->second;
    PoolPlan plan = plan_;
    plan.subject = subject;
    plan.explain = [tenant = folder.tenant](const std::string& what, const std::string& output) {
      return Error{Reason::unavailable,
                   fmt::format("the file child of tenant {} {}{}{}", tenant, what,
                               output.empty() ? "" : ": ", output),
                   "check that the workspace's file system answers"};
    };
    return pools_.try_emplace(subject, loop_, launcher_, plan).first->second;
  }

 private:
  Loop& loop_;
  const Launcher& launcher_;
  PoolPlan plan_;
  std::map<std::string, Pool> pools_;
};

void make_printable(Error& error) {
  for (std::string* text : {&error.cause, &error.fix}) {
    *text = shortened(printable(*text), limits::reason_bytes);
  }
}

// A child is the tenant's user, so the daemon takes from it only what fits the question. `clean`
// says whether an answer does.
template <class T, class Check>
Reply<T> checked(Reply<T> reply, Check clean) {
  return [answer_to = std::move(reply), fits = std::move(clean)](Result<T>&& result) {
    if (result && !fits(*result)) {
      return answer_to(
          fail(Reason::unavailable, "the tenant's file child gave an impossible answer"));
    }
    if (!result) make_printable(result.error());
    answer_to(std::move(result));
  };
}

class SharedWorkspace final : public Workspace {
 public:
  SharedWorkspace(Loop& loop, const Launcher& launcher, Millis deadline)
      : jobs_(loop, launcher, deadline, answer_bytes),
        staging_(loop, launcher, long_deadline, limits::parcel_bytes),
        volumes_(loop, launcher, deadline, limits::parcel_bytes),
        tidying_(loop, launcher, long_deadline, limits::parcel_bytes) {}

  // Whatever a launch says, it runs as the tenant.
  void prepare(JobFolder folder, std::string token, const JobSpec& spec,
               Reply<Launch> reply) override {
    Pool& pool = jobs_.of(folder);
    pool.call(workspace::prepare_call, {std::move(folder), std::move(token), spec},
              checked(std::move(reply), [](Launch& launch) {
                launch.wrapper = wrapper;
                launch.environment["SPILLWAY_START"] = start_script;
                return launch.work_dir.starts_with('/');
              }));
  }

  void inspect(ClaimQuery query, Reply<Claims> reply) override {
    const std::set<TaskIndex> asked{query.tasks.begin(), query.tasks.end()};
    query.tasks.assign(asked.begin(), asked.end());
    auto fits = [tasks = query.tasks](const Claims& answer) {
      return std::ranges::includes(tasks, answer.claims, {}, {}, &Claim::task) &&
             std::ranges::is_sorted(answer.claims, {}, &Claim::task);
    };
    Pool& pool = jobs_.of(query.folder);
    pool.call(workspace::inspect_call, std::move(query),
              checked(std::move(reply), std::move(fits)));
  }

  void read_log(LogQuery query, Reply<LogPiece> reply) override {
    Pool& pool = jobs_.of(query.folder);
    pool.call(workspace::read_log_call, std::move(query),
              checked(std::move(reply), [](const LogPiece& piece) {
                return piece.data.data.size() <= limits::log_chunk_bytes &&
                       (piece.at_end || !piece.data.data.empty());
              }));
  }

  void stage(Staging staging, Reply<Staged> reply) override {
    Pool& pool = staging_.of(staging.folder);
    pool.call(workspace::stage_call, std::move(staging),
              checked(std::move(reply), [](Staged& staged) {
                if (staged.refusal) make_printable(*staged.refusal);
                return true;
              }));
  }

  void tidy(Tidying tidying, Reply<void> reply) override {
    Pool& pool = tidying_.of(tidying.folder);
    pool.call(workspace::tidy_call, std::move(tidying), std::move(reply));
  }

  void weigh(JobFolder tenant, bool count, Reply<Space> reply) override {
    (count ? tidying_ : volumes_)
        .of(tenant)
        .call(count ? workspace::count_call : workspace::volumes_call, {},
              checked(std::move(reply), [](Space& space) {
                if (space.excess) make_printable(*space.excess);
                return true;
              }));
  }

 private:
  TenantPools jobs_;
  TenantPools staging_;
  TenantPools volumes_;
  TenantPools tidying_;
};

class SharedFiles final : public TenantFiles {
 public:
  SharedFiles(Loop& loop, const Launcher& launcher)
      : readers_(loop, launcher, workspace_deadline, limits::parcel_bytes),
        writers_(loop, launcher, workspace_deadline, limits::parcel_bytes) {}

  void run(const std::string& tenant, const std::string& user, const FileCall& file_call,
           std::string_view data, Reply<std::string> reply) override {
    // A fault of the site's becomes an error here. So its words never reach the tenant in a parcel,
    // and the next file call gets a new child.
    const auto read = [](std::string parcel) -> Result<std::string> {
      auto answer = from_json<FileAnswer>(unwrap(parcel).line);
      if (!answer) return fail(answer.error());
      std::optional<Error>& error = answer->error;
      if (!error || !is_one_of(error->reason, Reason::unavailable, Reason::internal)) return parcel;
      make_printable(*error);
      return fail(std::move(*error));
    };
    const bool writing = writes(file_call.action);
    (writing ? writers_ : readers_)
        .of({tenant, user})
        .call(writing ? workspace::write_files_call : workspace::read_files_call,
              wrap({to_json(file_call), data}), read, std::move(reply));
  }

 private:
  TenantPools readers_;
  TenantPools writers_;
};

}  // namespace

std::unique_ptr<TenantFiles> make_tenant_files(Loop& loop, const Launcher& launcher) {
  return std::make_unique<SharedFiles>(loop, launcher);
}

std::unique_ptr<Workspace> make_workspace(Loop& loop, const Launcher& launcher, Millis deadline) {
  return std::make_unique<SharedWorkspace>(loop, launcher, deadline);
}

}  // namespace spillway
