// What the signed records add up to, for ceilings and budgets.
#include "daemon/journal/journal.hpp"

namespace spillway {
namespace {

Spending spending_in(const sqlite::Rows& rows) {
  return {{rows.integer(0)}, intact(from_json<Quantities>(rows.text(1)))};
}

Spending first_of(sqlite::Rows rows) { return rows.next() ? spending_in(rows) : Spending{}; }

Spending operator+(const Spending& left, const Spending& right) {
  return {std::clamp(left.amount + right.amount, -money_max, money_max),
          left.quantities + right.quantities};
}

}  // namespace

void Journal::add_spending(const UsageRecord& record) {
  const Spending more{record.amount, record.quantities};
  const Spending of_job = billed(record.request) + more;
  database_.run("REPLACE INTO billed VALUES (?, ?, ?)", record.request, of_job.amount.micros,
                to_json(of_job.quantities));

  database_.run("UPDATE delegated SET billed = ? WHERE digest = ?", of_job.amount.micros,
                record.request);
  const std::int64_t day = to_unix(std::chrono::floor<std::chrono::days>(record.end));
  const Spending of_day =
      more +
      first_of(database_.query(
          "SELECT amount, quantities FROM spending WHERE tenant = ? AND day = ? AND partition = ?",
          record.tenant, day, record.partition));
  database_.run("REPLACE INTO spending VALUES (?, ?, ?, ?, ?)", record.tenant, day,
                record.partition, of_day.amount.micros, to_json(of_day.quantities));
}

Spending Journal::billed(const Digest& digest) {
  return first_of(
      database_.query("SELECT amount, quantities FROM billed WHERE digest = ?", digest));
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
