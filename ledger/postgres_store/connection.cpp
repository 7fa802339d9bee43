#include "ledger/postgres_store/connection.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <deque>

#include "core/base/text.hpp"
#include "ledger/postgres_store/text.hpp"

namespace spillway::ledger::postgres {

// NOLINTNEXTLINE(misc-use-internal-linkage): Connection::Answer holds one.
struct Clear {
  void operator()(PGresult* result) const { PQclear(result); }
};
using Owned = std::unique_ptr<PGresult, Clear>;

namespace {

constexpr Oid bytea_type = 17;
constexpr Oid bigint_type = 20;
constexpr Oid text_type = 25;
constexpr std::size_t awaited_max = 1024;

// The books have an index for each statement, and a plan must not depend on how a table began.
constexpr const char* settings = R"sql(
SET search_path = spillway; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
SET enable_bitmapscan = off; SET jit = off; SET bytea_output = hex; SET statement_timeout = 0;
SET client_min_messages = error;
SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') <> 'remote_apply'
)sql";

std::string one_line(std::string_view message) {
  std::string line;
  for (const std::string_view part : split_at(message, '\n')) {
    if (!trimmed(part).empty()) line += fmt::format("{}{}", line.empty() ? "" : " ", trimmed(part));
  }
  return printable(line);
}

class Cursor final : public Rows::Cursor {
 public:
  explicit Cursor(Owned result) : result_(std::move(result)) {}

  bool next() override { return ++row_ < PQntuples(result_.get()); }
  [[nodiscard]] bool is_null(int column) const override {
    return PQgetisnull(result_.get(), row_, column) != 0;
  }
  [[nodiscard]] std::int64_t integer(int column) const override {
    return is_null(column) ? 0 : std::stoll(PQgetvalue(result_.get(), row_, column));
  }
  [[nodiscard]] std::string text(int column) const override {
    if (is_null(column)) return {};
    const char* cell = PQgetvalue(result_.get(), row_, column);
    if (PQftype(result_.get(), column) != bytea_type) return from_column(cell);
    std::size_t size = 0;
    const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes{
        PQunescapeBytea(reinterpret_cast<const unsigned char*>(cell), &size), PQfreemem};
    return {reinterpret_cast<const char*>(bytes.get()), size};
  }

 private:
  Owned result_;
  int row_ = -1;
};

struct Parameters {
  explicit Parameters(std::span<const Value> values) {
    for (const Value& value : values) std::visit(*this, value);
  }

  void operator()(const std::optional<std::int64_t>& number) {
    add(bigint_type, number ? kept.emplace_back(std::to_string(*number)).c_str() : nullptr);
  }
  void operator()(const std::optional<std::string_view>& text) {
    add(text_type, text ? kept.emplace_back(to_column(*text)).c_str() : nullptr);
  }
  void operator()(Blob bytes) {
    add(bytea_type, bytes.data.empty() ? "" : bytes.data.data(), bytes.data.size());
  }

  void add(Oid type, const char* start, std::size_t size = 0) {
    types.push_back(type);
    starts.push_back(start);
    sizes.push_back(static_cast<int>(size));
    are_binary.push_back(type == bytea_type ? 1 : 0);
  }

  std::deque<std::string> kept;
  std::vector<Oid> types;
  std::vector<const char*> starts;
  std::vector<int> sizes;
  std::vector<int> are_binary;
};

}  // namespace

struct Connection::Answer {
  Owned result;
};

std::unexpected<Error> Trouble::failure() const {
  return fail(Reason::unavailable, fmt::format("PostgreSQL: {}", what()),
              "check that it runs, and has room and any synchronous standby that it names");
}

Result<void> check_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options{
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
  if (!options || (!url.starts_with("postgresql://") && !url.starts_with("postgres://"))) {
    return fail(Reason::invalid, "the database's URL is not one of PostgreSQL",
                "write it like postgresql://USER@HOST:5432/DATABASE");
  }
  for (const PQconninfoOption* each = options.get(); each->keyword != nullptr; ++each) {
    const std::string_view value = each->val == nullptr ? "" : each->val;
    const std::string_view name = each->keyword;
    // A password with a slash in it is read as a port and a database.
    if ((name.ends_with("password") && !value.empty()) ||
        (name == "port" && value.find_first_not_of("0123456789,") < value.size()) ||
        (is_one_of(name, std::string_view{"host"}, std::string_view{"dbname"}) &&
         value.contains('@'))) {
      return fail(Reason::invalid,
                  "the database's URL seems to hold a password, which any user here could see",
                  "put it into ~/.pgpass, or into a file that PGPASSFILE names");
    }
  }
  return {};
}

Result<std::unique_ptr<Connection>> Connection::open(const std::string& url, Seconds patience) try {
  // The URL overrides those before it, and not those after.
  const std::array keys{"connect_timeout", "application_name",
                        "dbname",          "target_session_attrs",
                        "client_encoding", static_cast<const char*>(nullptr)};
  const std::array values{
      "3", "spillway-ledger", url.c_str(), "read-write", "UTF8", static_cast<const char*>(nullptr)};
  auto connection =
      std::make_unique<Connection>(PQconnectdbParams(keys.data(), values.data(), 1), patience);
  PGconn* session = connection->session_;
  if (PQstatus(session) != CONNECTION_OK) {
    return fail(Reason::unavailable, "PostgreSQL: " + one_line(PQerrorMessage(session)),
                "check the URL and the password, and that a primary runs");
  }
  if (PQserverVersion(session) < 150'000 ||
      std::string_view{PQparameterStatus(session, "server_encoding")} != "UTF8") {
    return fail(Reason::invalid, "the database is not one of PostgreSQL 15 or later in UTF-8",
                "make one with 'createdb --encoding=UTF8 --template=template0'");
  }
  PQsetNoticeProcessor(session, [](void*, const char*) {}, nullptr);
  connection->require(PQsetnonblocking(session, 1) == 0 && PQenterPipelineMode(session) == 1);
  connection->run_script(settings);
  return connection;
} catch (const Trouble& trouble) {
  return trouble.failure();
}

Connection::~Connection() { PQfinish(session_); }

void Connection::lose(std::string why) {
  if (loss_.empty()) loss_ = std::move(why);
  PQfinish(std::exchange(session_, nullptr));
  throw Trouble{loss_};
}

void Connection::require(bool is_sent) {
  if (!is_sent) lose(one_line(PQerrorMessage(session_)));
}

void Connection::queue(const char* sql, std::span<const Value> values) {
  if (awaited_.size() >= awaited_max && !std::string_view{sql}.starts_with("SELECT")) settle();
  const Parameters given{values};
  const auto count = static_cast<int>(values.size());
  const auto [entry, is_new] = names_.try_emplace(sql);
  if (is_new) {
    entry->second = fmt::format("s{}", ++prepared_);
    require(PQsendPrepare(session_, entry->second.c_str(), sql, count, given.types.data()) == 1);
    awaited_.push_back(sql);
  }
  require(PQsendQueryPrepared(session_, entry->second.c_str(), count, given.starts.data(),
                              given.sizes.data(), given.are_binary.data(), 0) == 1);
  awaited_.push_back(nullptr);
}

Connection::Answer Connection::next_answer() {
  for (int unsent = PQflush(session_); PQisBusy(session_) == 1; unsent = PQflush(session_)) {
    require(unsent >= 0);
    pollfd socket{PQsocket(session_), static_cast<short>(unsent > 0 ? POLLIN | POLLOUT : POLLIN),
                  0};
    if (poll(&socket, 1, static_cast<int>(Millis{patience_}.count())) == 0)
      lose(fmt::format("it has not answered for {} s", patience_.count()));
    require(PQconsumeInput(session_) == 1);
  }
  Owned result{PQgetResult(session_)};
  require(PQstatus(session_) == CONNECTION_OK);
  return {std::move(result)};
}

// After an error the server skips the rest, and each is still answered.
std::vector<Connection::Answer> Connection::exchange() {
  require(PQpipelineSync(session_) == 1);
  std::vector<Answer> answers;
  std::string refusal;
  for (const char* prepared : std::exchange(awaited_, {})) {
    Answer last = next_answer();
    const ExecStatusType status = PQresultStatus(last.result.get());
    if (status == PGRES_FATAL_ERROR) {
      const char* message = PQresultErrorField(last.result.get(), PG_DIAG_MESSAGE_PRIMARY);
      const char* severity = PQresultErrorField(last.result.get(), PG_DIAG_SEVERITY_NONLOCALIZED);
      refusal = one_line(message != nullptr ? message : PQerrorMessage(session_));
      if (severity == nullptr || std::string_view{severity} != "ERROR") lose(refusal);
    }
    if (prepared != nullptr && status != PGRES_COMMAND_OK) names_.erase(prepared);
    if (prepared == nullptr) answers.push_back(std::move(last));
    next_answer();  // The null that ends a statement's answers.
  }
  require(PQresultStatus(next_answer().result.get()) == PGRES_PIPELINE_SYNC);
  if (!refusal.empty()) throw Trouble{refusal};
  return answers;
}

Rows Connection::fetch(const char* sql, std::span<const Value> values) {
  queue(sql, values);
  return std::move(fetch_queued(1).front());
}

std::vector<Rows> Connection::fetch_queued(std::size_t count) {
  std::vector<Answer> answers = exchange();
  std::vector<Rows> rows;
  for (Answer& each : std::span{answers}.last(count))
    rows.emplace_back(std::make_unique<Cursor>(std::move(each.result)));
  return rows;
}

std::string Connection::settle() {
  return awaited_.empty() ? "" : PQcmdStatus(exchange().back().result.get());
}

void Connection::run_script(const std::string& statements) {
  settle();
  require(PQexitPipelineMode(session_) == 1 && PQsendQuery(session_, statements.c_str()) == 1);
  std::string refusal;
  while (const Owned result = next_answer().result) {
    if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR)
      refusal = one_line(PQresultErrorMessage(result.get()));
  }
  require(PQenterPipelineMode(session_) == 1);
  if (!refusal.empty()) throw Trouble{refusal};
}

}  // namespace spillway::ledger::postgres
