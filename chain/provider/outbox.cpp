// The part of Book that takes the site's reports.
#include <fmt/format.h>

#include "chain/provider/book.hpp"
#include "core/base/text.hpp"
#include "core/billing/statement.hpp"

namespace spillway::chain {
namespace {

constexpr std::int64_t records_per_page = 256;
constexpr std::int64_t statements_per_page = 16;

std::unexpected<Error> out_of_sequence(const std::string& what) {
  return fail(Reason::out_of_sequence, what + " does not fit those in chain.db",
              "it or the journal may have been restored from a backup");
}

}  // namespace

ChainHead Book::head() {
  sqlite::Rows last = database_.query("SELECT seq, text FROM records ORDER BY seq DESC LIMIT 1");
  return last.next() ? ChainHead{last.integer(0), sha256_hex(last.text(1))} : ChainHead{};
}

Greeting Book::greeting() {
  return {.last_report = *database_.integer("SELECT last_report FROM head"),
          .usage = head(),
          .statements = database_.integer("SELECT max(seq) FROM statements").value_or(0)};
}

void Book::take_status(const StatusReport& report) {
  const auto number = database_.integer(
      "SELECT number FROM orders WHERE digest = ? AND digest != ''", report.request);
  auto job = number ? order(*number) : std::nullopt;
  if (!job || is_final(job->status.state) || report.status.state == JobState::posted) return;
  job->status = report.status;
  job->status.reason = shortened(job->status.reason, limits::reason_bytes);
  job->open = job->due = true;
  save(*job);
}

Result<void> Book::take_record(const std::string& compact, bool is_repeat, Money rate) {
  const auto record = peek_usage(compact);
  if (!record) return fail(record.error());
  const auto held =
      first_column(database_.query("SELECT text FROM records WHERE seq = ?", record->seq));
  if (held == std::vector{compact}) return {};
  if (is_repeat || head() != ChainHead{record->seq - 1, record->prev})
    return out_of_sequence(fmt::format("usage record {}", record->seq));

  // By its id, not its digest, so that a job which this book has forgotten is still paid for.
  const std::int64_t number = number_of(Series::job, record->job).value_or(0);
  Order job = order(number).value_or(Order{.number = number, .rate = rate});
  job.total = bounded(job.total + bounded(record->amount));
  job.used = job.used + record->quantities;
  job.seconds += record->seconds;
  job.signature = compact.substr(compact.rfind('.') + 1);
  job.signed_at = record->end;
  job.open = job.due = true;
  if (number > 0) save(job);
  database_.run("INSERT INTO records VALUES (?, ?, ?, ?)", record->seq, number, job.total.micros,
                compact);
  return {};
}

Result<void> Book::take_statement(const std::string& compact) {
  const auto statement = peek_statement(compact);
  if (!statement) return fail(statement.error());
  const auto held =
      first_column(database_.query("SELECT text FROM statements WHERE seq = ?", statement->seq));
  if (held == std::vector{compact}) return {};
  if (statement->seq != greeting().statements + 1)
    return out_of_sequence(fmt::format("statement {}", statement->seq));
  database_.run("INSERT INTO statements VALUES (?, ?)", statement->seq, compact);
  return {};
}

Result<void> Book::take_signed(const Report& report, bool is_repeat, Money rate) {
  Result<void> taken;
  if (!report.usage.empty()) taken = take_record(report.usage, is_repeat, rate);
  return taken && !report.statement.empty() ? take_statement(report.statement) : taken;
}

Result<void> Book::take(const ReportBatch& batch, Money rate) {
  if (batch.reports.size() > limits::report_batch)
    return fail(Reason::too_large, fmt::format("the batch has {} reports", batch.reports.size()));
  std::int64_t last = greeting().last_report;
  if (batch.after > last) return out_of_sequence(fmt::format("report {}", batch.after));
  for (const Report& report : batch.reports) {
    const bool is_repeat = report.number <= last;
    if (auto taken = take_signed(report, is_repeat, rate); !taken) return taken;
    if (report.status && !is_repeat) take_status(*report.status);
    last = std::max(last, report.number);
  }
  database_.run("UPDATE head SET last_report = ?", last);
  return {};
}

std::vector<std::string> Book::records_after(std::int64_t seq) {
  return first_column(database_.query("SELECT text FROM records WHERE seq > ? ORDER BY seq LIMIT ?",
                                      seq, records_per_page));
}

std::vector<std::string> Book::statements_after(std::int64_t seq) {
  return first_column(database_.query(
      "SELECT text FROM statements WHERE seq > ? ORDER BY seq LIMIT ?", seq, statements_per_page));
}

}  // namespace spillway::chain
