#include "cli/slurm_commands/queue.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "adapters/loop/loop.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "core/base/text.hpp"
#include "core/job/task_number.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr std::size_t tasks_asked_singly = 16;

Selection selection_of(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('.'));
  const std::size_t mark = name.find('_');
  const auto number = parse_integer(name.substr(0, mark));
  std::string_view indexes = mark == std::string_view::npos ? "*" : name.substr(mark + 1);
  if (indexes.starts_with('[') && indexes.ends_with(']'))
    indexes = indexes.substr(1, indexes.find_first_of("%]") - 1);
  auto tasks = indexes == "*" ? std::vector<TaskIndex>{} : parse_indexes(indexes);
  if (number < 1 || !tasks) throw Failure{Reason::invalid, fmt::format("Invalid job id {}", text)};
  return {std::to_string(*number), std::move(*tasks),
          std::string{text.substr(std::min(name.size() + 1, text.size()))}};
}

std::string local_user() {
  const passwd* user = getpwuid(geteuid());  // NOLINT(concurrency-mt-unsafe): its only caller.
  return user != nullptr ? user->pw_name : std::to_string(geteuid());
}

}  // namespace

Retry usual_retry() {
  constexpr std::chrono::minutes in_head{10};
  return folder_in_head().empty() ? Retry::brief() : Retry{in_head, in_head};
}

std::vector<Selection> selections_in(const Words& lists) {
  std::vector<Selection> selections;
  for (const std::string& list : lists) {
    std::string item;
    for (const char letter : list + ",") {
      const bool in_brackets = item.contains('[') && !item.contains(']');
      if (in_brackets || (letter != ',' && letter != ' ')) {
        item += letter;
      } else if (!item.empty()) {
        selections.push_back(selection_of(without_task_number(std::exchange(item, {}))));
      }
    }
    if (!item.empty()) throw Failure{Reason::invalid, fmt::format("Invalid job id {}", list)};
  }
  return selections;
}

Queue::Queue(const Arguments& options)
    : client_(connect(options)),
      retry_(usual_retry()),
      self_(must(retry_([&] { return client_.whoami(); }))),
      user_(local_user()),
      now_(SystemClock{}.now()) {}

void Queue::add_entries(ledger::Job job, const std::vector<TaskIndex>& wanted,
                        std::vector<QueueEntry>& entries) {
  const bool is_own = job.tenant == self_.name &&
                      job.member == self_.delegation.value_or(ledger::Delegation{}).member;
  const std::string owner = job.member.empty() ? job.tenant : job.member;
  QueueEntry whole{.status = job.status,
                   .cost = job.cost.value_or(Money{}),
                   .user = is_own ? user_ : owner,
                   .is_own = is_own,
                   .now = now_};
  if (job.array) whole.status = {};
  whole.job = std::make_shared<ledger::Job>(std::move(job));
  if (!whole.job->array) {
    if (wanted.empty()) entries.push_back(std::move(whole));
    return;
  }
  std::map<JobState, QueueEntry> ranges;
  const auto add = [&](const ledger::Task& task) {
    const auto& [index, status] = task.status;
    if (!wanted.empty() && !std::ranges::binary_search(wanted, index)) return;
    const bool started = status.started_at || status.exit_code;
    QueueEntry& entry = started ? entries.emplace_back(whole)
                                : ranges.try_emplace(status.state, whole).first->second;
    entry.tasks.push_back(index);
    entry.is_range = !started;
    entry.status = status;
    entry.cost = task.cost.value_or(Money{});
  };
  const std::string& id = whole.job->id;
  if (wanted.empty() || wanted.size() > tasks_asked_singly) {
    for_each_item(
        [&](const std::string& after) { return retry_([&] { return client_.tasks(id, after); }); },
        add);
  } else {
    for (const TaskIndex index : wanted) {
      const auto task = retry_([&] { return client_.task(id, index); });
      if (task || task.error().reason != Reason::not_found) add(must(task));
    }
  }
  for (auto& [state, entry] : ranges) {
    entry.is_range = wanted.empty() || entry.tasks.size() > 1;
    entries.push_back(std::move(entry));
  }
}

std::vector<QueueEntry> Queue::named(const std::vector<Selection>& selections) {
  std::map<std::int64_t, std::vector<TaskIndex>> by_job;
  for (const auto& [id, tasks, step] : selections) {
    const auto [place, is_new] = by_job.try_emplace(parse_integer(id).value(), tasks);
    std::vector<TaskIndex>& wanted = place->second;
    if (tasks.empty()) wanted.clear();
    if (!is_new && !wanted.empty()) std::ranges::copy(tasks, std::back_inserter(wanted));
  }
  std::vector<QueueEntry> entries;
  for (auto& [number, wanted] : by_job) {
    std::ranges::sort(wanted);
    wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
    auto job = retry_([&, id = std::to_string(number)] { return client_.job(id); });
    if (job || job.error().reason != Reason::not_found)
      add_entries(must(std::move(job)), wanted, entries);
  }
  return entries;
}

std::vector<QueueEntry> Queue::listed(ledger::JobQuery query) {
  std::vector<QueueEntry> entries;
  for_each_item(
      [&](const std::string& after) {
        query.after = after;
        return retry_([&] { return client_.search(query); });
      },
      [&](ledger::Job& job) { add_entries(std::move(job), {}, entries); });
  return entries;
}

const std::vector<ledger::Offer>& Queue::offers() {
  if (!offers_) {
    offers_.emplace();
    for_each_item(
        [&](const std::string& after) { return retry_([&] { return client_.offers(after); }); },
        [&](ledger::Offer& offer) { offers_->push_back(std::move(offer)); });
  }
  return *offers_;
}

void choose_unit(std::vector<QueueEntry>& entries, const Arguments& arguments) {
  const std::string unit =
      lower_case(arguments.get("units", arguments.has("noconvert") ? "m" : ""));
  if (unit.empty()) return;
  const std::size_t power = std::string_view{"kmgtp"}.find(unit.front());
  if (power == std::string_view::npos)
    throw Failure{Reason::invalid, "Invalid unit type " + in_quotes(unit), "use K, M, G, T or P"};
  for (QueueEntry& entry : entries) entry.unit = power;
}

std::vector<QueueEntry> unfolded(const std::vector<QueueEntry>& entries) {
  std::vector<QueueEntry> singles;
  for (QueueEntry entry : entries) {
    entry.is_range = false;
    if (entry.tasks.empty()) singles.push_back(entry);
    for (const TaskIndex index : std::exchange(entry.tasks, {}))
      singles.emplace_back(entry).tasks = {index};
  }
  return singles;
}

}  // namespace spillway::cli::slurm_commands
