#include "daemon/files/log_shipper.hpp"

#include <algorithm>

#include "adapters/log/log.hpp"
#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

constexpr std::size_t transfers_max = 16;
constexpr std::size_t followers_max = 1024;
constexpr std::int64_t walk_page = 256;
constexpr Seconds follow_time{30};
constexpr Seconds follow_interval{1};
constexpr Seconds shipping_retry{3};
constexpr std::int64_t offset_max = std::int64_t{1} << 62;

}  // namespace

void LogShipper::task_ended(const Job& job, TaskIndex task) {
  // A run that Slurm forgot has no start time, yet it has a log.
  const Status& outcome = *job.task(task).outcome();
  if (outcome.started_at || outcome.exit_code || outcome.state == JobState::lost)
    ended_.push_back({job.row().digest, task});
}

// So that the log of a requeued task can be read while the site is away.
void LogShipper::run_ended(const Job& job, TaskIndex task) {
  if (!job.task(task).outcome()) follow(job.row().market, {job.row().digest, task});
}

void LogShipper::follow(const std::string& market, const LogTask& log) {
  if (followers_.size() >= followers_max && !followers_.contains(log)) return;
  Follower& follower = followers_[log];
  follower.market = market;
  follower.until = clock_.ticks() + follow_time;
}

void LogShipper::save() {
  for (const LogTask& log : ended_) journal_.add_log(log);
  for (const LogTask& log : shipped_) journal_.remove_log(log);
}

void LogShipper::committed() {
  if (!ended_.empty()) walk_at_ = Ticks{};
  ended_.clear();
  std::erase_if(walk_, [&](const LogTask& log) { return shipped_.contains(log); });
  shipped_.clear();
}

void LogShipper::act() {
  const Ticks now = clock_.ticks();
  std::erase_if(followers_, [&](const auto& entry) { return entry.second.until < now; });
  std::erase_if(tenant_pauses_, [&](const auto& entry) { return entry.second <= now; });
  if (followers_.empty() && walk_.empty() && !walked_to_ && (!walk_at_ || now < *walk_at_)) return;
  const auto read_journal = journal_.read([&]() -> Result<void> {
    for (auto& [log, follower] : followers_) {
      if (transfers_.size() >= transfers_max || now < follower.next_at) continue;
      follower.next_at = now + follow_interval;
      start(log, &follower);
    }
    scan();
    return {};
  });
  if (!read_journal) log::debug("cannot list the logs to send: {}", read_journal.error().cause);
}

void LogShipper::scan() {
  if (walk_.empty() && !walked_to_ && walk_at_ && clock_.ticks() >= *walk_at_) {
    walk_at_.reset();
    walked_to_.emplace();
  }
  if (walk_.empty() && walked_to_) {
    const auto page = journal_.logs_after(*walked_to_, walk_page);
    walk_.assign(page.begin(), page.end());
    walked_to_ = std::ssize(page) == walk_page ? std::optional{page.back()} : std::nullopt;
  }
  // Half the places stay free for those who are reading just now.
  for (; !walk_.empty() && transfers_.size() < transfers_max / 2; walk_.pop_front()) {
    start(walk_.front(), nullptr);
  }
}

void LogShipper::start(const LogTask& log, const Follower* follower) {
  const auto stored = journal_.job(log.digest);
  const JobRow* row = stored ? &stored->row : nullptr;
  if (!row || row->user.empty() || (follower && follower->market != row->market)) return;
  if (!markets_.contains(row->market)) return;
  const auto busy = transfers_.find(log);
  if (busy != transfers_.end() && busy->second.ended) return;
  const auto sends_end = links_.find(row->market)->has_feature(Feature::log_ends);
  if (busy != transfers_.end() || tenant_pauses_.contains(row->tenant) || !sends_end) {
    if (!follower && !walk_at_) walk_at_ = clock_.ticks() + follow_interval;
    return;
  }
  const Job* job = jobs_.find(log.digest);
  const bool ended = stored->phase == Phase::finished ||
                     (job && job->tasks().contains(log.task) && job->task(log.task).outcome());
  transfers_[log] = {row->market, folder_of(*row), ended, *sends_end,
                     follower ? follower->offsets : Offsets{}};
  read(log, Stream::out);
}

void LogShipper::read(const LogTask& log, Stream stream) {
  Transfer& transfer = transfers_.at(log);
  const auto at = static_cast<std::size_t>(stream);
  const std::int64_t from = transfer.offsets.at(at);
  const std::int64_t end_part = transfer.sizes.at(at).value_or(0) - limits::log_end_bytes;
  const std::int64_t offset =
      transfer.sends_end && from >= limits::log_bytes ? std::max(from, end_part) : from;
  workspace_.read_log(
      {transfer.folder, log.task, stream, offset}, [=, this, &transfer](Result<LogPiece> piece) {
        if (!piece) return give_up(log, piece.error());
        if (!transfer.sizes.at(at)) transfer.sizes.at(at) = std::max<std::int64_t>(piece->size, 0);
        const std::int64_t size = *transfer.sizes.at(at);
        std::string& data = piece->data.data;
        if (offset < limits::log_bytes || !transfer.sends_end)
          data.resize(std::min(data.size(), static_cast<std::size_t>(limits::log_bytes - offset)));
        const std::int64_t stop = offset + std::ssize(data);
        const bool truncated = !transfer.sends_end && stop == limits::log_bytes && size > stop;
        const bool at_end = stop >= size || truncated || data.empty();
        transfer.chunks.push_back({log.digest, log.task, stream, offset, std::move(piece->data),
                                   at_end, at_end && transfer.ended, truncated, offset > from});
        stream == Stream::out ? read(log, Stream::err) : send(log);
      });
}

void LogShipper::send(const LogTask& log) {
  Transfer& transfer = transfers_.at(log);
  const bool at_end = std::ranges::all_of(transfer.chunks, &LogChunk::at_end);
  const Offsets sent_from = transfer.offsets;
  markets_.at(transfer.market)
      ->send_logs(std::exchange(transfer.chunks, {}),
                  [=, this, &transfer](const Result<std::vector<std::int64_t>>& sizes) {
                    if (!sizes) return give_up(log, sizes.error());
                    if (sizes->size() != transfer.offsets.size()) {
                      return give_up(log, {Reason::invalid,
                                           "the market's answer does not match the logs sent"});
                    }
                    bool stored = true;
                    for (std::size_t stream = 0; stream < sent_from.size(); ++stream) {
                      transfer.offsets.at(stream) = std::clamp<std::int64_t>(
                          (*sizes)[stream], 0, transfer.sends_end ? offset_max : limits::log_bytes);
                      stored &= transfer.offsets.at(stream) >= sent_from.at(stream);
                    }
                    // A market that takes no more of a log will not be given it for ever.
                    if ((!at_end || !stored) && transfer.offsets != sent_from)
                      return read(log, Stream::out);

                    const auto follower = followers_.find(log);
                    if (follower != followers_.end()) follower->second.offsets = transfer.offsets;
                    if (transfer.ended) {
                      shipped_.insert(log);
                      followers_.erase(log);
                    }
                    transfers_.erase(log);
                  });
}

void LogShipper::give_up(const LogTask& log, const Error& error) {
  const JobFolder& folder = transfers_.at(log).folder;
  log::debug("the log of {} will be sent later: {}", folder.name, error.cause);
  tenant_pauses_[folder.tenant] = clock_.ticks() + shipping_retry;
  if (!walk_at_) walk_at_ = clock_.ticks() + shipping_retry;
  transfers_.erase(log);
}

}  // namespace spillway
