#include "tests/unit/ledger/world.hpp"

#include "core/request/quote.hpp"

namespace spillway::ledger {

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

World::World() : database(ok(sqlite::Database::open(":memory:", schema()))) {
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
  ok(copy.restore(database));
  return copy;
}

void World::restore(sqlite::Database& copy) {
  ok(database.restore(copy));
  restart();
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
