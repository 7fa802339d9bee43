#include "tests/unit/ledger/world.hpp"

#include "core/request/quote.hpp"
#include "ledger/copy/tables.hpp"
#include "ledger/postgres_store/postgres_store.hpp"
#include "ledger/postgres_store/schema.hpp"

namespace spillway::ledger {
namespace {

constexpr const char* emptying = R"sql(
SET session_replication_role = replica;
DO $$ DECLARE each record; BEGIN
  FOR each IN SELECT relname, relkind FROM pg_class WHERE relnamespace = 'spillway'::regnamespace
      AND relkind IN ('r', 'S') AND relname <> 'place' LOOP
    EXECUTE format(CASE each.relkind WHEN 'r' THEN 'DELETE FROM %I' ELSE 'SELECT setval(%L, 1, false)' END, each.relname);
  END LOOP;
END $$;
RESET session_replication_role)sql";

postgres::Connection* empty_postgres() {
  const char* url = std::getenv("LEDGER_DATABASE");  // NOLINT(concurrency-mt-unsafe)
  if (url == nullptr) return nullptr;
  static const auto connection = ok(postgres::Connection::open(url, 60s));
  ok(postgres::migrate(*connection));
  connection->run_script(emptying);
  return connection.get();
}

std::unique_ptr<Store> store_in(sqlite::Database& database, postgres::Connection* connection) {
  if (connection != nullptr) return std::make_unique<PostgresStore>(*connection);
  return std::make_unique<SqliteStore>(database);
}

}  // namespace

Offering offering_at(const std::string& site) {
  return {.site = site,
          .currency = "USD",
          .max_array_size = 10'000,
          .partitions = {{.name = "batch",
                          .is_default = true,
                          .prices = {.cpu_hour = units(60)},
                          .max_nodes = 1,
                          .max_minutes = 600,
                          .default_minutes = 10,
                          .default_memory = {100, Per::cpu},
                          .shapes = {{.count = 1, .cpus = 8, .memory_mib = 8000}}}}};
}

World::World()
    : database(ok(sqlite::Database::open(":memory:", schema()))),
      connection(empty_postgres()),
      own_store(store_in(database, connection)) {
  restart();
  for (const std::string site : {"hilltop", "valley"})
    ok(books->add_party(party(Role::site, site)));
  ok(books->publish("hilltop", offering_at("hilltop")));
  for (const std::string tenant : {"acme", "bolt"}) {
    ok(books->add_party(party(Role::tenant, tenant)));
    ok(books->credit({tenant, units(100), "first of " + tenant}));
  }
}

void World::restart() {
  books = ok(Books::open(
      store, clock,
      {.admin_key = admin.key, .tenant_bytes = tenant_bytes, .sends_mail = sends_mail}));
}

sqlite::Database World::backup() {
  auto copy = ok(sqlite::Database::open(":memory:", schema()));
  const auto fill = [&]() -> Result<void> {
    copy_to_sqlite(*connection, copy);
    return {};
  };
  ok(connection ? own_store->write([&] { return copy.write(fill); }) : copy.restore(database));
  return copy;
}

void World::put_back(sqlite::Database& copy) {
  if (!connection) return ok(database.restore(copy));
  copy_to_postgres(copy, *empty_postgres());
}

void World::restore(sqlite::Database& copy) {
  put_back(copy);
  restart();
}

Result<void> World::tamper(const char* sql) {
  return own_store->write([&]() -> Result<void> {
    connection ? connection->queue(sql) : void(database.run(sql));
    return {};
  });
}

JobRequest World::request(const std::string& request_id, const std::string& array) {
  JobSpec spec{.name = "job", .script = {"#!/bin/sh\ntrue\n"}};
  if (!array.empty()) spec.array = Array{array};
  const Quote quoted = ok(quote(spec, offering_at("hilltop")));
  return {.ledger = books->id(),
          .site = "hilltop",
          .tenant = "acme",
          .request_id = request_id,
          .expires_at = clock.now() + std::chrono::days{30},
          .spec = quoted.spec,
          .prices = quoted.prices,
          .currency = "USD",
          .ceiling = quoted.ceiling};
}

Result<Job> World::post(const JobRequest& request) {
  return books->post(request.tenant, sign_request(request, key_of(request.tenant)));
}

Job World::posted(const std::string& array) {
  return ok(post(request("request " + std::to_string(++requests_made), array)));
}

Job World::fetched(const std::string& array) {
  Job job = posted(array);
  news();
  return job;
}

std::vector<FeedEntry> World::news() {
  FeedPage page = ok(books->feed("hilltop", cursor));
  cursor = page.cursor;
  return std::move(page.entries);
}

UsageRecord World::record(const Job& job, Money amount) {
  return {.ledger = books->id(),
          .site = "hilltop",
          .seq = head.seq + 1,
          .prev = head.hash,
          .tenant = job.tenant,
          .job = job.id,
          .request = job.request,
          .amount = amount,
          .currency = "USD"};
}

Report World::next(const UsageRecord& record) {
  const std::string text = sign_usage(record, key_of("hilltop"));
  head = {record.seq, sha256_hex(text)};
  return {.number = ++reports_made, .usage = text};
}

Report World::next(const Job& job, Status status, std::vector<TaskStatus> tasks) {
  return {.number = ++reports_made,
          .status = StatusReport{job.request, clock.now(), std::move(status), std::move(tasks)}};
}

Result<void> World::send(std::vector<Report> reports) {
  return books->report("hilltop", {.reports = std::move(reports)});
}

void World::set_state(const Job& job, JobState state) {
  Status status{.state = state};
  if (state == JobState::running || state == JobState::completed) status.started_at = clock.now();
  ok(send({next(job, status)}));
}

}  // namespace spillway::ledger
