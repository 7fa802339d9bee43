// The signed records as finance reads them, and the statements that close their months.
#include "daemon/journal/journal.hpp"

namespace spillway {
namespace {

std::optional<std::string> first_of(sqlite::Rows rows) {
  return rows.next() && !rows.is_null(0) ? std::optional{rows.text(0)} : std::nullopt;
}

}  // namespace

std::vector<std::string> Journal::records_after(const std::string& market, std::int64_t seq,
                                                const Periods& periods) {
  return first_column(database_.query(
      "SELECT signed FROM records WHERE market = ? AND seq > ? AND +period BETWEEN ? AND ?"
      " ORDER BY seq LIMIT 1000",
      market, seq, periods.first, periods.last));
}

std::vector<std::string> Journal::records_of_job(const std::string& market, const std::string& job,
                                                 std::int64_t before, std::int64_t limit) {
  return first_column(
      database_.query("SELECT signed FROM records INDEXED BY records_by_job WHERE market = ? AND "
                      "job = ? AND seq < ?"
                      " ORDER BY seq DESC LIMIT ?",
                      market, job, before, limit));
}

std::optional<std::string> Journal::credit_named(const std::string& market,
                                                 const std::string& reference) {
  return first_of(database_.query("SELECT signed FROM records WHERE market = ? AND reference = ?",
                                  market, reference));
}

std::optional<std::string> Journal::first_period_after(const std::string& market,
                                                       const std::string& period) {
  return first_of(database_.query("SELECT min(period) FROM records WHERE market = ? AND period > ?",
                                  market, period));
}

void Journal::count_record(const std::string& market, const UsageRecord& record) {
  database_.run(
      "INSERT INTO record_counts VALUES (?1, '', ?3, 1), (?1, ?2, ?3, 1)"
      " ON CONFLICT DO UPDATE SET records = records + 1",
      market, record.tenant, record.period);
}

std::map<std::string, std::int64_t> Journal::record_counts(const std::string& market,
                                                           const std::string& tenant,
                                                           const std::string& period,
                                                           std::int64_t limit) {
  std::map<std::string, std::int64_t> counts;
  auto rows = database_.query(
      "SELECT period, records FROM record_counts WHERE market = ? AND tenant = ? AND period > ?"
      " ORDER BY period DESC LIMIT ?",
      market, tenant, period, limit);
  while (rows.next()) counts[rows.text(0)] = rows.integer(1);
  return counts;
}

void Journal::add_statement(const std::string& market, std::int64_t number,
                            const Statement& statement, const std::string& compact) {
  database_.run("INSERT INTO statements VALUES (?, ?, ?, ?, ?)", market, statement.seq,
                statement.summary.period, statement.summary.tenant, compact);
  database_.run("INSERT INTO reports (market, number, statement_seq) VALUES (?, ?, ?)", market,
                number, statement.seq);
}

std::optional<std::string> Journal::statement(const std::string& market, const std::string& period,
                                              const std::string& tenant) {
  return first_of(database_.query(
      "SELECT signed FROM statements WHERE market = ? AND period = ? AND tenant = ?", market,
      period, tenant));
}

std::vector<std::string> Journal::statements_after(const std::string& market, std::int64_t seq) {
  return first_column(database_.query(
      "SELECT signed FROM statements WHERE market = ? AND seq > ? ORDER BY seq LIMIT 16", market,
      seq));
}

std::int64_t Journal::statement_count(const std::string& market) {
  return database_.integer("SELECT max(seq) FROM statements WHERE market = ?", market).value_or(0);
}

}  // namespace spillway
