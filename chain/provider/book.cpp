#include "chain/provider/book.hpp"

#include <fmt/format.h>

#include <array>
#include <stdexcept>

#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

constexpr std::size_t feed_page_bytes = 4 * limits::mib;
constexpr std::size_t tag_bytes = 8;

constexpr std::array<const char*, 2> migrations{R"sql(
CREATE TABLE head (owner TEXT NOT NULL, last_report INTEGER NOT NULL, cursors TEXT, shipment TEXT) STRICT;
CREATE TABLE orders (
  number INTEGER PRIMARY KEY, digest TEXT NOT NULL, open INTEGER NOT NULL, due INTEGER NOT NULL,
  json TEXT NOT NULL
) STRICT;
CREATE INDEX orders_by_digest ON orders (digest);
CREATE INDEX open_orders ON orders (number) WHERE open;
CREATE INDEX due_orders ON orders (number) WHERE due;
-- The random tag tells a cursor from one that was given out before a restore.
CREATE TABLE feed (
  position INTEGER PRIMARY KEY, tag TEXT NOT NULL, job INTEGER NOT NULL, kind TEXT NOT NULL,
  request TEXT NOT NULL
) STRICT;
CREATE INDEX feed_by_job ON feed (job);
CREATE TABLE records (
  seq INTEGER PRIMARY KEY, job INTEGER NOT NULL, total INTEGER NOT NULL, text TEXT NOT NULL
) STRICT;
CREATE INDEX records_by_job ON records (job, seq, total);
CREATE TABLE statements (seq INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT;
)sql",
                                                R"sql(
ALTER TABLE head ADD COLUMN earned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE head ADD COLUMN fees INTEGER NOT NULL DEFAULT 0;
)sql"};
constexpr sqlite::Schema schema{
    .what = "chain's book", .application_id = 0x53504348, .migrations = migrations};

template <class T>
std::optional<T> first_of(sqlite::Rows rows) {
  if (!rows.next() || rows.is_null(0)) return std::nullopt;
  auto value = from_json<T>(rows.text(0));
  if (!value) throw std::runtime_error{"a row is damaged: " + value.error().cause};
  return std::move(*value);
}

std::vector<std::int64_t> numbers_of(sqlite::Rows rows) {
  std::vector<std::int64_t> numbers;
  while (rows.next()) numbers.push_back(rows.integer(0));
  return numbers;
}

}  // namespace

static void describe(Json& json, Search& search) {
  json.field("next", search.next);
  json.field("ours", search.ours);
}

static void describe(Json& json, Cursors& cursors) {
  json.field("clusters", cursors.clusters);
  json.field("offers", cursors.offers);
  json.field("next_job", cursors.next_job);
}

static void describe(Json& json, SentSteps& sent) {
  json.field("flight", sent.pending);
  json.field("subjects", sent.subjects);
  json.sparse("coins", sent.coins);
}

static void describe(Json& json, Order& order) {
  json.field("number", order.number);
  json.field("stage", order.stage);
  json.field("open", order.open);
  json.field("due", order.due);
  json.field("status", order.status);
  json.sparse("stop", order.stop.text);
  json.sparse("stop_code", order.stop.code);
  if (json.reading() && !order.stop && !order.stop.text.empty())
    order.stop.code = ReasonCode::other;
  json.sparse("receipt", order.receipt);
  json.sparse("digest", order.digest);
  json.sparse("tenant", order.tenant);
  json.sparse("posted_at", order.posted_at);
  json.field("rate", order.rate);
  json.sparse("total", order.total);
  json.sparse("used", order.used);
  json.sparse("seconds", order.seconds);
  json.sparse("signature", order.signature);
  json.sparse("signed_at", order.signed_at);
}

Result<Book> Book::open(const std::string& path, const std::string& owner) {
  auto database = sqlite::Database::open(path, schema);
  if (!database) return fail(database.error());
  const auto claimed = database->write([&]() -> Result<void> {
    database->run(
        "INSERT INTO head (owner, last_report) SELECT ?, 0 WHERE NOT EXISTS (SELECT 1 FROM head)",
        owner);
    const std::string found = first_column(database->query("SELECT owner FROM head")).at(0);
    if (found == owner) return {};
    return fail(Reason::conflict,
                fmt::format("{} belongs to {}, not to {}", path, printable(found), owner),
                "change [chain] id, key, denom and currency back, or use a new state_dir");
  });
  if (!claimed) return fail(claimed.error());
  return Book{std::move(*database)};
}

Cursors Book::cursors() {
  return first_of<Cursors>(database_.query("SELECT cursors FROM head")).value_or(Cursors{});
}

void Book::save(const Cursors& cursors) {
  database_.run("UPDATE head SET cursors = ?", to_json(cursors));
}

std::optional<SentSteps> Book::sent_steps() {
  return first_of<SentSteps>(database_.query("SELECT shipment FROM head"));
}

void Book::save(const std::optional<SentSteps>& sent) {
  database_.run("UPDATE head SET shipment = ?",
                sent ? std::optional{to_json(*sent)} : std::nullopt);
}

std::optional<Order> Book::order(std::int64_t number) {
  return first_of<Order>(database_.query("SELECT json FROM orders WHERE number = ?", number));
}

void Book::save(const Order& order) {
  database_.run("REPLACE INTO orders VALUES (?, ?, ?, ?, ?)", order.number, order.digest,
                std::int64_t{order.open}, std::int64_t{order.due}, to_json(order));
  if (is_final(order.status.state))
    database_.run("UPDATE feed SET request = '' WHERE job = ?", order.number);
}

void Book::note(std::int64_t number, Money rate) {
  if (!order(number)) save(Order{.number = number, .rate = rate});
}

std::vector<std::int64_t> Book::open_after(std::int64_t number, std::int64_t most) {
  return numbers_of(database_.query(
      "SELECT number FROM orders WHERE open AND number > ? ORDER BY number LIMIT ?", number, most));
}

std::vector<std::int64_t> Book::due_after(std::int64_t number, std::int64_t most) {
  return numbers_of(database_.query(
      "SELECT number FROM orders WHERE due AND number > ? ORDER BY number LIMIT ?", number, most));
}

std::int64_t Book::due_count() {
  return *database_.integer("SELECT count(*) FROM orders WHERE due");
}

Timestamp Book::unpaid_since(std::int64_t number, Money paid) {
  const auto first = first_column(
      database_.query("SELECT text FROM records WHERE job = ? AND total > ? ORDER BY seq LIMIT 1",
                      number, paid.micros));
  return first.empty() ? Timestamp{} : peek_usage(first.front()).value().start;
}

Takings Book::takings() {
  return {.earned = *database_.integer("SELECT earned FROM head"),
          .fees = *database_.integer("SELECT fees FROM head")};
}

void Book::add(const Takings& more) {
  database_.run("UPDATE head SET earned = min(earned + ?, ?), fees = min(fees + ?, ?)", more.earned,
                limits::chain::coins, more.fees, limits::chain::coins);
}

void Book::add_to_feed(std::int64_t number, FeedKind kind, const std::string& signed_request) {
  database_.run("INSERT INTO feed VALUES (NULL, ?, ?, ?, ?)", random_hex(tag_bytes), number,
                name_of(kind), signed_request);
}

Result<FeedPage> Book::feed(const std::string& cursor) {
  const std::size_t dot = cursor.find('.');
  const std::int64_t after = parse_integer(cursor.substr(0, dot)).value_or(0);
  if (!cursor.empty() && !database_.integer("SELECT 1 FROM feed WHERE position = ? AND tag = ?",
                                            after, cursor.substr(dot + 1)))
    return fail(Reason::out_of_sequence, "the chain's book never gave out that cursor");
  FeedPage page{.cursor = cursor};
  sqlite::Rows rows = database_.query(
      "SELECT position, tag, job, kind, request FROM feed WHERE position > ? ORDER BY position",
      after);
  for (std::size_t count = 0, bytes = 0; rows.next(); ++count) {
    page.more = count == limits::feed_page_entries || bytes >= feed_page_bytes;
    if (page.more) break;
    page.cursor = fmt::format("{}.{}", rows.integer(0), rows.text(1));
    const Order job = order(rows.integer(2)).value();
    if (is_final(job.status.state)) continue;
    page.entries.push_back({.kind = from_name<FeedKind>(rows.text(3)).value(),
                            .job = id_of(Series::job, job.number),
                            .request = job.digest,
                            .tenant = job.tenant,
                            .signed_request = rows.text(4),
                            .cancelled = static_cast<bool>(job.stop),
                            .posted_at = job.posted_at});
    bytes += page.entries.back().signed_request.size();
  }
  return page;
}

}  // namespace spillway::chain
