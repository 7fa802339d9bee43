#include "ledger/books/sites/feed.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "ledger/books/books.hpp"
#include "ledger/books/jobs/amendments.hpp"
#include "ledger/books/jobs/moves.hpp"
#include "ledger/books/jobs/tasks.hpp"
#include "ledger/books/money/accounts.hpp"
#include "ledger/books/parties/keys.hpp"
#include "ledger/books/sites/sites.hpp"

namespace spillway::ledger {
namespace {

constexpr std::int64_t pruned_rows_per_sweep = 2048;
constexpr Seconds prune_interval = std::chrono::hours{1};

void append(BooksState& books, const std::string& site, FeedKind kind, const JobRow* job,
            TaskIndex task, const std::optional<std::string>& tenant) {
  books.store.run(
      "INSERT INTO feed (site, position, mark, kind, job, task, tenant, at, request) VALUES ($1,"
      " (SELECT coalesce(max(position), 0) + 1 FROM feed WHERE site = $1),"
      " $2, $3, $4, $5, $6, $7, $8)",
      site, books.settings.random_token(), name_of(kind),
      job ? std::optional{job->id} : std::nullopt, task, tenant, to_unix(books.clock.now()),
      job ? std::optional{job->request} : std::nullopt);
  books.sites.at(site).feed_end.reset();
  books.listener.feed_grew(site);
}

std::vector<JobState> precedents_of(BooksState& books, const std::string& site,
                                    const Terms& terms) {
  std::vector<JobState> states;
  for (const Dependency& each : terms.conditions.dependencies) {
    const auto precedent = job_of_site(books, site, each.request);
    if (!precedent) {
      states.push_back(JobState::lost);  // By a restore.
    } else {
      states.push_back(each.task ? task_of(books, *precedent, *each.task).status.status.state
                                 : precedent->status.state);
    }
  }
  return states;
}

bool has_credit(BooksState& books, const std::string& tenant) {
  const Balance credit = balance_sheet(books, Role::tenant, tenant);
  return credit.available + credit.held > Money{};
}

void add_request(BooksState& books, const std::string& site, std::int64_t job, FeedEntry& entry) {
  const Terms terms = terms_of(books, job);
  // One that the site has reported on can have moved only with the site's knowledge.
  entry.is_withheld = terms.move && is_withheld(books, job) &&
                      job_numbered(books, job)->status.state == JobState::posted;
  if (!entry.is_withheld) entry.signed_request = signed_request_of(books, job);
  entry.precedents = precedents_of(books, site, terms);
  entry.posted_at = terms.posted_at;
  entry.is_unfunded = terms.ceiling == Money{} && !has_credit(books, entry.tenant);
  entry.handovers = handovers_of(books, entry.tenant);
}

Result<FeedPage> read_feed_page(BooksState& books, const std::string& site,
                                const std::string& cursor, const Features& features) {
  if (books.sites.at(site).feed_end == cursor)
    return FeedPage{.cursor = cursor, .now = books.clock.now()};
  const auto position = feed_position(books, site, cursor);
  if (!position) return fail(position.error());
  books.sites.at(site).feed_read_through = *position;
  books.sites.at(site).has_followed = true;
  FeedPage page{.cursor = cursor, .now = books.clock.now()};
  auto rows = books.store.query(
      "SELECT position || '.' || mark, kind, job, task, feed.request, coalesce(jobs.tenant,"
      " feed.tenant), cancel_requested, closed_at, on_hold, at, jobs.site"
      " FROM feed LEFT JOIN jobs ON jobs.id = job WHERE feed.site = $1 AND position > $2"
      " ORDER BY position LIMIT $3",
      site, *position, static_cast<std::int64_t>(limits::feed_page_entries) + 1);
  for (std::size_t seen = 0, bytes = 0; rows.next(); ++seen) {
    page.more = seen == limits::feed_page_entries || bytes >= limits::page_bytes;
    if (page.more) break;
    page.cursor = rows.text(0);
    FeedEntry entry{.kind = from_name<FeedKind>(rows.text(1)).value(),
                    .job = rows.text(2),
                    .request = rows.text(4),
                    .task = rows.integer(3),
                    .held = rows.integer(8) != 0};
    if (is_cancel(entry.kind) && !rows.is_null(9)) entry.cancelled_at = from_unix(rows.integer(9));
    if (entry.kind == FeedKind::handover) {
      if (!supports(features, Feature::tenant_keys)) continue;
      entry.tenant = rows.text(5);
      entry.handovers = handovers_of(books, entry.tenant);
    }
    if (entry.kind == FeedKind::amend) {
      if (!rows.is_null(7)) continue;
      entry.amendment = amendment_in_force(books, rows.integer(2));
      entry.proposal = proposal_of(books, rows.integer(2));
      entry.handovers = handovers_of(books, rows.text(5));
      bytes += entry.amendment.size() + entry.proposal.size();
    }
    if (entry.kind == FeedKind::request) {
      if (!rows.is_null(7) || rows.text(10) != site) continue;
      entry.tenant = rows.text(5);
      entry.cancelled = rows.integer(6) != 0;
      add_request(books, site, rows.integer(2), entry);
      bytes += entry.signed_request.size();
      std::int64_t& handed_through = books.sites.at(site).handed_through;
      handed_through = std::max(handed_through, rows.integer(2));
    }
    page.entries.push_back(std::move(entry));
  }
  if (page.cursor == cursor) books.sites.at(site).feed_end = cursor;
  return page;
}

}  // namespace

Result<std::int64_t> feed_position(BooksState& books, const std::string& site,
                                   const std::string& cursor) {
  if (cursor.empty()) return 0;
  const std::int64_t position = parse_integer(cursor.substr(0, cursor.find('.'))).value_or(0);
  if (books.store.integer(
          "SELECT 1 FROM feed WHERE site = $1 AND position = $2 AND position || '.' || mark = $3",
          site, position, cursor)) {
    return position;
  }
  return fail(Reason::out_of_sequence,
              fmt::format("the feed of site '{}' has no entry {}", site, in_quotes(cursor)),
              "the ledger may have been restored from a backup: follow the feed from its start");
}

void add_to_feed(BooksState& books, FeedKind kind, const JobRow& job, TaskIndex task) {
  append(books, job.site, kind, &job, task, std::nullopt);
}

// Only a site that has pinned one of the tenant's keys needs to know, or to learn its name.
void announce_handover(BooksState& books, const std::string& tenant) {
  const Lineage keys = keys_of(books, tenant);
  for (auto rows = books.store.query("SELECT site, offering FROM offerings ORDER BY site");
       rows.next();) {
    auto offering = stored<Offering>(rows.text(1));
    offering.open_to_all = false;
    if (serves(offering, keys)) append(books, rows.text(0), FeedKind::handover, nullptr, 0, tenant);
  }
}

// An entry goes only once its site has read past it. A lost journal needs just those of open jobs,
// and the handovers.
void prune_feeds(BooksState& books) {
  const Timestamp now = books.clock.now();
  for (auto& [site, site_state] : books.sites) {
    if (site_state.feed_read_through == 0 || books.clock.ticks() < site_state.feed_prune_at)
      continue;
    const auto last = books.store.integer(
        "SELECT max(position) FROM (SELECT position FROM feed"
        " WHERE site = $1 AND position > $2 AND position < $3"
        " ORDER BY position LIMIT $4) AS batch",
        site, site_state.feed_pruned_through, site_state.feed_read_through, pruned_rows_per_sweep);
    const std::int64_t first = std::exchange(site_state.feed_pruned_through, last.value_or(0));
    if (!last) {
      site_state.feed_prune_at = books.clock.ticks() + prune_interval;
      continue;
    }
    books.store.run(
        "DELETE FROM feed"
        " WHERE site = $1 AND position > $2 AND position <= $3 AND ((kind = 'logs'"
        " AND coalesce(at, 0) < $4) OR (SELECT closed_at FROM jobs WHERE id = job) <= $5)",
        site, first, *last, to_unix(now - prune_interval), to_unix(now - limits::log_retention));
    return;
  }
}

Result<FeedPage> Books::feed(const std::string& site, const std::string& cursor,
                             const Features& features) {
  heard_from(*state_, site);
  return state_->store.read([&] { return read_feed_page(*state_, site, cursor, features); });
}

}  // namespace spillway::ledger
