// A job's transitions that concern its amendments.
#include <algorithm>

#include "daemon/job/job.hpp"

namespace spillway {
namespace {

constexpr std::size_t former_minutes_max = 4;

}  // namespace

void Job::propose(Proposal proposal) {
  expect(!progress_->proposal && proposal.terms.number > progress_->amendments_decided,
         "amendments come one at a time, and count up");
  progress_.change().proposal = std::move(proposal);
}

void Job::admit_proposal() {
  expect(progress_->proposal && phase() == Phase::active && attempts().back().is<Attempt::Known>(),
         "only a job that Slurm has is changed there");
  progress_.change().proposal->token = attempts().back().token;
}

void Job::reopen_proposal() { progress_.change().proposal.value().token.clear(); }

void Job::take_terms(const Proposal& proposal) {
  JobProgress& progress = progress_.change();
  if (!never_sent(*this) && proposal.need.minutes < row_->need.minutes) {
    progress.longest_minutes = std::max(progress.longest_minutes, row_->need.minutes);
    for (const auto& [index, task] : tasks()) {
      for (const Run& run : task.runs())
        progress.shortened_at = std::max(progress.shortened_at, run.until());
    }
  }
  progress.amendment = proposal.text;
  progress.amendments_decided = proposal.terms.number;
  request_ = amended(std::move(request_), proposal.terms);
  JobRow& row = row_.change();
  row.name = proposal.terms.name;
  row.partition = proposal.terms.partition;
  row.need = proposal.need;
  progress.width = std::min(progress.width, signed_width(*this));
  has_unsaved_terms_ = waits.review_due = true;
}

void Job::accept_proposal(std::optional<Timestamp> retimed_under) {
  const Proposal proposal = std::exchange(progress_.change().proposal, {}).value();
  if (retimed_under && proposal.need.minutes != row_->need.minutes) {
    Attempt& attempt = progress_.change().attempts.back();
    std::vector<std::int64_t>& former = attempt.former_minutes;
    if (former.size() == former_minutes_max) former.erase(former.begin());
    former.push_back(row_->need.minutes);
    attempt.retimed_under = *retimed_under;
  }
  take_terms(proposal);
  waits.verdicts.push_back({proposal.text});
}

void Job::refuse_proposal(Explanation why) {
  expect(progress_->proposal && why, "an amendment is refused with a reason");
  waits.verdicts.push_back({progress_->proposal->text, std::move(why)});
  drop_proposal();
}

void Job::drop_proposal() {
  JobProgress& progress = progress_.change();
  progress.amendments_decided =
      std::max(progress.amendments_decided, progress.proposal.value().terms.number);
  progress.proposal.reset();
}

void Job::recover_amendment(const Proposal& in_force) {
  const bool is_reshaped = reshapes(request_, amended(request_, in_force.terms));
  take_terms(in_force);
  if (progress_->longest_minutes > 0) progress_.change().shortened_at = in_force.terms.expires_at;
  // How they were changed is not known, so they are taken as Slurm shows them.
  for (Attempt& attempt : progress_.change().attempts) {
    if (!is_reshaped) continue;
    attempt.qos.reset();
    attempt.nice = std::min<std::int64_t>(attempt.nice, 0);
  }
}

void Job::change_attempt(Attempt changed) {
  expect(changed.token == attempts().back().token, "only the last attempt is changed");
  progress_.change().attempts.back() = std::move(changed);
}

void Job::outdate_attempt() { progress_.change().attempts.back().is_outdated = true; }

std::int64_t allowed_seconds(const Job& job) {
  const auto& proposal = job.progress().proposal;
  return std::max(walltime_seconds(job),
                  proposal && proposal->is_admitted() ? proposal->need.minutes * 60 : 0);
}

}  // namespace spillway
