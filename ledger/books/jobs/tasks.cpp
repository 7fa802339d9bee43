#include "ledger/books/jobs/tasks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/pages.hpp"
#include "ledger/books/sites/feed.hpp"

namespace spillway::ledger {
namespace {

const std::vector<TaskIndex>& indexes_of(BooksState& books, const JobRow& job) {
  static const std::vector<TaskIndex> single{0};
  if (!job.is_array) return single;
  if (books.last_array.first != job.request) {
    books.last_array = {job.request, parse_indexes(terms_of(books, job.id).array->indexes).value()};
  }
  return books.last_array.second;
}

Status derived(const Status& job, std::optional<Status> reported) {
  // That is no end of the task's own, since it may yet run at another site.
  if (reported && reported->reason_code == ReasonCode::withdrawn &&
      (!is_final(job.state) || job.state == JobState::cancelled))
    reported.reset();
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
  status.explain(job.explanation());
  status.ended_at = job.ended_at;
  status.expected_start = job.expected_start;
  status.slurm_says = is_final(job.state) ? "" : job.slurm_says;
  return status;
}

constexpr std::string_view withdrawn = "withdrawn";

// `stored` is the column `state`, and empty for a task that the site has not reported.
JobState state_of(const JobRow& job, std::string_view stored) {
  if (!job.is_array) return job.status.state;
  std::optional<Status> reported;
  if (!stored.empty())
    reported.emplace().state = from_name<JobState>(stored).value_or(JobState::cancelled);
  if (stored == withdrawn) reported->reason_code = ReasonCode::withdrawn;
  return derived({.state = job.status.state}, reported).state;
}

// One more than a page holds, if there are that many.
std::vector<TaskIndex> indexes_after(BooksState& books, const JobRow& job, TaskIndex last,
                                     std::optional<JobState> only) {
  std::set<TaskIndex> exceptions;
  const bool unreported_fit = !only || state_of(job, "") == only;
  if (only) {
    for (auto rows = books.store.query(
             "SELECT task, state FROM tasks WHERE job = $1 AND task > $2 ORDER BY task", job.id,
             last);
         rows.next();) {
      if ((state_of(job, rows.text(1)) == only) != unreported_fit)
        exceptions.insert(rows.integer(0));
    }
  }
  const auto& all = indexes_of(books, job);
  std::vector<TaskIndex> found;
  for (auto index = std::ranges::upper_bound(all, last);
       index != all.end() && std::ssize(found) <= limits::page_items; ++index) {
    if (exceptions.contains(*index) != unreported_fit) found.push_back(*index);
  }
  return found;
}

Result<JobRow> array_with(BooksState& books, const Party& viewer, const std::string& id,
                          TaskIndex task) {
  auto job = job_seen_by(books, viewer, id);
  if (!job || (job->is_array && has_task(books, *job, task))) return job;
  if (!job->is_array) {
    return fail(Reason::not_found, fmt::format("job {} is not an array", id),
                fmt::format("name it as {}", id));
  }
  return fail(Reason::not_found, fmt::format("job {} has no task {}", id, task),
              "its tasks are " + in_quotes(terms_of(books, job->id).array->indexes));
}

}  // namespace

bool has_task(BooksState& books, const JobRow& job, TaskIndex task) {
  return std::ranges::binary_search(indexes_of(books, job), task);
}

Task task_of(BooksState& books, const JobRow& job, TaskIndex task) {
  if (!job.is_array) return {{task, job.status}, job.paid};
  std::optional<Status> reported;
  std::optional<Money> cost;
  auto row = books.store.query("SELECT status, paid FROM tasks WHERE job = $1 AND task = $2",
                               job.id, task);
  if (row.next()) {
    if (!row.is_null(0)) reported = stored<Status>(row.text(0));
    if (!row.is_null(1)) cost = Money{row.integer(1)};
  }
  Status status = derived(job.status, reported);
  if (!cost && is_final(status.state)) cost = Money{};
  return {{task, std::move(status)}, cost};
}

void change_task_status(BooksState& books, const JobRow& job, TaskIndex task,
                        const Status& status) {
  if (!job.is_array || !has_task(books, job, task)) return;
  books.store.run(
      "INSERT INTO tasks (job, task, status, is_final, state) VALUES ($1, $2, $3, $4, $5)"
      " ON CONFLICT (job, task) DO UPDATE SET status = $3, is_final = $4, state = $5"
      " WHERE tasks.is_final = 0",
      job.id, task, to_json(status), is_final(status.state),
      status.reason_code == ReasonCode::withdrawn ? withdrawn : name_of(status.state));
}

void add_task_cost(BooksState& books, const JobRow& job, TaskIndex task, Money amount) {
  if (!job.is_array || !has_task(books, job, task)) return;
  const Money before{
      books.store.integer("SELECT paid FROM tasks WHERE job = $1 AND task = $2", job.id, task)
          .value_or(0)};
  const Money paid = std::clamp(before + amount, Money{}, job.paid.value_or(Money{}));
  books.store.run(
      "INSERT INTO tasks (job, task, paid) VALUES ($1, $2, $3) ON CONFLICT (job, task)"
      " DO UPDATE SET paid = $3",
      job.id, task, paid.micros);
}

Result<Task> Books::task(const Party& viewer, const std::string& id, TaskIndex index) {
  return state_->store.read([&]() -> Result<Task> {
    const auto job = array_with(*state_, viewer, id, index);
    if (!job) return fail(job.error());
    return task_of(*state_, *job, index);
  });
}

Result<Task> Books::cancel_task(const std::string& tenant, const std::string& id, TaskIndex index) {
  BooksState& books = *state_;
  return books.store.write([&]() -> Result<Task> {
    const auto job = array_with(books, {.role = Role::tenant, .name = tenant}, id, index);
    if (!job) return fail(job.error());
    Task task = task_of(books, *job, index);
    if (is_final(task.status.status.state)) return task;
    const auto is_news = books.store.integer(
        "INSERT INTO tasks (job, task, cancel_requested) VALUES ($1, $2, 1)"
        " ON CONFLICT (job, task) DO UPDATE SET cancel_requested = 1"
        " WHERE tasks.cancel_requested = 0 RETURNING task",
        job->id, index);
    if (is_news) add_to_feed(books, FeedKind::cancel_task, *job, index);
    return task;
  });
}

Result<Page<Task>> Books::tasks(const Party& viewer, const std::string& id,
                                const std::string& after, std::optional<JobState> only) {
  const auto last = number_in_cursor(after, -1);
  if (!last) return fail(last.error());
  return state_->store.read([&]() -> Result<Page<Task>> {
    const auto found = job_seen_by(*state_, viewer, id);
    if (!found) return fail(found.error());
    Page<Task> page;
    for (const TaskIndex index : indexes_after(*state_, *found, *last, only)) {
      if (std::ssize(page.items) == limits::page_items) {
        page.next = std::to_string(page.items.back().status.task);
      } else {
        page.items.push_back(task_of(*state_, *found, index));
      }
    }
    return page;
  });
}

Result<std::map<std::string, std::int64_t>> Books::task_counts(const Party& viewer,
                                                               const std::string& id) {
  return state_->store.read([&]() -> Result<std::map<std::string, std::int64_t>> {
    const auto job = job_seen_by(*state_, viewer, id);
    if (!job) return fail(job.error());
    std::map<std::string, std::int64_t> counts;
    std::int64_t unreported = std::ssize(indexes_of(*state_, *job));
    for (auto rows = state_->store.query(
             "SELECT state, count(*) FROM tasks WHERE job = $1 GROUP BY state", job->id);
         rows.next();) {
      counts[std::string{name_of(state_of(*job, rows.text(0)))}] += rows.integer(1);
      unreported -= rows.integer(1);
    }
    if (unreported > 0) counts[std::string{name_of(state_of(*job, ""))}] += unreported;
    return counts;
  });
}

}  // namespace spillway::ledger
