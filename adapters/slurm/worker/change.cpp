// Changes a job that Slurm already has.
#include <fmt/core.h>

#include <algorithm>

#include "adapters/slurm/worker/codes.hpp"
#include "adapters/slurm/worker/submitter.hpp"

namespace spillway::slurm {
namespace {

using Records = std::vector<SlurmJob>;

Result<Records> records_of(Session& session, const Change& order) {
  auto view = load_queue(session, {.owners = {order.wanted.user}});
  if (!view) return fail(view.error());
  std::erase_if(view->jobs, [&](const SlurmJob& job) {
    return job.job != order.job || job.token != order.wanted.token ||
           job.user != order.wanted.user || (has_ended(job.state) && !job.start);
  });
  return std::move(view->jobs);
}

bool has_begun(const SlurmJob& job) {
  return job.state != SlurmState::pending || job.preparing || job.restart > 0;
}

// Before 24.11 a job cannot be changed while slurmdbd gives it a number.
bool awaits_accounting([[maybe_unused]] int code) {
#if SPILLWAY_SLURM_SINCE(24, 11)
  return false;
#else
  return code == ESLURM_JOB_SETTING_DB_INX;
#endif
}

// The message of a refusal. An error leaves it open whether Slurm has made the change.
template <class Fill>
Result<std::string> update(const Session& session, SlurmJobId job, const Fill& fill) {
  job_desc_msg_t change{};
  slurm_init_job_desc_msg(&change);
  fill(change);
  const int code = update_job(std::to_string(std::to_underlying(job)), change);
  if (code == SLURM_SUCCESS) return "";
  errno = code;
  if (!classify_refusal(code, "") || awaits_accounting(code))
    return session.failure("change a job in Slurm");
  return slurm_strerror(code);
}

// So a daemon whose journal has lost the amendment can tell it from a change by the job's owner.
void mark(const Session& session, const Change& order, const Records& records) {
  if (std::ranges::any_of(records, &SlurmJob::has_admin_comment)) return;
  std::string text = our_mark;
  std::ignore =
      update(session, order.job, [&](job_desc_msg_t& job) { job.admin_comment = text.data(); });
}

// Slurm lets its operators raise a limit into anything.
Result<std::string> reservation_in_the_way(const Session& session, const Change& order,
                                           const Records& records) {
  const auto all = session.load_reservations();
  if (!all) return fail(all.error());
  const auto nodes = session.load_nodes();
  if (!nodes) return fail(nodes.error());
  const Seconds limit{*order.wanted.spec.resources.minutes * 60};
  for (const reserve_info_t& each : std::span{(*all)->reservation_array, (*all)->record_count}) {
    for (const SlurmJob& job : records) {
      const Timestamp now = job.start.value_or(Timestamp{}) + Seconds{job.seconds};
      if (!job.start || has_ended(job.state) || from_unix(each.end_time) <= now ||
          from_unix(each.start_time) >= *job.start + limit ||
          (text(each.name) == order.wanted.reservation &&
           from_unix(each.end_time) >= *job.start + limit))
        continue;
      const auto is_shared = [&](const node_info_t& node) {
        return node.name != nullptr && each.node_list != nullptr &&
               is_among(job.nodes.c_str(), node.name) && is_among(each.node_list, node.name);
      };
      if (std::ranges::any_of(std::span{(*nodes)->node_array, (*nodes)->record_count}, is_shared))
        return "the job would run past the start or the end of a reservation on its nodes";
    }
  }
  return "";
}

Result<ChangeAnswer> retime(Session& session, Submitter& submitter, const Change& order,
                            const Records& records) {
  const std::int64_t minutes = *order.wanted.spec.resources.minutes;
  // An earlier try may have landed, and is then not judged again.
  const bool is_new = std::ranges::any_of(records, [&](const SlurmJob& job) {
    return !has_ended(job.state) && job.demand.minutes != minutes;
  });
  if (is_new && minutes > order.minutes_before) {
    const auto clash = reservation_in_the_way(session, order, records);
    if (!clash) return fail(clash.error());
    if (!clash->empty()) return ChangeAnswer{Changed::refused, *clash};
    const auto trial = submitter.submit(session, {order.wanted, Purpose::trial});
    if (!trial) return fail(trial.error());
    if (trial->answer == Answer::refused) return ChangeAnswer{Changed::refused, trial->message};
  }
  mark(session, order, records);
  std::string name = order.wanted.spec.name;
  const auto refusal = update(session, order.job, [&](job_desc_msg_t& job) {
    job.time_limit = static_cast<std::uint32_t>(minutes);
    if (!name.empty()) job.name = name.data();
  });
  if (!refusal) return fail(refusal.error());
  if (refusal->empty()) return ChangeAnswer{};
  // Some of an array's tasks may have taken it.
  const auto undone = update(session, order.job, [&](job_desc_msg_t& job) {
    job.time_limit = static_cast<std::uint32_t>(order.minutes_before);
  });
  return undone ? Result<ChangeAnswer>{{Changed::refused, *refusal}} : fail(undone.error());
}

// A hold would cost the job its place in the queue, and a late begin time does not.
Result<ChangeAnswer> bar(Session& session, const Change& order) {
  const auto refusal = update(session, order.job,
                              [](job_desc_msg_t& job) { job.begin_time = to_unix(barred_until); });
  if (!refusal) return fail(refusal.error());
  const auto records = records_of(session, order);
  if (!records) return fail(records.error());
  if (std::ranges::any_of(*records, has_begun)) return ChangeAnswer{Changed::too_late};
  if (records->empty()) return ChangeAnswer{Changed::later};
  if (std::ranges::all_of(*records, &SlurmJob::is_barred)) return ChangeAnswer{};
  return ChangeAnswer{Changed::refused, *refusal};
}

}  // namespace

// Slurm answers for each task of an array, and one that has ended is no failure.
int update_job(std::string target, job_desc_msg_t& change) {
  change.job_id_str = target.data();
  job_array_resp_msg_t* by_task = nullptr;
  int code = slurm_update_job2(&change, &by_task) == SLURM_SUCCESS ? SLURM_SUCCESS : errno;
  if (by_task == nullptr) return code;
  for (const std::uint32_t each : std::span{by_task->error_code, by_task->job_array_count}) {
    if (each != SLURM_SUCCESS && each != ESLURM_JOB_FINISHED) code = static_cast<int>(each);
  }
  slurm_free_job_array_resp(by_task);
  return code;
}

Result<ChangeAnswer> change(Session& session, Submitter& submitter, const Change& order) {
  if (const auto user = session.tenant(order.wanted.user); !user) return fail(user.error());
  const auto records = records_of(session, order);
  if (!records) return fail(records.error());
  if (std::ranges::all_of(*records, has_ended, &SlurmJob::state))
    return ChangeAnswer{Changed::later};
  if (order.how == Change::How::retime) return retime(session, submitter, order, *records);
  if (std::ranges::any_of(*records, has_begun)) return ChangeAnswer{Changed::too_late};

  const auto trial = submitter.submit(session, {order.wanted, Purpose::trial});
  if (!trial) return fail(trial.error());
  if (trial->answer == Answer::refused) return ChangeAnswer{Changed::refused, trial->message};
  const auto barred = bar(session, order);
  if (!barred || barred->outcome != Changed::done || order.how == Change::How::anew) return barred;
  mark(session, order, *records);
  const auto changed = submitter.submit(session, {order.wanted, Purpose::update, order.job});
  if (!changed) return fail(changed.error());
  if (changed->answer == Answer::accepted) return ChangeAnswer{};
  // A new partition may refuse the QOS that the job has. For a job with no association, Slurm can
  // also fail it with a stale errno.
  if (trial->answer == Answer::accepted) return ChangeAnswer{Changed::only_barred};
  return ChangeAnswer{Changed::torn, changed->message};
}

}  // namespace spillway::slurm
