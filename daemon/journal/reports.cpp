// What the journal keeps for its markets: drafts, reports, signed records and logs to send.
#include "core/base/input_limits.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

void Journal::add_draft(const std::string& market, const std::string& draft) {
  database_.run("INSERT INTO drafts (market, draft) VALUES (?, ?)", market, draft);
}

std::vector<std::string> Journal::take_drafts(const std::string& market, std::int64_t limit) {
  std::vector<std::string> drafts;
  std::int64_t last = 0;
  for (auto rows = database_.query(
           "SELECT id, draft FROM drafts WHERE market = ? ORDER BY id LIMIT ?", market, limit);
       rows.next();) {
    last = rows.integer(0);
    drafts.push_back(rows.text(1));
  }
  if (last > 0) database_.run("DELETE FROM drafts WHERE market = ? AND id <= ?", market, last);
  return drafts;
}

void Journal::add_status(const std::string& market, std::int64_t number,
                         const StatusReport& status) {
  database_.run("INSERT INTO reports (market, number, status, at) VALUES (?, ?, ?, ?)", market,
                number, to_json(status), to_unix(status.at));
}

void Journal::add_record(const std::string& market, std::int64_t number, const UsageRecord& record,
                         const std::string& compact) {
  database_.run("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", market, record.seq, record.period,
                record.job, record.credit ? std::optional{record.credit->reference} : std::nullopt,
                compact);
  database_.run("INSERT INTO reports (market, number, seq) VALUES (?, ?, ?)", market, number,
                record.seq);
  database_.run("REPLACE INTO heads VALUES (?1, '', ?2, ?5, ?2), (?1, ?3, ?4, ?5, ?2)", market,
                record.seq, record.tenant, record.tenant_seq, sha256_hex(compact));
  add_spending(record);
  add_to_job(record);
}

std::vector<Report> Journal::reports_after(const std::string& market, std::int64_t number) {
  constexpr std::size_t batch_bytes = 512 * limits::kib;
  std::vector<Report> reports;
  auto rows = database_.query(
      "SELECT number, status, records.signed, statements.signed FROM reports"
      " LEFT JOIN records USING (market, seq)"
      " LEFT JOIN statements ON statements.market = reports.market AND statements.seq = "
      "statement_seq"
      " WHERE reports.market = ? AND number > ? ORDER BY number LIMIT ?",
      market, number, static_cast<std::int64_t>(limits::report_batch));
  for (std::size_t bytes = 0; bytes < batch_bytes && rows.next();) {
    Report& report = reports.emplace_back(
        Report{.number = rows.integer(0), .usage = rows.text(2), .statement = rows.text(3)});
    const std::string text = rows.text(1);
    bytes += text.size() + report.usage.size() + report.statement.size();
    if (rows.is_null(1)) continue;
    if (auto status = from_json<StatusReport>(text)) {
      report.status = std::move(*status);
    } else {
      reports.pop_back();
    }
  }
  return reports;
}

std::int64_t Journal::unsent_count(const std::string& market, std::int64_t delivered) {
  return database_
      .integer(
          "SELECT (SELECT count(*) FROM reports WHERE market = ?1 AND number > ?2)"
          " + (SELECT count(*) FROM drafts WHERE market = ?1)",
          market, delivered)
      .value_or(0);
}

std::optional<std::string> Journal::record(const std::string& market, std::int64_t seq) {
  auto rows =
      database_.query("SELECT signed FROM records WHERE market = ? AND seq = ?", market, seq);
  return rows.next() ? std::optional{rows.text(0)} : std::nullopt;
}

std::optional<std::string> Journal::last_record_of(const std::string& market,
                                                   const std::string& tenant) {
  return record(market, last_link(market, tenant).value_or(ChainHead{}).seq);
}

ChainHead Journal::head(const std::string& market, const std::string& tenant) {
  auto rows = database_.query("SELECT seq, hash FROM heads WHERE market = ? AND tenant = ?", market,
                              tenant);
  return rows.next() ? ChainHead{rows.integer(0), rows.text(1)} : ChainHead{};
}

std::optional<ChainHead> Journal::last_link(const std::string& market, const std::string& tenant) {
  auto rows = database_.query("SELECT site_seq, hash FROM heads WHERE market = ? AND tenant = ?",
                              market, tenant);
  return rows.next() ? std::optional{ChainHead{rows.integer(0), rows.text(1)}} : std::nullopt;
}

std::vector<std::string> Journal::chains(const std::string& market) {
  return first_column(database_.query("SELECT tenant FROM heads WHERE market = ?", market));
}

void Journal::add_log(const LogTask& log) {
  database_.run("INSERT OR IGNORE INTO logs VALUES (?, ?)", log.digest, log.task);
}

void Journal::remove_log(const LogTask& log) {
  database_.run("DELETE FROM logs WHERE digest = ? AND task = ?", log.digest, log.task);
}

std::vector<LogTask> Journal::logs_after(const LogTask& log, std::int64_t limit) {
  std::vector<LogTask> found;
  auto rows = database_.query(
      "SELECT digest, task FROM logs WHERE (digest, task) > (?, ?) ORDER BY digest, task LIMIT ?",
      log.digest, log.task, limit);
  while (rows.next()) found.push_back({rows.text(0), rows.integer(1)});
  return found;
}

}  // namespace spillway
