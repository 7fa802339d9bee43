// The part of MarketLink that gives a restored market the jobs that it has lost. It comes before
// any report, so that each finds its job, and goes in the order of arrival, so that each dependency
// and each workflow's head does.
#include <algorithm>

#include "adapters/log/log.hpp"
#include "daemon/market/market_link.hpp"

namespace spillway {
namespace {

constexpr std::size_t call_bytes = 4 * limits::mib;

}  // namespace

void MarketLink::ask_for_lost_jobs(const Greeting& greeting, std::int64_t after) {
  std::deque<JobLabel> page;
  const auto read = journal_.read([&]() -> Result<void> {
    while (page.empty()) {
      auto labels = journal_.labels_after(after, limits::returned_jobs);
      if (labels.empty()) break;
      after = labels.back().number;
      std::ranges::copy_if(labels, std::back_inserter(page),
                           [&](const JobLabel& job) { return job.market == name_; });
    }
    return {};
  });
  if (!read) return failed(Call::greet, read.error());
  if (page.empty()) return welcome(greeting);

  std::vector<ReturnedJob> question;
  question.reserve(page.size());
  for (const JobLabel& job : page) question.push_back({job.id, job.digest});
  greeting_ = true;
  market_.hand_back(std::move(question), [=, this](Result<std::vector<Digest>> lacking) mutable {
    greeting_ = false;
    if (!lacking) return failed(Call::greet, lacking.error());
    std::erase_if(
        page, [&](const JobLabel& job) { return std::ranges::count(*lacking, job.digest) == 0; });
    hand_back(greeting, after, std::move(page));
  });
}

// Nothing for a job that was rejected unread, or whose signed text has made way.
std::optional<ReturnedJob> MarketLink::returned_form(const JobLabel& job) {
  std::string text = journal_.request(job.digest);
  const auto stored = journal_.job(job.digest);
  if (text.empty() || !stored) return std::nullopt;
  const JobProgress known = intact(progress_of(*stored), job.digest);
  // It may run at another site, whose word the market needs, and not ours that it has ended.
  if (known.reported.reason_code == ReasonCode::withdrawn) return std::nullopt;
  const auto& handovers = live_config_.controls().handovers;
  return ReturnedJob{
      job.id,
      job.digest,
      std::move(text),
      known.posted_at,
      job.finished,
      known.held,
      handovers.contains(job.tenant) ? handovers.at(job.tenant) : std::vector<std::string>{}};
}

void MarketLink::hand_back(const Greeting& greeting, std::int64_t after,
                           std::deque<JobLabel> lost) {
  std::vector<ReturnedJob> jobs;
  const auto read = journal_.read([&]() -> Result<void> {
    for (std::size_t bytes = 0; !lost.empty() && bytes < call_bytes; lost.pop_front()) {
      if (auto job = returned_form(lost.front()))
        bytes += jobs.emplace_back(std::move(*job)).signed_request.size();
    }
    return {};
  });
  if (!read) return failed(Call::greet, read.error());
  if (jobs.empty()) return ask_for_lost_jobs(greeting, after);

  greeting_ = true;
  const std::size_t count = jobs.size();
  market_.hand_back(std::move(jobs), [=, this](Result<std::vector<Digest>> refused) {
    greeting_ = false;
    if (!refused) return failed(Call::greet, refused.error());
    log::warn("handed {} job(s) back to market {}{}", count, name_,
              refused->empty()
                  ? ""
                  : fmt::format(", which refused {}; its log says why", refused->size()));
    hand_back(greeting, after, lost);
  });
}

}  // namespace spillway
