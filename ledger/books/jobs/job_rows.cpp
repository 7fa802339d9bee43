#include "ledger/books/jobs/job_rows.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/amendments.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/parties/members.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

std::optional<std::int64_t> integer_in(const Rows& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional{row.integer(column)};
}

// A member sees its own jobs, and a workflow its head and children.
bool is_within(const Delegation& delegation, const JobRow& job) {
  if (delegation.head.empty()) return job.member == delegation.member;
  return job.signer == delegation.number || std::to_string(job.id) == delegation.head;
}

// Since the job was last saved.
GrantUse change_in_use(BooksState& books, const JobRow& job) {
  auto saved = books.store.query("SELECT held, paid, closed_at FROM jobs WHERE id = $1", job.id);
  saved.next();
  return {.held = job.held - Money{saved.integer(0)},
          .paid = job.paid.value_or(Money{}) - Money{saved.integer(1)},
          .open_jobs = (is_final(job.status.state) ? 0 : 1) - (saved.is_null(2) ? 1 : 0)};
}

}  // namespace

Job summary_of(BooksState& books, const JobRow& job) {
  return summary_of(books, job, terms_of(books, job.id));
}

Job summary_of(BooksState& books, const JobRow& job, Terms terms) {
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
          .labels = std::move(terms.labels),
          .status = job.status,
          .cancel_requested = job.cancel_requested,
          .on_hold = job.on_hold,
          .cost = job.paid,
          .held = job.held,
          .ceiling = terms.ceiling,
          .currency = books.settings.currency,
          .posted_at = terms.posted_at,
          .expires_at = job.expires_at,
          .max_cost = terms.max_cost,
          .rerun_of = std::move(terms.rerun_of),
          .site_trouble = is_final(job.status.state) ? "" : trouble_at(books, job.site)};
}

Terms terms_in(const JobRequest& request, Timestamp posted_at, Labels labels) {
  const JobSpec& spec = request.spec;
  return {.intent = request.intent,
          .name = spec.name,
          .project = spec.project,
          .partition = spec.partition,
          .resources = spec.resources,
          .array = spec.array,
          .ceiling = request.ceiling,
          .posted_at = posted_at,
          .conditions = spec.conditions,
          .places = {spec.site_folder + spec.folder, spec.input, spec.output, spec.error},
          .workflow = spec.workflow,
          .prices = request.prices,
          .max_cost = spec.max_cost,
          .rerun_of = spec.rerun_of.value_or(Rerun{}).job,
          .move = request.move,
          .labels = std::move(labels)};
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
  json.sparse("prices", terms.prices);
  json.sparse("max_cost", terms.max_cost);
  json.sparse("rerun_of", terms.rerun_of);
  json.sparse("move", terms.move);
  json.sparse("labels", terms.labels);
}

std::optional<JobRow> job_numbered(BooksState& books, std::int64_t id) {
  auto row = books.store.query(
      "SELECT tenant, site, request_id, request, is_array, expires_at, status,"
      " cancel_requested, held, paid, unpaid, closed_at, closed_by_ledger, on_hold, signer,"
      " member, parent, started, overdue_since, uncovered, logs_dropped, fee_percent FROM jobs"
      " WHERE id = $1",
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
      .logs_dropped = row.integer(20) != 0,
      .fee_percent = {row.integer(21)}};
}

void save(BooksState& books, const JobRow& job) {
  if (job.signer) count_against_grants(books, *job.signer, change_in_use(books, job));
  books.store.run(
      "UPDATE jobs SET status = $1, cancel_requested = $2, held = $3, paid = $4, unpaid = $5,"
      " closed_at = $6, closed_by_ledger = $7, on_hold = $8, started = $9,"
      " overdue_since = $10, uncovered = $11, state = $12 WHERE id = $13",
      to_json(job.status), job.cancel_requested, job.held.micros,
      job.paid ? std::optional{job.paid->micros} : std::nullopt, job.unpaid.micros,
      is_final(job.status.state) ? std::optional{to_unix(job.closed_at)} : std::nullopt,
      job.closed_by_ledger, job.on_hold, job.started,
      job.overdue_since ? std::optional{job.overdue_since->count()} : std::nullopt,
      job.uncovered.micros, name_of(job.status.state), job.id);
  books.listener.job_changed(std::to_string(job.id));
}

std::optional<JobRow> job_of_site(BooksState& books, const std::string& site,
                                  const Digest& request) {
  const auto id =
      books.store.integer("SELECT id FROM jobs WHERE request = $1 AND site = $2", request, site);
  return id ? job_numbered(books, *id) : std::nullopt;
}

std::optional<JobRow> job_of_tenant(BooksState& books, const std::string& tenant,
                                    const std::string& request_id) {
  const auto id = books.store.integer("SELECT id FROM jobs WHERE tenant = $1 AND request_id = $2",
                                      tenant, request_id);
  return id ? job_numbered(books, *id) : std::nullopt;
}

Result<JobRow> job_seen_by(BooksState& books, const Party& viewer, const std::string& id) {
  auto job = job_numbered(books, parse_integer(id).value_or(0));
  if (job && std::to_string(job->id) == id &&
      (!viewer.delegation || is_within(*viewer.delegation, *job)) &&
      (viewer.role == Role::admin ||
       viewer.name == (viewer.role == Role::site ? job->site : job->tenant))) {
    return std::move(*job);
  }
  return fail(Reason::not_found, fmt::format("there is no job {} for this key", in_quotes(id)),
              "'spillway jobs' lists your jobs");
}

Terms terms_of(BooksState& books, std::int64_t job) {
  auto row = books.store.query("SELECT terms FROM requests WHERE job = $1", job);
  row.next();
  return stored<Terms>(row.text(0));
}

std::string signed_request_of(BooksState& books, std::int64_t job) {
  auto row = books.store.query("SELECT signed FROM requests WHERE job = $1", job);
  row.next();
  return row.text(0);
}

Job document_of(BooksState& books, const JobRow& job) {
  const Terms terms = terms_of(books, job.id);
  Job document = summary_of(books, job, terms);
  document.prices = terms.prices;
  document.amendment = last_amendment(books, job);
  if (terms.move && !job.started) add_moves_to(books, job, document);
  auto rows = books.store.query("SELECT event FROM events WHERE job = $1 ORDER BY number", job.id);
  while (rows.next()) document.timeline.push_back(stored<Event>(rows.text(0)));
  return document;
}

Result<Job> Books::job(const Party& viewer, const std::string& id) {
  return state_->store.read([&]() -> Result<Job> {
    const auto found = job_seen_by(*state_, viewer, id);
    if (!found) return fail(found.error());
    return document_of(*state_, *found);
  });
}

Result<std::optional<Job>> Books::job_by_request_id(const std::string& tenant,
                                                    const std::string& request_id) {
  return state_->store.read([&]() -> Result<std::optional<Job>> {
    const auto found = job_of_tenant(*state_, tenant, request_id);
    if (!found) return std::nullopt;
    return document_of(*state_, *found);
  });
}

}  // namespace spillway::ledger
