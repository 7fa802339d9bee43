// Reads the tenants' jobs from the controller.
#include <algorithm>
#include <set>
#include <span>

#include "adapters/loop/loop.hpp"
#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/codes.hpp"
#include "adapters/slurm/worker/records.hpp"
#include "adapters/slurm/worker/session.hpp"

namespace spillway::slurm {
namespace {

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
               .marked = text(record.admin_comment).contains(our_mark),
               .has_admin_comment = !text(record.admin_comment).empty()};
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
  job.is_barred = job.state == SlurmState::pending && record.eligible_time == to_unix(barred_until);
  job.is_delayed = job.state == SlurmState::pending && !job.is_barred && record.eligible_time > now;
  if (job.state == SlurmState::pending && record.start_time > now &&
      record.start_time < to_unix(barred_until)) {
    job.expected_start = from_unix(record.start_time);
  }
  if (record.deadline > 0 && std::cmp_not_equal(record.deadline, NO_VAL))
    job.deadline = from_unix(record.deadline);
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
    add_records(view, session, answer, tenants, stepping);
  });
  if (!took) return fail(took.error());
  view.took += *took;
  return view;
}

Result<QueueView> watch(Session& session, const QueueQuery& query) {
  auto view = load_queue(session, query);
  if (!view) return view;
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
  view->ranks_by_age = text((*conf)->priority_type).ends_with("basic");
  view->rewrites_jobs = !text((*conf)->job_submit_plugins).empty();
  if (auto added = add_failed_nodes(*view, session, query.nodes); !added)
    return fail(added.error());
  return view;
}

}  // namespace spillway::slurm
