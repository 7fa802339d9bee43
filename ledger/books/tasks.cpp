// The state and cost of each task. A job that is no array is its own task 0.
#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

const std::vector<TaskIndex>& indexes_of(Store& store, const JobRow& job) {
  static const std::vector<TaskIndex> single{0};
  if (!job.is_array) return single;
  if (store.last_array.first != job.request) {
    store.last_array = {job.request, parse_indexes(terms_of(store, job.id).array->indexes).value()};
  }
  return store.last_array.second;
}

Status derived(const Status& job, const std::optional<Status>& reported) {
  if (reported && (is_final(reported->state) || !is_final(job.state))) return *reported;
  if (job.state == JobState::running) {
    const Explanation why = job.waiting_tasks.value_or(Explanation{});
    return {.state = JobState::pending,
            .reason = why.text,
            .reason_code = why.code,
            .expected_start = job.expected_start,
            .slurm_says = job.slurm_says};
  }
  Status status = reported.value_or(Status{});
  status.state = job.state;
  status.reason = job.reason;
  status.ended_at = job.ended_at;
  status.expected_start = job.expected_start;
  status.slurm_says = is_final(job.state) ? "" : job.slurm_says;
  return status;
}

Result<JobRow> array_with(Store& store, const Party& viewer, const std::string& id,
                          TaskIndex task) {
  auto job = job_seen_by(store, viewer, id);
  if (!job || (job->is_array && has_task(store, *job, task))) return job;
  if (!job->is_array) {
    return fail(Reason::not_found, fmt::format("job {} is not an array", id),
                fmt::format("name it as {}", id));
  }
  return fail(Reason::not_found, fmt::format("job {} has no task {}", id, task),
              "its tasks are " + in_quotes(terms_of(store, job->id).array->indexes));
}

}  // namespace

bool has_task(Store& store, const JobRow& job, TaskIndex task) {
  return std::ranges::binary_search(indexes_of(store, job), task);
}

Task task_of(Store& store, const JobRow& job, TaskIndex task) {
  if (!job.is_array) return {{task, job.status}, job.paid};
  std::optional<Status> reported;
  std::optional<Money> cost;
  auto row = store.database.query("SELECT status, paid FROM tasks WHERE job = ? AND task = ?",
                                  job.id, task);
  if (row.next()) {
    if (!row.is_null(0)) reported = stored<Status>(row.text(0));
    if (!row.is_null(1)) cost = Money{row.integer(1)};
  }
  Status status = derived(job.status, reported);
  if (!cost && is_final(status.state)) cost = Money{};
  return {{task, std::move(status)}, cost};
}

void change_task_status(Store& store, const JobRow& job, TaskIndex task, const Status& status) {
  if (!job.is_array || !has_task(store, job, task)) return;
  store.database.run(
      "INSERT INTO tasks (job, task, status, is_final) VALUES (?1, ?2, ?3, ?4)"
      " ON CONFLICT DO UPDATE SET status = ?3, is_final = ?4 WHERE NOT is_final",
      job.id, task, to_json(status), is_final(status.state));
}

void add_task_cost(Store& store, const JobRow& job, TaskIndex task, Money amount) {
  if (!job.is_array || !has_task(store, job, task)) return;
  store.database.run(
      "INSERT INTO tasks (job, task, paid) VALUES (?1, ?2, max(0, ?3))"
      " ON CONFLICT DO UPDATE SET paid = max(0, min(coalesce(paid, 0) + ?3, ?4))",
      job.id, task, amount.micros, job.paid.value_or(Money{}).micros);
}

Result<Task> Books::task(const Party& viewer, const std::string& id, TaskIndex index) {
  return store_->database.read([&]() -> Result<Task> {
    const auto job = array_with(*store_, viewer, id, index);
    if (!job) return fail(job.error());
    return task_of(*store_, *job, index);
  });
}

Result<Task> Books::cancel_task(const std::string& tenant, const std::string& id, TaskIndex index) {
  Store& store = *store_;
  return store.database.write([&]() -> Result<Task> {
    const auto job = array_with(store, {.role = Role::tenant, .name = tenant}, id, index);
    if (!job) return fail(job.error());
    Task task = task_of(store, *job, index);
    if (is_final(task.status.status.state)) return task;
    const auto is_news = store.database.run(
        "INSERT INTO tasks (job, task, cancel_requested) VALUES (?, ?, 1)"
        " ON CONFLICT DO UPDATE SET cancel_requested = 1 WHERE NOT cancel_requested",
        job->id, index);
    if (is_news > 0) add_to_feed(store, FeedKind::cancel_task, *job, index);
    return task;
  });
}

Result<Page<Task>> Books::tasks(const Party& viewer, const std::string& id,
                                const std::string& after) {
  const auto last = number_in_cursor(after, -1);
  if (!last) return fail(last.error());
  return store_->database.read([&]() -> Result<Page<Task>> {
    const auto found = job_seen_by(*store_, viewer, id);
    if (!found) return fail(found.error());
    const auto& indexes = indexes_of(*store_, *found);
    Page<Task> page;
    auto index = std::ranges::upper_bound(indexes, *last);
    for (; index != indexes.end() && std::ssize(page.items) < limits::page_items; ++index) {
      page.items.push_back(task_of(*store_, *found, *index));
    }
    if (index != indexes.end()) page.next = std::to_string(page.items.back().status.task);
    return page;
  });
}

}  // namespace spillway::ledger
