// Pages of the jobs that a viewer may see.
#include <algorithm>
#include <limits>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/job_rows.hpp"
#include "ledger/books/pages.hpp"

namespace spillway::ledger {
namespace {

constexpr std::size_t dependency_bytes = 160;

// A statement for each case, so that each has its index. The search itself is left to `matches`,
// so that one that finds nothing is bounded too.
#define SPILLWAY_JOBS(whose, rest)                                   \
  Sql{"SELECT id, closed_at, state, tenant, name, project FROM jobs" \
      " WHERE id > $1 AND id < $2" whose rest " LIMIT $3"}
#define SPILLWAY_LISTS(whose)                                                        \
  Lists {                                                                            \
    SPILLWAY_JOBS(whose, " ORDER BY id"), SPILLWAY_JOBS(whose, " ORDER BY id DESC"), \
        SPILLWAY_JOBS(whose, " AND closed_at IS NULL ORDER BY id"),                  \
        SPILLWAY_JOBS(whose, " AND closed_at IS NULL ORDER BY id DESC")              \
  }

struct Lists {
  Sql all;
  Sql all_newest_first;
  Sql open;
  Sql open_newest_first;

  [[nodiscard]] Sql chosen_by(const JobQuery& query) const {
    if (query.only_open) return query.newest_first ? open_newest_first : open;
    return query.newest_first ? all_newest_first : all;
  }
};

struct Range {
  std::int64_t above = 0;
  std::int64_t below = std::numeric_limits<std::int64_t>::max();
};

std::int64_t items_max_of(const JobQuery& query) {
  return query.limit > 0 ? std::min(query.limit, limits::page_items) : limits::page_items;
}

// A store may fetch all of them at once.
Rows rows_seen_by(Store& store, const Party& viewer, const JobQuery& query, Range range) {
  const bool skips_some = query.since || query.only_unsuccessful || !query.text.empty();
  const std::int64_t rows_max = (skips_some ? limits::jobs_searched : items_max_of(query)) + 1;
  const auto list = [&](const Lists& lists, const auto&... whose) {
    return store.query(lists.chosen_by(query), range.above, range.below, rows_max, whose...);
  };
  if (!query.parent.empty())
    return list(SPILLWAY_LISTS(" AND parent = $4"), parse_integer(query.parent));
  if (viewer.delegation) {
    return list(SPILLWAY_LISTS(" AND tenant = $4 AND member = $5"), viewer.name,
                viewer.delegation->member);
  }
  if (viewer.role == Role::admin) return list(SPILLWAY_LISTS(""));
  if (viewer.role == Role::site) return list(SPILLWAY_LISTS(" AND site = $4"), viewer.name);
  return list(SPILLWAY_LISTS(" AND tenant = $4"), viewer.name);
}

bool is_unsuccessful(JobState state) {
  return is_final(state) && !is_one_of(state, JobState::completed, JobState::cancelled);
}

// The query's text is in lower case.
bool matches(const Rows& row, const Party& viewer, const JobQuery& query) {
  if (query.since && !row.is_null(1) && from_unix(row.integer(1)) < *query.since) return false;
  if (query.only_unsuccessful && !is_unsuccessful(from_name<JobState>(row.text(2)).value()))
    return false;
  const std::string_view text = query.text;
  if (text.empty() || text.substr(text.starts_with('#') ? 1 : 0) == std::to_string(row.integer(0)))
    return true;
  return (viewer.role != Role::tenant && row.text(3).contains(text)) ||
         lower_case(row.text(4)).contains(text) || lower_case(row.text(5)).contains(text);
}

// So that asking for today's jobs reads no years of history. Adding 0 keeps a planner from walking
// through all of the tenant's jobs in the order of their ids.
std::int64_t first_since(BooksState& books, const std::string& tenant, Timestamp since) {
  return books.store
      .integer(
          "SELECT min(id) FROM (SELECT min(id + 0) AS id FROM jobs"
          " WHERE tenant = $1 AND closed_at >= $2 UNION ALL SELECT min(id) FROM jobs"
          " WHERE tenant = $1 AND closed_at IS NULL) AS firsts",
          tenant, to_unix(since))
      .value_or(Range{}.below);
}

Page<Job> read_page(BooksState& books, const Party& viewer, const JobQuery& query, Range range) {
  const std::int64_t items_max = items_max_of(query);
  Page<Job> page;
  std::size_t bytes = 0;  // Of the two parts of a job that can be long.
  std::int64_t searched = 0;
  std::int64_t id = 0;
  for (auto rows = rows_seen_by(books.store, viewer, query, range); rows.next();) {
    if (std::ssize(page.items) == items_max || bytes >= limits::page_bytes ||
        searched++ == limits::jobs_searched) {
      page.next = std::to_string(id);
      break;
    }
    id = rows.integer(0);
    if (!matches(rows, viewer, query)) continue;
    const Job& job = page.items.emplace_back(summary_of(books, *job_numbered(books, id)));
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
  query.text = lower_case(query.text);
  if (viewer.delegation && query.parent.empty()) query.parent = viewer.delegation->head;
  return state_->store.read([&]() -> Result<Page<Job>> {
    if (!query.parent.empty()) {
      if (const auto head = job_seen_by(*state_, viewer, query.parent); !head)
        return fail(head.error());
    } else if (query.since && viewer.role == Role::tenant && range.above == 0) {
      range.above = first_since(*state_, viewer.name, *query.since) - 1;
    }
    return read_page(*state_, viewer, query, range);
  });
}

}  // namespace spillway::ledger
