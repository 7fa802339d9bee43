#include "daemon/job_table.hpp"

#include "core/grant.hpp"

namespace spillway {

Job read_job(Journal& journal, JobRow row) {
  const Digest digest = row.digest;
  Job job = intact(from_json<Job>(std::exchange(row.progress, {})), digest);
  job.row = std::move(row);
  job.request = read_request(journal, digest);
  const bool finished = job.row.phase == Phase::finished;
  if (!finished && job.request.request_id != job.row.request_id)
    throw Damage(digest, "its request is missing");
  for (const TaskIndex index : tasks_of(job.request.spec)) job.tasks[index];
  for (const auto& [index, progress] : journal.tasks(digest)) {
    job.tasks[index] = intact(from_json<Task>(progress), digest);
  }
  for (auto& [index, task] : job.tasks) {
    if (finished && !is_final(task.reported.state)) task.reported = job.reported;
  }
  return job;
}

Job* JobTable::find(const Digest& digest) {
  const auto found = jobs_.find(digest);
  return found == jobs_.end() ? nullptr : &found->second;
}

std::vector<Job*> JobTable::jobs_of(const Subset& subset) {
  std::vector<Job*> found;
  found.reserve(subset.size());
  for (const auto& [digest, job] : subset) found.push_back(job);
  return found;
}

void JobTable::set_phase(Job& job, Phase phase) {
  job.row.phase = phase;
  job.dirty = true;
  if (phase == Phase::active) {
    active_.try_emplace(job.row.digest, &job);
  } else {
    active_.erase(job.row.digest);
  }
  touch(job);
}

Job* JobTable::load(const Digest& digest, std::int64_t next_view) {
  Job* job = find(digest);
  if (!job) {
    auto row = journal_.job(digest);
    if (!row || row->phase == Phase::finished) return nullptr;
    Job read = read_job(journal_, std::move(*row));
    read.first_useful_view = next_view;
    job = &jobs_.emplace(digest, std::move(read)).first->second;
    if (job->row.phase == Phase::active) active_.try_emplace(job->row.digest, job);
  }
  touch(*job);
  return job->row.phase == Phase::finished ? nullptr : job;
}

Job& JobTable::add(Job job) {
  const Digest digest = job.row.digest;
  Job& added = jobs_.emplace(digest, std::move(job)).first->second;
  added.dirty = true;
  touch(added);
  save(added);
  return added;
}

void JobTable::save(Job& job) {
  if (job.dirty) {
    JobRow row = job.row;
    row.progress = to_json(job);
    journal_.save_job(row);
  }
  if (!job.signed_request.empty()) {
    journal_.save_request(job.row.digest, job.signed_request);
    for (const std::string& grant : job.request.grants)
      journal_.add_delegated(job.row.digest, intact(peek_grant(grant)).key, job.request.ceiling);
  }
  if (ended_as_one(job)) return;
  for (const auto& [index, task] : job.tasks) {
    if (task.dirty) journal_.save_task(job.row.digest, index, to_json(task));
  }
}

void JobTable::save_touched() {
  for (Job* job : touched()) save(*job);
}

void JobTable::committed() {
  for (Job* job : jobs_of(std::exchange(touched_, {}))) {
    if (job->row.phase != Phase::active) {
      jobs_.erase(Digest{job->row.digest});
      continue;
    }
    job->dirty = job->has_news = job->review_due = false;
    job->signed_request = std::string{};
    for (auto& [index, task] : job->tasks) task.dirty = false;
  }
}

}  // namespace spillway
