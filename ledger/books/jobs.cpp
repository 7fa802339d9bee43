// Finding jobs, and showing them to those who may see them.
#include <fmt/core.h>

#include "core/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

constexpr std::size_t dependency_bytes = 160;

Job summary_of(Store& store, const JobRow& job) {
  Terms terms = terms_of(store, job.id);
  return {.id = std::to_string(job.id),
          .request_id = job.request_id,
          .request = job.request,
          .intent = std::move(terms.intent),
          .tenant = job.tenant,
          .site = job.site,
          .name = std::move(terms.name),
          .project = std::move(terms.project),
          .partition = std::move(terms.partition),
          .resources = std::move(terms.resources),
          .array = std::move(terms.array),
          .conditions = std::move(terms.conditions),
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

// Each text is a literal of its own, so that it is prepared once and finds its index. The second
// column says whether the job matches, so that the caller can bound a search that finds nothing.
#define SPILLWAY_JOBS_WHERE(condition)                                                        \
  "SELECT id, CASE WHEN ?3 AND status ->> 'state' NOT IN ('failed', 'timeout', 'rejected', "  \
  "'lost')"                                                                                   \
  " THEN 0 WHEN ?4 = '' OR ?4 IN (id || '', '#' || id) OR (?5 AND instr(tenant, ?4)) THEN 1"  \
  " ELSE (SELECT instr(lower(terms ->> 'name'), ?4) OR instr(lower(terms ->> 'project'), ?4)" \
  " FROM requests WHERE job = id) IS TRUE END FROM jobs WHERE " condition
#define SPILLWAY_JOB_IDS(whose)                                                          \
  std::array {                                                                           \
    SPILLWAY_JOBS_WHERE(whose " AND id > ?2 ORDER BY id"),                               \
        SPILLWAY_JOBS_WHERE(whose " AND id < ?2 ORDER BY id DESC"),                      \
        SPILLWAY_JOBS_WHERE(whose " AND closed_at IS NULL AND id > ?2 ORDER BY id"),     \
        SPILLWAY_JOBS_WHERE(whose " AND closed_at IS NULL AND id < ?2 ORDER BY id DESC") \
  }

sqlite::Rows ids_seen_by(sqlite::Database& database, const Party& viewer, const JobQuery& query,
                         std::int64_t after) {
  static constexpr std::array by_role{SPILLWAY_JOB_IDS("?1 = ?1"), SPILLWAY_JOB_IDS("site = ?1"),
                                      SPILLWAY_JOB_IDS("tenant = ?1")};
  const auto& texts = by_role.at(static_cast<std::size_t>(viewer.role));
  return database.query(texts.at((query.only_open ? 2U : 0U) + (query.newest_first ? 1U : 0U)),
                        viewer.name, after, query.only_unsuccessful, lower_case(query.text),
                        viewer.role != Role::tenant);
}

}  // namespace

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
}

std::optional<JobRow> job_numbered(Store& store, std::int64_t id) {
  auto row = store.database.query(
      "SELECT tenant, site, request_id, request, is_array, expires_at, status, cancel_requested,"
      " held, paid, unpaid, closed_at, closed_by_ledger, on_hold FROM jobs WHERE id = ?",
      id);
  if (!row.next()) return std::nullopt;
  return JobRow{.id = id,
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
                .on_hold = row.integer(13) != 0};
}

void save(Store& store, const JobRow& job) {
  store.database.run(
      "UPDATE jobs SET status = ?, cancel_requested = ?, held = ?, paid = ?, unpaid = ?,"
      " closed_at = ?, closed_by_ledger = ?, on_hold = ? WHERE id = ?",
      to_json(job.status), job.cancel_requested, job.held.micros,
      job.paid ? std::optional{job.paid->micros} : std::nullopt, job.unpaid.micros,
      is_final(job.status.state) ? std::optional{to_unix(job.closed_at)} : std::nullopt,
      job.closed_by_ledger, job.on_hold, job.id);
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

Result<Page<Job>> Books::jobs(const Party& viewer, const JobQuery& query) {
  const auto last = number_in_cursor(
      query.after, query.newest_first ? std::numeric_limits<std::int64_t>::max() : 0);
  if (!last) return fail(last.error());
  return store_->database.read([&]() -> Result<Page<Job>> {
    Page<Job> page;
    std::size_t bytes = 0;  // Of the two parts of a job that can be long.
    std::int64_t searched = 0;
    std::int64_t id = 0;
    for (auto ids = ids_seen_by(store_->database, viewer, query, *last); ids.next();) {
      if (std::ssize(page.items) ==
              (query.limit > 0 ? std::min(query.limit, limits::page_items) : limits::page_items) ||
          bytes >= limits::page_bytes || searched++ == limits::jobs_searched) {
        page.next = std::to_string(id);
        break;
      }
      id = ids.integer(0);
      if (ids.integer(1) == 0) continue;
      const Job& job = page.items.emplace_back(summary_of(*store_, *job_numbered(*store_, id)));
      if (job.array) bytes += job.array->indexes.size();
      bytes += job.conditions.dependencies.size() * dependency_bytes;
    }
    return page;
  });
}

}  // namespace spillway::ledger
