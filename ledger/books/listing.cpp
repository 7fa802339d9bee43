// Pages of the jobs that a viewer may see.
#include <limits>

#include "core/base/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

constexpr std::size_t dependency_bytes = 160;

// Each text is a literal of its own, so that it is prepared once and finds its index. The second
// column says whether the job matches, so that the caller can bound a search that finds nothing.
#define SPILLWAY_JOBS_WHERE(condition)                                                        \
  "SELECT id, CASE WHEN closed_at < ?7 THEN 0"                                                \
  " WHEN ?3 AND status ->> 'state' NOT IN ('failed', 'timeout', 'rejected', 'lost') THEN 0"   \
  " WHEN ?4 = '' OR ?4 IN (id || '', '#' || id) OR (?5 AND instr(tenant, ?4)) THEN 1"         \
  " ELSE (SELECT instr(lower(terms ->> 'name'), ?4) OR instr(lower(terms ->> 'project'), ?4)" \
  " FROM requests WHERE job = id) IS TRUE END FROM jobs WHERE id > ?2 AND id < ?8 AND " condition
#define SPILLWAY_JOB_IDS(whose)                                                                \
  std::array {                                                                                 \
    SPILLWAY_JOBS_WHERE(whose " ORDER BY id"), SPILLWAY_JOBS_WHERE(whose " ORDER BY id DESC"), \
        SPILLWAY_JOBS_WHERE(whose " AND closed_at IS NULL ORDER BY id"),                       \
        SPILLWAY_JOBS_WHERE(whose " AND closed_at IS NULL ORDER BY id DESC")                   \
  }

enum class Whose { market, site, tenant, member, parent };

struct Range {
  std::int64_t above = 0;
  std::int64_t below = std::numeric_limits<std::int64_t>::max();
};

sqlite::Rows ids_seen_by(sqlite::Database& database, const Party& viewer, const JobQuery& query,
                         Range range) {
  static constexpr std::array by_whose{SPILLWAY_JOB_IDS("TRUE"), SPILLWAY_JOB_IDS("site = ?1"),
                                       SPILLWAY_JOB_IDS("tenant = ?1"),
                                       SPILLWAY_JOB_IDS("tenant = ?1 AND member = ?6"),
                                       SPILLWAY_JOB_IDS("parent = CAST(?6 AS INTEGER)")};
  auto whose = static_cast<Whose>(viewer.role);
  if (viewer.delegation) whose = Whose::member;
  if (!query.parent.empty()) whose = Whose::parent;
  const auto& texts = by_whose.at(static_cast<std::size_t>(whose));
  return database.query(texts.at((query.only_open ? 2U : 0U) + (query.newest_first ? 1U : 0U)),
                        viewer.name, range.above, query.only_unsuccessful, lower_case(query.text),
                        viewer.role != Role::tenant,
                        whose == Whose::member ? viewer.delegation->member : query.parent,
                        to_unix(query.since.value_or(Timestamp{})), range.below);
}

// So that asking for today's jobs reads no years of history.
std::int64_t first_since(Store& store, const std::string& tenant, Timestamp since) {
  return store.database
      .integer(
          "SELECT min(id) FROM (SELECT min(id) AS id FROM jobs INDEXED BY jobs_by_end WHERE tenant "
          "= ?1 AND closed_at >= ?2"
          " UNION ALL SELECT min(id) FROM jobs WHERE tenant = ?1 AND closed_at IS NULL)",
          tenant, to_unix(since))
      .value_or(Range{}.below);
}

Page<Job> read_page(Store& store, const Party& viewer, const JobQuery& query, Range range) {
  const std::int64_t items_max =
      query.limit > 0 ? std::min(query.limit, limits::page_items) : limits::page_items;
  Page<Job> page;
  std::size_t bytes = 0;  // Of the two parts of a job that can be long.
  std::int64_t searched = 0;
  std::int64_t id = 0;
  for (auto ids = ids_seen_by(store.database, viewer, query, range); ids.next();) {
    if (std::ssize(page.items) == items_max || bytes >= limits::page_bytes ||
        searched++ == limits::jobs_searched) {
      page.next = std::to_string(id);
      break;
    }
    id = ids.integer(0);
    if (ids.integer(1) == 0) continue;
    const Job& job = page.items.emplace_back(summary_of(store, *job_numbered(store, id)));
    if (job.array) bytes += job.array->indexes.size();
    bytes += job.conditions.dependencies.size() * dependency_bytes;
  }
  return page;
}

}  // namespace

Result<Page<Job>> Books::jobs(const Party& viewer, JobQuery query) {
  Range range;
  std::int64_t& bound = query.newest_first ? range.below : range.above;
  const auto last = number_in_cursor(query.after, bound);
  if (!last) return fail(last.error());
  bound = *last;
  if (viewer.delegation && query.parent.empty()) query.parent = viewer.delegation->head;
  return store_->database.read([&]() -> Result<Page<Job>> {
    if (!query.parent.empty()) {
      if (const auto head = job_seen_by(*store_, viewer, query.parent); !head)
        return fail(head.error());
    } else if (query.since && viewer.role == Role::tenant && range.above == 0) {
      range.above = first_since(*store_, viewer.name, *query.since) - 1;
    }
    return read_page(*store_, viewer, query, range);
  });
}

}  // namespace spillway::ledger
