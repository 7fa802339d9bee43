// What the signed records add up to, for ceilings and budgets.
#include "daemon/journal/journal.hpp"

namespace spillway {
namespace {

Spending spending_in(const sqlite::Rows& rows) {
  return {{rows.integer(0)}, intact(from_json<Quantities>(rows.text(1)))};
}

Spending operator+(const Spending& left, const Spending& right) {
  return {std::clamp(left.amount + right.amount, -money_max, money_max),
          left.quantities + right.quantities};
}

}  // namespace

void Journal::add_to_job(const UsageRecord& record) {
  const Spending of_job = billed(record.request) + Spending{record.amount, record.quantities};
  database_.run("REPLACE INTO billed VALUES (?, ?, ?)", record.request, of_job.amount.micros,
                to_json(of_job.quantities));

  database_.run("UPDATE delegated SET billed = ? WHERE digest = ?", of_job.amount.micros,
                record.request);
  if (record.credit) return;
  const TaskIndex task = record.task.value_or(0);
  database_.run("REPLACE INTO meters VALUES (?, ?, ?, ?)", record.request, task, record.run,
                to_json(advanced(meter(record.request, task, record.run), record)));
}

void Journal::add_spending(const UsageRecord& record) {
  const Spending more{record.amount, record.quantities};
  const std::int64_t day = to_unix(std::chrono::floor<std::chrono::days>(record.end));
  Spending of_day = more;
  if (auto rows = database_.query(
          "SELECT amount, quantities FROM spending WHERE tenant = ? AND day = ? AND partition = ?",
          record.tenant, day, record.partition);
      rows.next())
    of_day = of_day + spending_in(rows);
  database_.run("REPLACE INTO spending VALUES (?, ?, ?, ?, ?)", record.tenant, day,
                record.partition, of_day.amount.micros, to_json(of_day.quantities));
}

Spending Journal::billed(const Digest& digest) {
  auto rows = database_.query("SELECT amount, quantities FROM billed WHERE digest = ?", digest);
  if (!rows.next()) return {};
  return {{rows.integer(0)}, intact(from_json<Quantities>(rows.text(1)), digest)};
}

Meter Journal::meter(const Digest& digest, TaskIndex task, std::int64_t run) {
  auto rows = database_.query("SELECT meter FROM meters WHERE digest = ? AND task = ? AND run = ?",
                              digest, task, run);
  return rows.next() ? intact(from_json<Meter>(rows.text(0)), digest) : Meter{};
}

std::vector<RunMeter> Journal::meters(const Digest& digest) {
  std::vector<RunMeter> found;
  for (auto rows = database_.query("SELECT task, meter FROM meters WHERE digest = ?", digest);
       rows.next();)
    found.push_back({rows.integer(0), intact(from_json<Meter>(rows.text(1)), digest)});
  return found;
}

void Journal::add_cancel(const Digest& digest, TaskIndex task, Timestamp at) {
  database_.run("INSERT OR IGNORE INTO cancels VALUES (?, ?, ?)", digest, task, to_unix(at));
}

std::vector<Digest> Journal::ended_with_cancels(const std::string& market, std::int64_t limit) {
  return first_column(
      database_.query("SELECT DISTINCT digest FROM cancels CROSS JOIN jobs USING (digest) WHERE "
                      "market = ? AND phase = 2 LIMIT ?",
                      market, limit));
}

std::map<TaskIndex, Timestamp> Journal::take_cancels(const Digest& digest) {
  std::map<TaskIndex, Timestamp> cancels;
  for (auto rows =
           database_.query("DELETE FROM cancels WHERE digest = ? RETURNING task, at", digest);
       rows.next();)
    cancels[rows.integer(0)] = from_unix(rows.integer(1));
  return cancels;
}

void Journal::add_delegated(const Digest& digest, const PublicKey& key, Money ceiling) {
  database_.run(
      "INSERT INTO delegated (digest, key, ceiling) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
      digest, key.text(), ceiling.micros);
}

Money Journal::used_under(const PublicKey& key) {
  return {database_.integer("SELECT used FROM grants WHERE key = ?", key.text()).value_or(0)};
}

std::map<std::string, Spending> Journal::spent_since(const std::string& tenant, Timestamp day) {
  std::map<std::string, Spending> spent;
  auto rows = database_.query(
      "SELECT amount, quantities, partition FROM spending WHERE tenant = ? AND day >= ?", tenant,
      to_unix(day));
  while (rows.next()) {
    Spending& sum = spent[rows.text(2)];
    sum = sum + spending_in(rows);
  }
  return spent;
}

}  // namespace spillway
