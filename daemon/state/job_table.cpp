#include "daemon/state/job_table.hpp"

#include "core/request/grant.hpp"

namespace spillway {

Job read_job(Journal& journal, StoredJob stored) {
  const Digest digest = stored.row.digest;
  JobProgress progress = intact(progress_of(stored), digest);
  Job job{std::move(stored.row), std::move(progress), read_request(journal, digest)};
  const bool finished = job.phase() == Phase::finished;
  if (!finished && job.request().request_id != job.row().request_id)
    throw Damage(digest, "its request is missing");
  for (const auto& [index, text] : journal.tasks(digest))
    job.restore_task(index, intact(from_json<Task>(text), digest));
  for (auto& [index, task] : job.tasks()) {
    if (finished && !is_final(task.reported().state)) task.share_report(job.reported());
  }
  job.saved();
  return job;
}

const Job* JobTable::find(const Digest& digest) const {
  const auto found = jobs_.find(digest);
  return found == jobs_.end() ? nullptr : &found->second;
}

std::vector<const Job*> JobTable::active() const {
  const auto jobs = std::views::values(active_);
  return {jobs.begin(), jobs.end()};
}

std::vector<const Job*> JobTable::in_memory() const {
  std::vector<const Job*> all;
  all.reserve(jobs_.size());
  for (const auto& [digest, job] : jobs_) all.push_back(&job);
  return all;
}

std::vector<Job*> JobTable::touched() {
  const auto jobs = std::views::values(touched_);
  return {jobs.begin(), jobs.end()};
}

Job& JobTable::touch(const Job& job) { return *touch(job.row().digest); }

Job* JobTable::touch(const Digest& digest) {
  const auto found = jobs_.find(digest);
  if (found == jobs_.end()) return nullptr;
  touched_.try_emplace(found->second.row().digest, &found->second);
  return &found->second;
}

void JobTable::admit(Job& job) {
  touch(job).admit();
  active_.try_emplace(job.row().digest, &job);
}

void JobTable::send_back(Job& job) {
  touch(job).send_back();
  active_.erase(job.row().digest);
}

void JobTable::finish(Job& job) {
  touch(job).finish();
  active_.erase(job.row().digest);
}

void JobTable::look_for(Job& job) {
  admit(job);
  await_view(job);
}

void JobTable::await_view(Job& job) {
  job.seen.in_view = false;
  job.seen.first_useful_view = slurm_.next_view;
  slurm_.view_wanted = true;
}

void JobTable::stop(const Job& job, JobState state, Explanation why) {
  if (job.stop() || job.phase() == Phase::finished) return;
  touch(job).request_stop({state, std::move(why)});
  slurm_.view_wanted |= !never_sent(job);
}

Job* JobTable::load(const Digest& digest) {
  if (!jobs_.contains(digest)) {
    auto stored = journal_.job(digest);
    if (!stored || stored->phase == Phase::finished) return nullptr;
    Job& read = jobs_.emplace(digest, read_job(journal_, std::move(*stored))).first->second;
    read.seen.first_useful_view = slurm_.next_view;
    if (read.phase() == Phase::active) active_.try_emplace(read.row().digest, &read);
  }
  Job* job = touch(digest);
  return job->phase() == Phase::finished ? nullptr : job;
}

Job& JobTable::add(Job job) {
  const Digest digest = job.row().digest;
  Job& added = touch(jobs_.emplace(digest, std::move(job)).first->second);
  save(added);
  return added;
}

void JobTable::save(const Job& job) {
  const Digest& digest = job.row().digest;
  if (job.is_row_unsaved()) journal_.save_job({job.row(), job.phase(), to_json(job.progress())});
  if (!job.unsaved_request().empty()) {
    journal_.save_request(digest, job.unsaved_request());
    for (const std::string& grant : job.request().grants)
      journal_.add_delegated(digest, intact(peek_grant(grant)).key, job.request().ceiling);
  }
  if (job.has_unsaved_terms()) journal_.save_terms(job.row());
  if (ended_as_one(job)) return;
  for (const auto& [index, task] : job.tasks()) {
    if (task.is_unsaved()) journal_.save_task(digest, index, to_json(task));
  }
}

void JobTable::save_touched() {
  for (const Job* job : touched()) save(*job);
}

void JobTable::committed() {
  for (const auto& [digest, job] : std::exchange(touched_, {})) {
    if (job->phase() == Phase::active) {
      job->saved();
      job->waits.has_news = job->waits.review_due = false;
    } else {
      jobs_.erase(Digest{digest});
    }
  }
}

}  // namespace spillway
