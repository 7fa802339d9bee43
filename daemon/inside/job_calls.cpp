#include "daemon/inside/job_calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

constexpr std::size_t measured_tasks_max = 64;
constexpr std::int64_t signal_max = 64;

// Any other would end or stop the wrapper, and not reach the script.
bool reaches_script(std::int64_t signal, SignalReach reach) {
  const auto is_among = [&](std::initializer_list<int> list) {
    return std::ranges::count(list, signal) > 0;
  };
  return is_among(
             {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU}) ||
         (reach == SignalReach::all && is_among({SIGCONT, SIGURG, SIGWINCH}));
}

Result<void> check_signal(const JobCall& call) {
  if (call.signal < 1 || call.signal > signal_max || call.signal == SIGKILL)
    return fail(Reason::invalid, "that signal cannot be sent", "cancel a job that is to be killed");
  if (call.reach == SignalReach::steps || reaches_script(call.signal, call.reach)) return {};
  return fail(Reason::invalid, fmt::format("signal {} cannot reach a job's script", call.signal),
              "send HUP, INT, QUIT, ABRT, USR1, USR2, ALRM, TERM or XCPU, or send it to the job's "
              "steps alone");
}

Result<void> keep_tasks(JobAccess& job, std::vector<TaskIndex> tasks) {
  std::ranges::sort(tasks);
  std::erase_if(job.runs, [&](const LiveRun& run) {
    return !tasks.empty() && !std::ranges::binary_search(tasks, run.task);
  });
  if (!job.runs.empty()) return {};
  return fail(Reason::conflict,
              fmt::format("{}job {} is not running, or is suspended",
                          tasks.empty() ? "" : "that task of ", job.id),
              "`spillway show` has its state");
}

Error trouble_with_slurm(const Error& error) {
  log::warn("a tenant's call on its job failed: {}", to_string(error));
  return {Reason::conflict, "the site's Slurm did not answer", "try again later"};
}

}  // namespace

JobCalls::~JobCalls() {
  for (const OpenStream& open : streams_) open.stream->end();
}

void JobCalls::run(const JobCaller& caller, const JobCall& call, const Reply<JobAnswer>& reply) {
  const auto site = engine_.site();
  if (call.action != JobAction::signal && !site->config.site.interactive) {
    return reply(fail(Reason::not_offered,
                      fmt::format("site '{}' does not let tenants into their running jobs",
                                  site->config.site.name),
                      "`spillway offers` shows the sites that are interactive"));
  }
  auto job = engine_.access_to(caller.tenant, caller.folder);
  if (!job) return reply(fail(job.error()));
  if (auto running = keep_tasks(*job, call.tasks); !running) return reply(fail(running.error()));
  if (call.action == JobAction::signal) return signal(caller, *job, call, reply);
  if (call.action == JobAction::measure) return measure(std::move(*job), reply);
  if (auto begun = open_stream(caller, std::move(*job), call, reply); !begun)
    reply(fail(begun.error()));
}

Result<void> JobCalls::audit(const char* event, const JobCaller& caller, const std::string& job,
                             std::string detail) const {
  return engine_.audit({.event = event,
                        .tenant = caller.tenant,
                        .job = job,
                        .by = caller.grant ? holder_of(*caller.grant) : "the tenant",
                        .detail = std::move(detail)});
}

void JobCalls::signal(const JobCaller& caller, const JobAccess& job, const JobCall& call,
                      const Reply<JobAnswer>& reply) {
  if (auto sound = check_signal(call); !sound) return reply(fail(sound.error()));
  std::vector<Intervention> orders;
  JobAnswer answer;
  for (const LiveRun& run : job.runs) {
    if (orders.empty() || orders.back().token != run.token ||
        call.reach == SignalReach::steps_or_script) {
      orders.push_back({.token = run.token,
                        .user = job.user,
                        .job = run.job,
                        .act = Act::signal,
                        .signal = call.signal,
                        .reach = call.reach});
    }
    if (job.is_array) orders.back().tasks.push_back(run.task);
    answer.signalled.push_back(run.task);
  }
  log::info("job {}: tenant {} sends it signal {}", job.id, caller.tenant, call.signal);
  scheduler_.intervene(std::move(orders), [reply, answer](const Result<void>& done) {
    reply(done ? Result<JobAnswer>{answer} : fail(trouble_with_slurm(done.error())));
  });
}

void JobCalls::measure(JobAccess job, const Reply<JobAnswer>& reply) {
  job.runs.resize(std::min(job.runs.size(), measured_tasks_max));
  UseQuery query;
  for (const LiveRun& run : job.runs) query.runs.push_back({run.id, gpu_count(run.allocation) > 0});
  scheduler_.measure(query, [this, reply, runs = job.runs](Result<std::vector<Use>> uses) {
    if (!uses) return reply(fail(trouble_with_slurm(uses.error())));
    JobAnswer answer{.measured_at = clock_.ticks()};
    for (std::size_t at = 0; at < std::min(runs.size(), uses->size()); ++at) {
      (*uses)[at].problem.clear();  // It is for the operator.
      answer.uses.push_back({runs[at].task, runs[at].allocation, std::move((*uses)[at])});
    }
    reply(std::move(answer));
  });
}

Result<void> JobCalls::open_stream(const JobCaller& caller, JobAccess job, const JobCall& call,
                                   const Reply<JobAnswer>& reply) {
  if (job.is_array && call.tasks.size() != 1) {
    return fail(Reason::invalid, fmt::format("job {} is an array", job.id),
                fmt::format("name one of its tasks, such as {}_{}", job.id, job.runs.front().task));
  }
  if (const std::int64_t nodes = job.runs.front().allocation.nodes;
      call.node < 0 || call.node >= nodes) {
    return fail(Reason::not_found, fmt::format("job {} has no node {}", job.id, call.node),
                fmt::format("it has {}, and the first is 0", nodes));
  }
  review();
  std::set<std::size_t> taken;
  for (const OpenStream& open : streams_) {
    if (open.caller.tenant == caller.tenant) taken.insert(open.slot);
  }
  if (taken.size() >= limits::streams_per_tenant_at_site) {
    return fail(
        Reason::too_large,
        fmt::format("you have {} streams open at this site, which is the limit", taken.size()),
        "end one of your shells or forwards");
  }
  if (streams_.size() >= limits::streams_at_site)
    return fail(Reason::too_large, "the site has as many streams open as it can",
                "try again later");
  std::size_t slot = 0;
  while (taken.contains(slot)) ++slot;

  const EphemeralKey own;
  auto keys = own.agree(EphemeralKey::Side::server, call.key);
  if (!keys) return fail(keys.error());
  const std::string id = job.is_array ? fmt::format("{}_{}", job.id, call.tasks.front()) : job.id;
  const std::string what = fmt::format("{} on its node {}", name_of(call.action), call.node);
  if (auto noted = audit("stream_opened", caller, id, what); !noted) return noted;
  const auto opened = [this, reply, key = own.public_key()](Result<void> done) {
    loop_.post([=] { reply(done ? Result<JobAnswer>{{.key = key}} : fail(done.error())); });
  };
  SiteStream::Plan plan{std::move(job),
                        slot,
                        stream_name(call.key),
                        {.action = call.action,
                         .folder = caller.folder,
                         .node = call.node,
                         .keys = std::move(*keys)}};
  streams_.push_back({caller, id, what, slot, caller.pinned_key, clock_.ticks(),
                      std::make_unique<SiteStream>(ports_, std::move(plan), opened)});
  return {};
}

bool JobCalls::may_go_on(const OpenStream& open, const Site& site) const {
  const JobCaller& caller = open.caller;
  const auto key = site.tenant_keys.find(caller.tenant);
  return site.config.site.interactive && key != site.tenant_keys.end() &&
         (key->second == open.pinned || key->second == caller.tenants_key) &&
         (!caller.grant || caller.grant->expires_at > clock_.now());
}

void JobCalls::review() {
  const auto site = engine_.site();
  std::erase_if(streams_, [&](const OpenStream& open) {
    if (!may_go_on(open, *site)) open.stream->end();
    if (!open.stream->has_ended()) return false;
    const auto lasted = std::chrono::floor<Seconds>(clock_.ticks() - open.opened_at);
    std::ignore = audit("stream_closed", open.caller, open.job,
                        fmt::format("{}, after {}", open.what, format_duration(lasted)));
    return true;
  });
}

}  // namespace spillway
