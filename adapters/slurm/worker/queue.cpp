// Reads the controller's jobs, and acts on those that it confirms as ours.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <span>

#include "adapters/loop/loop.hpp"
#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/codes.hpp"
#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {
namespace {

std::int64_t gpus_in(const char* gres) { return gpu_count({.gpus = parse_gres(text(gres))}); }

// Slurm writes a site's default for each GPU into the same field, but without the prefix.
std::int64_t asked_per_gpu(const char* tres) {
  return text(tres).starts_with("gres") ? gpus_in(tres) : 0;
}

// The least that Slurm would have to give, so that an unchanged job never exceeds its quote.
Demand demand_of(const slurm_job_info_t& record) {
  const Allocation asked = parse_tres(text(record.tres_req_str));
  Demand demand{.partition = std::string{text(record.partition)},
                .minutes = record.time_limit,
                .nodes = std::max<std::int64_t>(asked.nodes, 1),
                .cpus = asked.cpus,
                .throttle = record.array_max_tasks,
                .qos = std::string{text(record.qos)},
                .nice = std::int64_t{record.nice} - NICE_OFFSET};
  ByGpuType types;
  std::string gres;
  for (const char* asked_for :
       {record.tres_per_job, record.tres_per_task, record.tres_per_node, record.tres_per_socket}) {
    types.merge(parse_gres(text(asked_for)));
    gres.append(text(asked_for)).append(",");
  }
  demand.gpu_shares = gpu_shares_in(gres);
  demand.extras = other_gres_in(gres);
  if (!text(record.licenses).empty())
    demand.extras.append(demand.extras.empty() ? "" : ",").append(record.licenses);
  if (text(record.fed_siblings_viable_str) != text(record.cluster))
    demand.siblings = text(record.fed_siblings_viable_str);
  if (types.size() == 1) demand.gpu_type = types.begin()->first;
  const std::int64_t tasks = record.num_tasks < NO_VAL ? record.num_tasks : 1;
  demand.gpus = std::max({gpus_in(record.tres_per_job), gpus_in(record.tres_per_task) * tasks,
                          gpus_in(record.tres_per_node) * demand.nodes,
                          gpus_in(record.tres_per_socket) * demand.nodes});
  demand.cpus = std::max(demand.cpus, asked_per_gpu(record.cpus_per_tres) * demand.gpus);

  // "All of each node's" is 0 here, or a guess: how much that is shows only in the allocation.
  const auto mib = static_cast<std::int64_t>(record.pn_min_memory & ~MEM_PER_CPU);
  if (const std::int64_t per_gpu = asked_per_gpu(record.mem_per_tres); per_gpu > 0) {
    demand.memory_mib = per_gpu * demand.gpus;
  } else if (!text(record.mem_per_tres).empty()) {
    // From 24.11 on, libslurm puts the site's default for a GPU in place of the job's own figure.
    demand.memory_mib = asked.memory_mib;
  } else if (record.pn_min_memory < NO_VAL64) {
    const bool per_cpu = (record.pn_min_memory & MEM_PER_CPU) != 0;
    // No node has 2 PiB, and an owner's wild figure must not overflow.
    demand.memory_mib =
        std::min<std::int64_t>(mib, INT32_MAX) * (per_cpu ? demand.cpus : demand.nodes);
  }
  return demand;
}

std::string reason_of(const slurm_job_info_t& record, SlurmState state) {
  if (record.state_reason == WAIT_NO_REASON) return {};
  if (record.state_reason == FAIL_LAUNCH && state == SlurmState::failed) return {};
  // A hold that follows a failed launch differs from any other only in its description.
  if (is_unstartable(text(record.state_desc))) return record.state_desc;
  return reason_word(record.state_reason);
}

// `suspend_time` is the last suspension or resumption, and `pre_sus_time` what had run by then.
std::int64_t seconds_run(const slurm_job_info_t& record, const SlurmJob& job, time_t now) {
  if (job.state == SlurmState::suspended) return record.pre_sus_time;
  const time_t until = job.end ? record.end_time : now;
  if (record.suspend_time == 0) return std::max<time_t>(until - record.start_time, 0);
  return record.pre_sus_time + std::max<time_t>(until - record.suspend_time, 0);
}

// Once a job's nodes are ready, Slurm counts its time limit from then. Suspension moves that too.
std::int64_t setup_seconds(const slurm_job_info_t& record) {
  if (record.suspend_time != 0 || record.time_limit >= NO_VAL) return 0;
  return std::max<time_t>(record.end_time - time_t{record.time_limit} * 60 - record.start_time, 0);
}

// A step that has ended badly, or is still there, has had the signal.
Grace grace_of(const slurm_job_info_t& record, const SlurmJob& job) {
  // A job that is preempted by suspension keeps that time for good.
  if (record.preempt_time <= record.suspend_time) return Grace::none;
  return record.derived_ec == 0 && (has_ended(job.state) || job.is_stepless) ? Grace::unsignalled
                                                                             : Grace::signalled;
}

// The jobs that run a step of their own. Unset where nobody has asked.
using Stepping = std::optional<std::set<std::uint32_t>>;

Result<Stepping> load_stepping(const Session& session) {
  job_step_info_response_msg_t* steps = nullptr;
  if (load_steps(NO_VAL, &steps) != SLURM_SUCCESS || steps == nullptr)
    return session.failure("list Slurm's steps");
  const Owned<job_step_info_response_msg_t, slurm_free_job_step_info_response_msg> owned{steps};
  std::set<std::uint32_t> jobs;
  for (const job_step_info_t& step : std::span{steps->job_steps, steps->job_step_count}) {
    if (step.step_id.step_id != SLURM_BATCH_SCRIPT && step.step_id.step_id != SLURM_EXTERN_CONT)
      jobs.insert(step.step_id.job_id);
  }
  return jobs;
}

SlurmJob job_from(const slurm_job_info_t& record, time_t now, const Stepping& stepping) {
  SlurmJob job{.token = token_in(text(record.command)),
               .restart = record.restart_cnt,
               .submitted = from_unix(record.submit_time),
               .marked = text(record.admin_comment).contains(our_mark)};
  set_identity(job, job_id_of(record), record.array_job_id, record.array_task_id,
               text(record.array_task_str));
  // A job that ends unstarted gets a start time all the same, and a requeued one keeps its last
  // allocation. While a job completes, `nodes` lists only those that are not done yet.
  const bool was_given_nodes =
      !text(record.tres_alloc_str).empty() &&
      (!text(record.nodes).empty() || (record.job_state & JOB_COMPLETING) != 0);
  set_state(job, record.job_state, record.exit_code, was_given_nodes);
  job.reason = reason_of(record, job.state);
  job.unstartable = job.state == SlurmState::pending && is_unstartable(job.reason);
  job.demand = demand_of(record);
  if (has_ended(job.state)) job.end = from_unix(record.end_time);
  if (job.state == SlurmState::pending && record.start_time > now) {
    job.expected_start = from_unix(record.start_time);
  }
  job.is_stepless =
      job.state == SlurmState::running && stepping && !stepping->contains(job_id_of(record));
  job.grace = grace_of(record, job);
  job.preparing = (record.job_state & JOB_STATE_BASE) == JOB_RUNNING &&
                  ((record.job_state & JOB_CONFIGURING) != 0 || record.state_reason == WAIT_PROLOG);
  if (!was_given_nodes || job.state == SlurmState::pending) return job;

  job.start = from_unix(record.start_time);
  job.seconds = seconds_run(record, job, now);
  job.host = text(record.batch_host);
  job.nodes = text(record.nodes);
  if (job.state == SlurmState::running) job.setup_seconds = setup_seconds(record);
  if (record.resize_time >= record.start_time) {
    const time_t since = (job.end ? record.end_time : now) - record.resize_time;
    job.shrunk_at = std::max<std::int64_t>(job.seconds - since, 0);
  }
  job.allocation = parse_tres(text(record.tres_alloc_str));
  // The TRES hold GPUs only as far as accounting tracks them; this has them all, by type.
  if (auto gpus = parse_gres(text(record.gres_total)); !gpus.empty()) {
    job.allocation.gpus = std::move(gpus);
  }
  return job;
}

// A job that is held, or waits for a time, another job or a limit of its own, wants no room yet.
void count_if_waiting(QueueView& view, const slurm_job_info_t& record) {
  constexpr auto for_room =
      words("", "None", "Priority", "Resources", "ReqNodeNotAvail", "Reservation");
  if ((record.job_state & JOB_STATE_BASE) != JOB_PENDING ||
      std::ranges::count(for_room, text(reason_word(record.state_reason))) == 0)
    return;
  const auto tasks =
      std::max<std::int64_t>(std::ssize(parse_tasks(text(record.array_task_str))), 1);
  for (const std::string_view partition : items_of(text(record.partition)))
    view.local_pending[std::string{partition}] += tasks;
}

void add_records(QueueView& view, Session& session, const job_info_msg_t& answer,
                 const std::map<uid_t, std::string>& tenants, const Stepping& stepping) {
  for (const slurm_job_info_t& record : std::span{answer.job_array, answer.record_count}) {
    const bool has_token = text(record.command).starts_with(token_prefix);
    const auto tenant = tenants.find(record.user_id);
    if (!has_token && tenant == tenants.end()) continue;
    SlurmJob job = job_from(record, answer.last_update, stepping);
    job.user = tenant == tenants.end() ? session.name_of(record.user_id) : tenant->second;
    // An array's record is left with no task when each was cancelled by its index.
    if (job.tasks.empty()) continue;
    (has_token ? view.jobs : view.foreign).push_back(std::move(job));
  }
}

Result<QueueView> load_queue(Session& session, const QueueQuery& query) {
  const auto tenants = session.by_uid(query.users);
  QueueView view{.separates_users = geteuid() == 0};
  // First, so that a job that is then listed as not preempted has lost no step to a preemption.
  const Ticks asked = SystemClock{}.ticks();
  const auto loaded = query.with_steps ? load_stepping(session) : Stepping{};
  if (!loaded) return fail(loaded.error());
  const Stepping& stepping = *loaded;
  view.took = SystemClock{}.ticks() - asked;
  const auto took = list_jobs(session, query.owners, [&](const job_info_msg_t& answer) {
    view.now = from_unix(answer.last_update);
    if (!query.counts_local) return add_records(view, session, answer, tenants, stepping);
    for (const slurm_job_info_t& record : std::span{answer.job_array, answer.record_count}) {
      if (!text(record.command).starts_with(token_prefix)) count_if_waiting(view, record);
    }
  });
  if (!took) return fail(took.error());
  view.took += *took;
  return view;
}

// What to tell Slurm to act on, given the records of that job id: "7", "7_1-3" or nothing.
std::string target_of(const Intervention& order, const std::vector<const SlurmJob*>& records) {
  std::vector<TaskIndex> named = order.tasks;
  std::ranges::sort(named);
  std::vector<TaskIndex> chosen;
  std::size_t alive = 0;
  for (const SlurmJob* job : records) {
    if (has_ended(job->state)) continue;
    alive += job->tasks.size();
    if (job->token != order.token || job->user != order.user) continue;
    if (order.only_pending && job->state != SlurmState::pending) continue;
    // Either would undo an operator's hold.
    if (order.act == Act::hold && is_hold(job->reason)) continue;
    if (order.act == Act::release && job->reason != held_by_user) continue;
    if (order.act == Act::retry && !is_held_after_failed_launch(job->reason)) continue;
    if (order.act == Act::signal && job->state != SlurmState::running) continue;
    std::ranges::copy_if(job->tasks, std::back_inserter(chosen), [&](TaskIndex task) {
      return named.empty() || std::ranges::binary_search(named, task);
    });
  }
  if (chosen.empty()) return {};
  std::ranges::sort(chosen);
  const std::string id = std::to_string(std::to_underlying(order.job));
  return chosen.size() == alive ? id : fmt::format("{}_{}", id, format_indexes(chosen));
}

// As `scontrol uhold`, `release` and `update ArrayTaskThrottle` do. A task that has just started is
// no failure.
int update(std::string target, const Intervention& order, Timestamp now) {
  job_desc_msg_t change{};
  slurm_init_job_desc_msg(&change);
  change.job_id_str = target.data();
  std::string throttle = std::to_string(order.throttle);
  if (order.act == Act::throttle) change.array_inx = throttle.data();
  if (order.act == Act::release || order.act == Act::retry) change.priority = INFINITE;
  // Slurm would wait two minutes, where a node refuses a launch only in the second of the last.
  if (order.act == Act::retry) change.begin_time = to_unix(now + Seconds{2});
  if (order.nice) change.nice = static_cast<std::uint32_t>(NICE_OFFSET + *order.nice);
  std::string mark = our_mark;
  if (order.mark) change.admin_comment = mark.data();
  if (order.act == Act::hold) {
    change.priority = 0;
    change.alloc_sid = ALLOC_SID_USER_HOLD;
  }
  job_array_resp_msg_t* by_task = nullptr;
  const int result = slurm_update_job2(&change, &by_task);
  if (by_task != nullptr) slurm_free_job_array_resp(by_task);
  return result;
}

int carry_out(const std::string& target, const Intervention& order, Timestamp now) {
  if (order.act == Act::cancel) return slurm_kill_job2(target.c_str(), SIGKILL, 0, nullptr);
  if (order.act != Act::signal) return update(target, order, now);
  return slurm_kill_job2(target.c_str(), static_cast<std::uint16_t>(order.signal), KILL_JOB_BATCH,
                         nullptr);
}

Result<void> add_failed_nodes(QueueView& view, const Session& session,
                              const std::vector<std::string>& lists) {
  if (lists.empty()) return {};
  const auto nodes = session.load_nodes();
  if (!nodes) return fail(nodes.error());
  for (const node_info_t& node : std::span{(*nodes)->node_array, (*nodes)->record_count}) {
    if ((node.node_state & NODE_STATE_BASE) != NODE_STATE_DOWN &&
        text(node.reason) != "Prolog error")
      continue;
    for (const std::string& list : lists) {
      if (!is_among(list.c_str(), node.name)) continue;
      view.failed_nodes[list] = std::max(view.failed_nodes[list], from_unix(node.reason_time));
    }
  }
  return {};
}

}  // namespace

Result<QueueView> watch(Session& session, const QueueQuery& query) {
  auto view = load_queue(session, query);
  if (!view || query.counts_local) return view;
  const Ticks asked = SystemClock{}.ticks();
  const auto conf = session.load_conf();
  if (!conf) return fail(conf.error());
  const Millis took = SystemClock{}.ticks() - asked;
  const Timestamp started = from_unix((*conf)->boot_time);
  // The jobs must not be those of a controller that was replaced between the two calls.
  if (session.meets_new_controller(started) || started >= view->now)
    view = load_queue(session, query);
  if (!view) return view;
  view->took += took;
  view->controller_started = started;
  view->cluster = text((*conf)->cluster_name);
  // Under Alloc a node sets each job up, and can fail to, even with no script to run.
  view->has_prolog = prologs_of(**conf) != std::pair{false, false} ||
                     ((*conf)->prolog_flags & PROLOG_FLAG_ALLOC) != 0;
  view->hidden_prolog_seconds = hidden_prolog_seconds(**conf);
  view->has_accounting = has_accounting(**conf);
  view->rewrites_jobs = !text((*conf)->job_submit_plugins).empty();
  if (auto added = add_failed_nodes(*view, session, query.nodes); !added)
    return fail(added.error());
  return view;
}

Result<void> intervene(Session& session, const std::vector<Intervention>& interventions) {
  std::set<std::string> owners;
  std::set<std::string> intruders;
  for (const Intervention& order : interventions) {
    owners.insert(order.user);
    if (order.token.empty()) intruders.insert(order.user);
  }
  const auto view = load_queue(session, {.users = {intruders.begin(), intruders.end()},
                                         .owners = {owners.begin(), owners.end()}});
  if (!view) return fail(view.error());
  std::map<SlurmJobId, std::vector<const SlurmJob*>> records;
  for (const auto* list : {&view->jobs, &view->foreign}) {
    for (const SlurmJob& job : *list) records[job.job].push_back(&job);
  }

  Result<void> outcome;
  for (const Intervention& order : interventions) {
    const std::string target = target_of(order, records[order.job]);
    if (target.empty()) continue;
    if (const auto user = session.tenant(order.user); !user) {
      outcome = fail(user.error());
      continue;
    }
    if (carry_out(target, order, view->now) == SLURM_SUCCESS) continue;
    const int code = errno;
    if (code == ESLURM_ALREADY_DONE || code == ESLURM_INVALID_JOB_ID || code == ESLURM_JOB_FINISHED)
      continue;
    outcome = session.failure(fmt::format("{} Slurm's job {}", name_of(order.act), target));
    if (!classify_refusal(code, "")) break;  // In an outage each further call would wait too.
  }
  return outcome;
}

}  // namespace spillway::slurm
