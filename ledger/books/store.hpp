// What the files of the books share. All but `heard_from` is for use inside a transaction.
#pragma once

#include <array>
#include <map>
#include <stdexcept>

#include "core/billing/statement.hpp"
#include "core/request/grant.hpp"
#include "ledger/books/books.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {

// A site as this boot knows it.
struct Presence {
  Ticks heard_at;
  std::int64_t handed_through = 0;            // The site may have seen its jobs up to this id.
  std::pair<std::string, Offering> offering;  // The last that was read, and its text.
  std::optional<std::string> daemon;
  Ticks daemon_heard_at{};
  std::int64_t feed_read_through = 0;  // The site has journaled the entries up to this position.
  std::int64_t feed_pruned_through = 0;
  Ticks feed_prune_at{};
};

// A task whose log the site was lately asked for.
struct LogWatch {
  Ticks asked_at;
  std::array<std::optional<std::int64_t>, 2> file_size;  // By stream, as the site since found it.
};

struct Store {
  sqlite::Database& database;
  const Clock& clock;
  Settings settings;
  std::string id;
  std::int64_t first_new_job = 1;
  Millis running_less_ticks{};
  Listener listener;
  std::map<std::string, Presence> sites;
  std::map<std::pair<std::int64_t, TaskIndex>, LogWatch> log_watches;
  std::pair<Digest, std::vector<TaskIndex>> last_array;  // Expanded once for a run of reports.
};

// Reads a document that the books wrote themselves.
template <class T>
T stored(std::string_view text) {
  auto value = from_json<T>(text);
  if (!value) throw std::runtime_error("the database holds a damaged row: " + value.error().cause);
  return std::move(*value);
}

// Each row gives its cursor in the first column, and `read` makes its item.
template <class T, class Read>
Page<T> page_from(sqlite::Rows& rows, std::int64_t items_max, Read read) {
  Page<T> page;
  for (std::string cursor; rows.next(); cursor = rows.text(0)) {
    if (std::ssize(page.items) == items_max) {
      page.next = cursor;
      break;
    }
    page.items.push_back(read());
  }
  return page;
}

// books.cpp. A bad signature inside a call is bad input: the caller itself was authenticated.
Error as_bad_document(std::string_view what, Error error);
std::unexpected<Error> bad_cursor(const std::string& cursor);
Result<std::int64_t> number_in_cursor(const std::string& cursor, std::int64_t for_first_page);

// parties.cpp
Result<void> enrol(Store& store, const Party& party);
// For a tenant that a restore has lost. It can call once the admin has added it again.
Result<void> enrol_unconfirmed(Store& store, const std::string& tenant, const PublicKey& key);
// The values of the column `revoked`.
inline constexpr std::int64_t key_revoked = 1;
inline constexpr std::int64_t key_unconfirmed = 2;
Result<Party> party_named(Store& store, Role role, const std::string& name);
Result<Party> party_named(Store& store, const std::string& name);

// keys.cpp
std::optional<std::string> owner_of(Store& store, const PublicKey& key);  // Now or ever.
Result<void> add_key(Store& store, const std::string& party, const PublicKey& key,
                     const std::optional<std::string>& handover = {});
Result<Party> take_handover(Store& store, const std::string& handover);
Lineage keys_of(Store& store, const std::string& party);
std::vector<std::string> handovers_of(Store& store, const std::string& party);

// members.cpp
struct GrantRow {
  std::int64_t number = 0;
  std::optional<std::int64_t> head;
  std::string compact;
  Grant grant;
  bool revoked = false;
  Money held;
  Money paid;
  std::int64_t open_jobs = 0;
};
GrantRow grant_numbered(Store& store, std::int64_t number);
// From the tenant to this key, and empty if it is nobody's grant. It fails if one has ended.
Result<std::vector<GrantRow>> grants_to(Store& store, const PublicKey& key);
Party party_of(Store& store, const std::vector<GrantRow>& grants);
Result<void> add_grant(Store& store, const std::string& compact,
                       std::optional<std::int64_t> issuer = {},
                       std::optional<std::int64_t> head = {});

// accounts.cpp. Money enters from `deposits`. A site's `unpaid` is no money: it stands against what
// tenants are `owing`, and against the site's own `unmatched` where no job is known. What a site
// credits beyond its earnings is `owed` to the tenant.
enum class Kind { deposits, available, held, earned, unpaid, owing, unmatched, owed };
constexpr auto names_of(Kind) {
  return words("deposits", "available", "held", "earned", "unpaid", "owing", "unmatched", "owed");
}

enum class Purpose {
  credit,
  refund,
  payout,
  hold,
  release,
  charge,
  rebate,
  shortfall,
  shortfall_withdrawn,
  debt_covered
};
constexpr auto names_of(Purpose) {
  return words("credit", "refund", "payout", "hold", "release", "charge", "rebate", "shortfall",
               "shortfall_withdrawn", "debt_covered");
}

struct Transfer {
  Purpose purpose;
  std::string source;
  std::string destination;
  Money amount;  // Zero books nothing.
  std::optional<std::int64_t> job;
  std::optional<std::int64_t> seq;
  std::optional<std::string> reference;
  std::string period;  // Empty for the present one.
  std::optional<std::int64_t> reverses;
};

std::string account(Kind kind, std::string_view owner);
void open_account(Store& store, Kind kind, std::string_view owner);
Money balance_of(Store& store, const std::string& account);
void book(Store& store, const Transfer& transfer);
Balance balance_sheet(Store& store, Role role, const std::string& name);

// sites.cpp
void heard_from(Store& store, const std::string& site);
bool is_online(Store& store, const std::string& site);
Millis silence_of(Store& store, const std::string& site);
Result<const Offering*> offering_of(Store& store, const std::string& site);

// jobs.cpp
struct JobRow {
  std::int64_t id = 0;
  std::string tenant;
  std::string site;
  std::string request_id;
  Digest request;
  bool is_array = false;
  Timestamp expires_at;
  Status status;
  bool cancel_requested = false;
  Money held;
  std::optional<Money> paid;
  Money unpaid;
  Timestamp closed_at;  // Only with a final status.
  bool closed_by_ledger = false;
  bool on_hold = false;
  std::optional<std::int64_t> signer;
  std::string member;
  std::optional<std::int64_t> parent;
  bool started = false;
  std::optional<Millis> overdue_since;  // By `running_time`: its site should have ended it then.
  Money uncovered;                      // What may still be drawn from the tenant's free credit.
  bool logs_dropped = false;            // `save` leaves it.
};

// The part of a request that lists show, without its script.
struct Terms {
  std::string intent;
  std::string name;
  std::string project;
  std::string partition;
  Resources resources;
  std::optional<Array> array;
  Money ceiling;
  Timestamp posted_at;
  Conditions conditions;
  Places places;
  bool workflow = false;
};
void describe(Json& json, Terms& terms);

std::optional<JobRow> job_numbered(Store& store, std::int64_t id);
std::optional<JobRow> job_of_tenant(Store& store, const std::string& tenant,
                                    const std::string& request_id);
std::optional<JobRow> job_of_site(Store& store, const std::string& site, const Digest& request);
Result<JobRow> job_seen_by(Store& store, const Party& viewer, const std::string& id);
Terms terms_of(Store& store, std::int64_t job);
Job summary_of(Store& store, const JobRow& job);  // Without the timeline.
Job summary_of(Store& store, const JobRow& job, Terms terms);
Job document_of(Store& store, const JobRow& job);
void save(Store& store, const JobRow& job);

// posting.cpp
std::int64_t next_job_id(Store& store);
struct Arrival {
  std::int64_t id = 0;
  std::string request_id;
  Timestamp posted_at;
  Money escrow;  // The rest of the ceiling is uncovered.
  bool on_hold = false;
};
Result<Job> add_job(Store& store, const OpenedRequest& opened,
                    const std::optional<GrantRow>& signer, const Arrival& arrival);

// lifecycle.cpp
void add_event(Store& store, std::int64_t job, const Event& event);
// Saves the job. A final status frees its escrow.
// A head that has not completed takes its children with it.
void change_status(Store& store, JobRow& job, Status status, Timestamp at);

// tasks.cpp
bool has_task(Store& store, const JobRow& job, TaskIndex task);
Task task_of(Store& store, const JobRow& job, TaskIndex task);
void change_task_status(Store& store, const JobRow& job, TaskIndex task, const Status& status);
void add_task_cost(Store& store, const JobRow& job, TaskIndex task, Money amount);

// feed.cpp
void add_to_feed(Store& store, FeedKind kind, const JobRow& job, TaskIndex task = 0);
void announce_handover(Store& store, const std::string& tenant);
Result<std::int64_t> feed_position(Store& store, const std::string& site,
                                   const std::string& cursor);
void prune_feeds(Store& store);

// records.cpp
ChainHead chain_head(Store& store, const std::string& site);
std::optional<std::string> record_at(Store& store, const std::string& site, std::int64_t seq);

// Narrows the query to what the viewer may see.
Result<UsageQuery> within_sight(const Party& viewer, UsageQuery query);

// statements.cpp
std::int64_t statement_count(Store& store, const std::string& site);
std::string closed_through(Store& store, const std::string& site);
// Whether it is new.
Result<bool> take_statement(Store& store, const std::string& site, const std::string& compact);

// heads.cpp
void take_head(Store& store, const std::string& site, const std::string& compact);

// overview.cpp
void add_daily_use(Store& store, const UsageRecord& record, Money settled);

// reports.cpp
std::int64_t last_report_of(Store& store, const std::string& site);

void take_status(Store& store, const std::string& site, const StatusReport& report);

// set_aside.cpp
void set_aside(Store& store, const std::string& site, std::int64_t report, const Unreadable& what,
               const Digest& about);
void retry_set_aside(Store& store);

// settlement.cpp
void settle(Store& store, UsageRecord record);

// debts.cpp
void add_debt(Store& store, const JobRow& job, Money amount);
// Puts up to `amount` of what the site owes on this job into its escrow, for a charge that follows.
void offset_debt(Store& store, JobRow& job, Money amount);
void cover_debts(Store& store, const std::string& site);

// arrears.cpp
void draw_escrow(Store& store, JobRow& job, Money amount);
void add_arrears(Store& store, JobRow& job, const UsageRecord& record, Money unpaid);
void collect_arrears(Store& store);
// Gives the tenant's free credit to its arrears and uncovered jobs, before anything else takes it.
void cover_jobs(Store& store, const std::string& tenant);

// storage.cpp
// Drops the requests and logs of the tenant's oldest ended jobs, as far as that is needed.
Result<void> make_room(Store& store, const std::string& tenant, std::int64_t bytes);
Result<void> check_free_rows(Store& store, const std::string& tenant);
void count_free_rows(Store& store, const std::string& tenant, std::int64_t rows);
void release_unstarted(Store& store, const JobRow& job);
void drop_old_logs(Store& store);

// logs.cpp
void forget_log_watches(Store& store);

}  // namespace spillway::ledger
