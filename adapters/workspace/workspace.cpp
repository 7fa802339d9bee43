#include "adapters/workspace/workspace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "adapters/process/pool.hpp"
#include "adapters/workspace/calls.hpp"
#include "adapters/workspace/tenant_pools.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

using workspace::TenantPools;

// Together they bound the file children at 48.
constexpr std::size_t children_for_jobs = 16;
constexpr std::size_t children_for_copies = 8;  // Staging, reading and writing, each.
constexpr std::size_t children_for_tidying = 6;
constexpr std::size_t children_for_volumes = 2;

constexpr std::size_t answer_bytes =
    48 * limits::mib;  // A claim for each task of the largest array.

constexpr std::chrono::minutes long_deadline{10};

constexpr std::string_view wrapper =
#include "wrapper.inc"
    ;
constexpr std::string_view start_script =
#include "start.inc"
    ;

const std::string& batch_script() {
  constexpr std::size_t second_line = wrapper.find('\n') + 1;
  static const std::string script =
      fmt::format("{}SPILLWAY_START='{}'\n{}", wrapper.substr(0, second_line),
                  fmt::join(split_at(start_script, '\''), R"('\'')"), wrapper.substr(second_line));
  return script;
}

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
      : jobs_(loop, launcher, {children_for_jobs, deadline, answer_bytes}),
        staging_(loop, launcher, {children_for_copies, long_deadline, limits::parcel_bytes}),
        volumes_(loop, launcher, {children_for_volumes, deadline, limits::parcel_bytes}),
        tidying_(loop, launcher, {children_for_tidying, long_deadline, limits::parcel_bytes}) {}

  // Whatever a launch says, it runs as the tenant.
  void prepare(JobFolder folder, std::string token, const JobSpec& spec,
               Reply<Launch> reply) override {
    const auto complete = [](Launch& launch) {
      launch.wrapper = batch_script();
      return launch.work_dir.starts_with('/');
    };
    jobs_.call(folder, checked(std::move(reply), complete), workspace::prepare_call,
               workspace::Preparation{folder, std::move(token), spec});
  }

  void inspect(ClaimQuery query, Reply<Claims> reply) override {
    const std::set<TaskIndex> asked{query.tasks.begin(), query.tasks.end()};
    query.tasks.assign(asked.begin(), asked.end());
    auto fits = [tasks = query.tasks](const Claims& answer) {
      return std::ranges::includes(tasks, answer.claims, {}, {}, &Claim::task) &&
             std::ranges::is_sorted(answer.claims, {}, &Claim::task);
    };
    jobs_.call(query.folder, checked(std::move(reply), std::move(fits)), workspace::inspect_call,
               query);
  }

  void read_log(LogQuery query, Reply<LogPiece> reply) override {
    const auto fits = [](const LogPiece& piece) {
      return piece.data.data.size() <= limits::log_chunk_bytes;
    };
    jobs_.call(query.folder, checked(std::move(reply), fits), workspace::read_log_call, query);
  }

  void stage(Staging staging, Reply<Staged> reply) override {
    const auto clean = [](Staged& staged) {
      if (staged.refusal) make_printable(*staged.refusal);
      return true;
    };
    staging_.call(staging.folder, checked(std::move(reply), clean), workspace::stage_call, staging);
  }

  void tidy(Tidying tidying, Reply<void> reply) override {
    tidying_.call(tidying.folder, std::move(reply), workspace::tidy_call, tidying);
  }

  void weigh(JobFolder tenant, bool count, Reply<Space> reply) override {
    const auto clean = [](Space& space) {
      if (space.excess) make_printable(*space.excess);
      if (space.absence) make_printable(*space.absence);
      return true;
    };
    (count ? tidying_ : volumes_)
        .call(tenant, checked(std::move(reply), clean),
              count ? workspace::count_call : workspace::volumes_call, Nothing{});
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
      : readers_(loop, launcher, {children_for_copies, workspace_deadline, limits::parcel_bytes}),
        writers_(loop, launcher, {children_for_copies, workspace_deadline, limits::parcel_bytes}) {}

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
        .call({tenant, user}, std::move(reply),
              writing ? workspace::write_files_call : workspace::read_files_call,
              wrap({to_json(file_call), data}), read);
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
