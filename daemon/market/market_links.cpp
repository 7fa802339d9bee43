#include "daemon/market/market_links.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "daemon/job/tenant_status.hpp"

namespace spillway {

void MarketLinks::open(const std::map<std::string, Market*>& markets) {
  for (const auto& [name, market] : markets)
    links_.try_emplace(name, clock_, journal_, live_config_, slurm_, jobs_, audit_, name, *market);
}

MarketLink* MarketLinks::find(const std::string& market) {
  const auto found = links_.find(market);
  return found == links_.end() ? nullptr : &found->second;
}

bool MarketLinks::is_open(const std::string& market) const {
  const auto found = links_.find(market);
  return found != links_.end() && found->second.open() && !found->second.has_unsealed();
}

bool MarketLinks::may_start_jobs(const std::string& market) const {
  return is_open(market) && links_.at(market).backlog().pays;
}

bool MarketLinks::are_all_open() const {
  return std::ranges::all_of(links_, [&](const auto& link) { return is_open(link.first); });
}

std::optional<Timestamp> MarketLinks::agreed_time(const Job& job) const {
  const auto found = links_.find(job.row().market);
  return found == links_.end() ? std::nullopt : found->second.agreed_time();
}

void MarketLinks::add_draft(const Job& job, ReportDraft draft) {
  drafts_[job.row().market].push_back(std::move(draft));
}

void MarketLinks::report_status(Job& job) {
  const JobState state_before = job.reported().state;
  const ReasonCode code_before = job.reported().reason_code;
  auto reports = take_reports(job, slurm_.controller.value_or(Controller{}), clock_.now());
  const Status& now = job.reported();
  if (!reports.empty() && ended_as_one(job)) reports = {{job.row().digest, reports.back().at, now}};
  for (StatusReport& report : reports) {
    report.status.reason = shortened(report.status.reason, limits::reason_bytes);
    add_draft(job, {.status = std::move(report)});
  }

  const bool has_new_state = now.state != state_before;
  if (now.explanation() && (has_new_state || now.reason_code != code_before))
    audit_.count(now.state, now.reason_code);
  if (!has_new_state) return;
  log::info("job {}: {}{}{}", job.row().id, name_of(now.state), now.reason.empty() ? "" : ": ",
            now.reason);
  if (now.state == JobState::rejected)
    audit_.add("refused", job.row().tenant, job.row().id, now.reason, now.reason_code);
  if (is_final(now.state)) audit_.count(fmt::format("ended_{}", name_of(now.state)));
}

std::set<Digest> MarketLinks::seal() {
  for (auto& [name, link] : links_) link.seal(drafts_[name]);
  std::set<Digest> charged;
  for (const auto& [market, drafts] : drafts_) {
    for (const ReportDraft& draft : drafts) {
      if (draft.blank) charged.insert(draft.blank->request);
      // It waits until its market is configured again.
      if (!links_.contains(market)) journal_.add_draft(market, to_json(draft));
    }
  }
  return charged;
}

void MarketLinks::committed() {
  drafts_.clear();
  for (auto& [name, link] : links_) link.committed();
}

}  // namespace spillway
