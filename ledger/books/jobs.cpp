// Finding jobs, and showing them to those who may see them.
#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

std::optional<std::int64_t> integer_in(const sqlite::Rows& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional{row.integer(column)};
}

// A member sees its own jobs, and a workflow its head and children.
bool is_within(const Delegation& delegation, const JobRow& job) {
  if (delegation.head.empty()) return job.member == delegation.member;
  return job.signer == delegation.number || std::to_string(job.id) == delegation.head;
}

}  // namespace

Job summary_of(Store& store, const JobRow& job) {
  return summary_of(store, job, terms_of(store, job.id));
}

Job summary_of(Store& store, const JobRow& job, Terms terms) {
  return {.id = std::to_string(job.id),
          .request_id = job.request_id,
          .request = job.request,
          .intent = std::move(terms.intent),
          .tenant = job.tenant,
          .member = job.member,
          .parent = job.parent ? std::to_string(*job.parent) : "",
          .workflow = terms.workflow,
          .site = job.site,
          .name = std::move(terms.name),
          .project = std::move(terms.project),
          .partition = std::move(terms.partition),
          .resources = std::move(terms.resources),
          .array = std::move(terms.array),
          .conditions = std::move(terms.conditions),
          .places = std::move(terms.places),
          .status = job.status,
          .cancel_requested = job.cancel_requested,
          .on_hold = job.on_hold,
          .cost = job.paid,
          .held = job.held,
          .ceiling = terms.ceiling,
          .currency = store.settings.currency,
          .posted_at = terms.posted_at,
          .expires_at = job.expires_at};
}

void describe(Json& json, Terms& terms) {
  json.sparse("intent", terms.intent);
  json.sparse("name", terms.name);
  json.sparse("project", terms.project);
  json.field("partition", terms.partition);
  json.field("resources", terms.resources);
  json.sparse("array", terms.array);
  json.field("ceiling", terms.ceiling);
  json.field("posted_at", terms.posted_at);
  json.sparse("conditions", terms.conditions);
  json.sparse("places", terms.places);
  json.sparse("workflow", terms.workflow);
}

std::optional<JobRow> job_numbered(Store& store, std::int64_t id) {
  auto row = store.database.query(
      "SELECT tenant, site, request_id, request, is_array, expires_at, status, cancel_requested,"
      " held, paid, unpaid, closed_at, closed_by_ledger, on_hold, signer, member, parent,"
      " started, overdue_since, uncovered, logs_dropped FROM jobs WHERE id = ?",
      id);
  if (!row.next()) return std::nullopt;
  return JobRow{
      .id = id,
      .tenant = row.text(0),
      .site = row.text(1),
      .request_id = row.text(2),
      .request = row.text(3),
      .is_array = row.integer(4) != 0,
      .expires_at = from_unix(row.integer(5)),
      .status = stored<Status>(row.text(6)),
      .cancel_requested = row.integer(7) != 0,
      .held = {row.integer(8)},
      .paid = row.is_null(9) ? std::nullopt : std::optional{Money{row.integer(9)}},
      .unpaid = {row.integer(10)},
      .closed_at = from_unix(row.integer(11)),
      .closed_by_ledger = row.integer(12) != 0,
      .on_hold = row.integer(13) != 0,
      .signer = integer_in(row, 14),
      .member = row.text(15),
      .parent = integer_in(row, 16),
      .started = row.integer(17) != 0,
      .overdue_since = row.is_null(18) ? std::nullopt : std::optional{Millis{row.integer(18)}},
      .uncovered = {row.integer(19)},
      .logs_dropped = row.integer(20) != 0};
}

void save(Store& store, const JobRow& job) {
  store.database.run(
      "UPDATE jobs SET status = ?, cancel_requested = ?, held = ?, paid = ?, unpaid = ?,"
      " closed_at = ?, closed_by_ledger = ?, on_hold = ?, started = ?, overdue_since = ?,"
      " uncovered = ? WHERE id = ?",
      to_json(job.status), job.cancel_requested, job.held.micros,
      job.paid ? std::optional{job.paid->micros} : std::nullopt, job.unpaid.micros,
      is_final(job.status.state) ? std::optional{to_unix(job.closed_at)} : std::nullopt,
      job.closed_by_ledger, job.on_hold, job.started,
      job.overdue_since ? std::optional{job.overdue_since->count()} : std::nullopt,
      job.uncovered.micros, job.id);
  store.listener.job_changed(std::to_string(job.id));
}

std::optional<JobRow> job_of_site(Store& store, const std::string& site, const Digest& request) {
  const auto id =
      store.database.integer("SELECT id FROM jobs WHERE request = ? AND site = ?", request, site);
  return id ? job_numbered(store, *id) : std::nullopt;
}

std::optional<JobRow> job_of_tenant(Store& store, const std::string& tenant,
                                    const std::string& request_id) {
  const auto id = store.database.integer("SELECT id FROM jobs WHERE tenant = ? AND request_id = ?",
                                         tenant, request_id);
  return id ? job_numbered(store, *id) : std::nullopt;
}

Result<JobRow> job_seen_by(Store& store, const Party& viewer, const std::string& id) {
  auto job = job_numbered(store, parse_integer(id).value_or(0));
  if (job && std::to_string(job->id) == id &&
      (!viewer.delegation || is_within(*viewer.delegation, *job)) &&
      (viewer.role == Role::admin ||
       viewer.name == (viewer.role == Role::site ? job->site : job->tenant))) {
    return std::move(*job);
  }
  return fail(Reason::not_found, fmt::format("there is no job {} for this key", in_quotes(id)),
              "'spillway jobs' lists your jobs");
}

Terms terms_of(Store& store, std::int64_t job) {
  auto row = store.database.query("SELECT terms FROM requests WHERE job = ?", job);
  row.next();
  return stored<Terms>(row.text(0));
}

Job document_of(Store& store, const JobRow& job) {
  Job document = summary_of(store, job);
  auto rows =
      store.database.query("SELECT event FROM events WHERE job = ? ORDER BY number", job.id);
  while (rows.next()) document.timeline.push_back(stored<Event>(rows.text(0)));
  return document;
}

Result<Job> Books::job(const Party& viewer, const std::string& id) {
  return store_->database.read([&]() -> Result<Job> {
    const auto found = job_seen_by(*store_, viewer, id);
    if (!found) return fail(found.error());
    return document_of(*store_, *found);
  });
}

Result<std::optional<Job>> Books::job_by_request_id(const std::string& tenant,
                                                    const std::string& request_id) {
  return store_->database.read([&]() -> Result<std::optional<Job>> {
    const auto found = job_of_tenant(*store_, tenant, request_id);
    if (!found) return std::nullopt;
    return document_of(*store_, *found);
  });
}

}  // namespace spillway::ledger
