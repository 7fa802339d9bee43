// Each site's durable list of what it has to act on. A cursor is "POSITION.MARK".
#include <fmt/core.h>

#include "core/text.hpp"
#include "ledger/books/store.hpp"

namespace spillway::ledger {
namespace {

Result<std::int64_t> position_of(Store& store, const std::string& site, const std::string& cursor) {
  if (cursor.empty()) return 0;
  const std::int64_t position = parse_integer(cursor.substr(0, cursor.find('.'))).value_or(0);
  if (store.database.integer(
          "SELECT 1 FROM feed WHERE site = ? AND position = ? AND position || '.' || mark = ?",
          site, position, cursor)) {
    return position;
  }
  return fail(Reason::out_of_sequence,
              fmt::format("the feed of site '{}' has no entry {}", site, in_quotes(cursor)),
              "the ledger may have been restored from a backup: follow the feed from its start");
}

std::vector<JobState> precedents_of(Store& store, const Terms& terms) {
  std::vector<JobState> states;
  for (const Dependency& each : terms.conditions.dependencies) {
    const JobRow precedent = job_numbered(store, parse_integer(each.job).value()).value();
    states.push_back(each.task ? task_of(store, precedent, *each.task).status.status.state
                               : precedent.status.state);
  }
  return states;
}

Result<FeedPage> read_page(Store& store, const std::string& site, const std::string& cursor) {
  const auto position = position_of(store, site, cursor);
  if (!position) return fail(position.error());
  FeedPage page{.cursor = cursor, .now = store.clock.now()};
  auto rows = store.database.query(
      "SELECT position || '.' || mark, kind, job, task, request, tenant, cancel_requested,"
      " closed_at, on_hold FROM feed JOIN jobs ON jobs.id = job"
      " WHERE feed.site = ? AND position > ? ORDER BY position",
      site, *position);
  for (std::size_t seen = 0, bytes = 0; rows.next(); ++seen) {
    page.more = seen == limits::feed_page_entries || bytes >= limits::page_bytes;
    if (page.more) break;
    page.cursor = rows.text(0);
    FeedEntry entry{.kind = from_name<FeedKind>(rows.text(1)).value(),
                    .job = rows.text(2),
                    .request = rows.text(4),
                    .task = rows.integer(3),
                    .held = rows.integer(8) != 0};
    if (entry.kind == FeedKind::request) {
      if (!rows.is_null(7)) continue;
      auto request =
          store.database.query("SELECT signed FROM requests WHERE job = ?", rows.integer(2));
      request.next();
      entry.signed_request = request.text(0);
      entry.tenant = rows.text(5);
      entry.cancelled = rows.integer(6) != 0;
      const Terms terms = terms_of(store, rows.integer(2));
      entry.precedents = precedents_of(store, terms);
      entry.posted_at = terms.posted_at;
      entry.handovers = handovers_of(store, entry.tenant);
      bytes += entry.signed_request.size();
      std::int64_t& handed_through = store.sites.at(site).handed_through;
      handed_through = std::max(handed_through, rows.integer(2));
    }
    page.entries.push_back(std::move(entry));
  }
  return page;
}

}  // namespace

void add_to_feed(Store& store, FeedKind kind, const JobRow& job, TaskIndex task) {
  const auto last =
      store.database.integer("SELECT max(position) FROM feed WHERE site = ?", job.site);
  store.database.run("INSERT INTO feed VALUES (?, ?, ?, ?, ?, ?)", job.site, last.value_or(0) + 1,
                     store.settings.random_token(), name_of(kind), job.id, task);
  store.listener.feed_grew(job.site);
}

Result<FeedPage> Books::feed(const std::string& site, const std::string& cursor) {
  heard_from(*store_, site);
  return store_->database.read([&] { return read_page(*store_, site, cursor); });
}

}  // namespace spillway::ledger
