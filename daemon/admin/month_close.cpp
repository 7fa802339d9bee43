#include "daemon/admin/month_close.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::int64_t records_per_page = 1000;

// A credit has a record for each month that it takes from. Those after the first add their month to
// its reference, which must name one record.
std::string reference_for(const std::string& reference, const std::string& period, bool is_first) {
  return is_first ? reference : fmt::format("{} ({})", reference, period);
}

// The month on whose invoice the record's amount counts.
const std::string& month_of(const UsageRecord& record) {
  return record.corrects && record.amount < Money{} ? record.corrects->period : record.period;
}

Result<std::string> repeat_of(const std::string& job, Money credited, const JobCredit& order) {
  if (job == order.job && order.amount.value_or(credited) == credited) return "";
  return fail(Reason::conflict,
              fmt::format("the reference {} already credited job {} with {}",
                          in_quotes(order.reference), job, to_string(credited)),
              "give each credit its own");
}

}  // namespace

Result<std::string> MonthClose::close(const Books& books, const std::string& period) {
  if (const auto start = start_of_period(period); !start) return fail(start.error());
  if (period <= books.row.closed_through) return "";
  if (!slurm_.answers()) {
    return fail(Reason::unavailable,
                "Slurm is not answering, so running jobs may have use that is not signed yet",
                "close the month when it does");
  }
  if (std::min(clock_.now(), slurm_.controller->now) < end_of_period(period)) {
    return fail(Reason::conflict, fmt::format("{} has not ended yet", period),
                "close it after " + to_rfc3339(end_of_period(period)));
  }
  const auto open = journal_.first_period_after(books.link.name(), books.row.closed_through);
  const bool unfinished = !books.row.closed_through.empty() &&
                          !journal_.statement(books.link.name(), books.row.closed_through, "");
  if (unfinished || (open && *open < period)) {
    return fail(Reason::conflict,
                fmt::format("{} is not closed yet", unfinished ? books.row.closed_through : *open),
                "close the months in their order");
  }
  books.row.closed_through = period;
  return fmt::format("no more use is billed in {}", period);
}

Statement MonthClose::draft(const MarketLink& link, const StatementOrder& order) {
  return draft_statement(
      {.ledger = link.market_id(), .issued_at = clock_.now(), .currency = link.currency()}, order,
      site_, journal_, link.name());
}

Result<std::string> MonthClose::sign(const Books& books, const std::string& text) {
  const auto order = from_json<StatementOrder>(text);
  if (!order) return fail(order.error());
  const Summary& summary = order->summary;
  if (journal_.statement(books.link.name(), summary.period, summary.tenant)) return "";
  if (summary.period != books.row.closed_through) {
    return fail(Reason::conflict, fmt::format("the site had no use in {}, and has closed {} since",
                                              summary.period, books.row.closed_through));
  }
  books.outbox.append(draft(books.link, *order));
  return fmt::format("signed statement {} over {}",
                     statement_number(series_of(site_.config.site.name, books.row.id),
                                      summary.period, summary.tenant),
                     to_string(summary.total));
}

Result<std::string> MonthClose::credit(const Books& books, const std::string& text) {
  const auto order = from_json<JobCredit>(text);
  if (!order) return fail(order.error());
  if (const auto earlier = journal_.credit_named(books.link.name(), order->reference)) {
    const UsageRecord first = intact(peek_usage(*earlier));
    Money credited = -first.amount;
    for (const auto& [period, left] : charges_of(books, first.job).by_month) {
      const auto part =
          journal_.credit_named(books.link.name(), reference_for(order->reference, period, false));
      if (part) credited -= intact(peek_usage(*part)).amount;
    }
    return repeat_of(first.job, credited, *order);
  }
  const auto [last, charged, by_month] = charges_of(books, order->job);
  if (!last)
    return fail(Reason::not_found,
                fmt::format("the site has charged no job {}", in_quotes(order->job)),
                "give its id on the market");
  if (const auto job = journal_.job(last->request); job && job->phase != Phase::finished) {
    return fail(Reason::conflict, fmt::format("job {} has not ended", order->job),
                "credit it when it has");
  }
  const Money amount = order->amount.value_or(charged);
  if (amount <= Money{} || amount > charged) {
    return fail(Reason::invalid,
                fmt::format("job {} stands at {}, so it cannot be credited {}", order->job,
                            to_string(charged), to_string(amount)),
                "give an amount above zero, and up to that");
  }
  // Each month's invoice has its own tax, so none gives back more than it charged.
  std::vector<std::string> said;
  Money rest = amount;
  for (const auto& [period, left] : by_month) {
    const Money part = std::min(rest, left);
    if (part <= Money{}) continue;
    const std::string reference = reference_for(order->reference, period, said.empty());
    if (journal_.credit_named(books.link.name(), reference))
      return fail(Reason::conflict, fmt::format("the reference {} is taken", in_quotes(reference)),
                  "give each credit its own");
    UsageRecord like = *last;
    like.task.reset();
    like.period = period;
    if (const Timestamp end = end_of_period(period); like.start >= end) {
      like.start = end - Seconds{1};
      like.end = end;
    }
    const UsageRecord record =
        books.outbox.credit(std::move(like), part, {order->reason, reference}, period);
    said.push_back(fmt::format("record {} credits job {} of {} with {} in {}", record.seq,
                               record.job, record.tenant, to_string(part), record.period));
    rest -= part;
  }
  return fmt::format("{}: {}", fmt::join(said, ", and "), order->reason);
}

// From the records, which outlast the job's own rows. A restored ledger may have given its id to
// an older job too.
MonthClose::Charges MonthClose::charges_of(const Books& books, const std::string& job) {
  Charges charges;
  for (std::int64_t before = std::numeric_limits<std::int64_t>::max();;) {
    const auto page = journal_.records_of_job(books.link.name(), job, before, records_per_page);
    if (page.empty()) return charges;
    for (const std::string& compact : page) {
      const UsageRecord record = intact(peek_usage(compact));
      before = record.seq;
      if (!charges.last) charges.last = record;
      if (record.request != charges.last->request) continue;
      charges.total += record.amount;
      charges.by_month[month_of(record)] += record.amount;
    }
  }
}

Result<std::string> MonthClose::obey(const AdminCommand& command, MarketLink& link) {
  if (link.has_unsealed()) {
    return fail(Reason::unavailable, "the site has not caught up with its market yet",
                "try again when 'spillway site status' shows it connected");
  }
  if (command.verb == Verb::draft_statement) {
    const auto order = from_json<StatementOrder>(command.value);
    if (!order) return fail(order.error());
    return journal_.read([&]() -> Result<std::string> { return to_json(draft(link, *order)); });
  }
  Result<std::string> done;
  const auto written = link.write([&](Outbox& outbox, MarketRow& row) -> Result<void> {
    const Books books{link, outbox, row};
    if (command.verb == Verb::close_month) done = close(books, command.subject);
    if (command.verb == Verb::sign_statement) done = sign(books, command.value);
    if (command.verb == Verb::credit_job) done = credit(books, command.value);
    if (!done) return fail(done.error());
    if (done->empty()) return {};
    journal_.add_audit({.at = clock_.now(),
                        .event = std::string{name_of(command.verb)},
                        .by = command.by,
                        .detail = *done});
    return {};
  });
  if (!written) return fail(written.error());
  return done->empty() ? "that was done before, so nothing has changed" : done;
}

}  // namespace spillway
