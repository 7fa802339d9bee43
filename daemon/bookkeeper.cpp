#include "daemon/bookkeeper.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace spillway {
namespace {

constexpr std::int64_t records_per_page = 1000;

class Bookkeeper {
 public:
  Bookkeeper(Context& context, const MarketLink& link, Outbox& outbox, MarketRow& row)
      : context_(context),
        journal_(context.ports.journal),
        link_(link),
        market_(link.name()),
        outbox_(outbox),
        row_(row) {}

  Result<std::string> close(const std::string& period) {
    if (const auto start = start_of_period(period); !start) return fail(start.error());
    if (period <= row_.closed_through) return "";
    if (!context_.slurm_answers()) {
      return fail(Reason::unavailable,
                  "Slurm is not answering, so running jobs may have use that is not signed yet",
                  "close the month when it does");
    }
    if (std::min(context_.ports.clock.now(), context_.controller->now) < end_of_period(period)) {
      return fail(Reason::conflict, fmt::format("{} has not ended yet", period),
                  "close it after " + to_rfc3339(end_of_period(period)));
    }
    const auto open = journal_.first_period_after(market_, row_.closed_through);
    const bool unfinished =
        !row_.closed_through.empty() && !journal_.statement(market_, row_.closed_through, "");
    if (unfinished || (open && *open < period)) {
      return fail(Reason::conflict,
                  fmt::format("{} is not closed yet", unfinished ? row_.closed_through : *open),
                  "close the months in their order");
    }
    row_.closed_through = period;
    return fmt::format("no more use is billed in {}", period);
  }

  Result<std::string> sign(const std::string& text) {
    auto summary = from_json<Summary>(text);
    if (!summary) return fail(summary.error());
    if (journal_.statement(market_, summary->period, summary->tenant)) return "";
    if (summary->period != row_.closed_through) {
      return fail(Reason::conflict,
                  fmt::format("the site had no use in {}, and has closed {} since", summary->period,
                              row_.closed_through));
    }
    const Config& config = context_.site.config;
    const auto tenant = config.tenants.find(summary->tenant);
    Statement statement{
        .ledger = row_.id,
        .site = config.site.name,
        .issued_at = context_.ports.clock.now(),
        .issuer = config.billing,
        .payer = tenant == config.tenants.end() ? LegalEntity{} : tenant->second.billing,
        .currency = link_.currency(),
        .summary = *summary};
    if (statement.issuer.name.empty()) statement.issuer.name = config.site.name;
    if (statement.payer.name.empty()) statement.payer.name = summary->tenant;
    outbox_.append(std::move(statement));
    return fmt::format(
        "signed statement {} over {}",
        statement_number(series_of(config.site.name, row_.id), summary->period, summary->tenant),
        to_string(summary->total));
  }

  Result<std::string> credit(const std::string& text) {
    const auto order = from_json<JobCredit>(text);
    if (!order) return fail(order.error());
    if (const auto earlier = journal_.credit_named(market_, order->reference))
      return repeat_of(intact(peek_usage(*earlier)), *order);
    const auto [last, charged] = charges_of(order->job);
    if (!last)
      return fail(Reason::not_found,
                  fmt::format("the site has charged no job {}", in_quotes(order->job)),
                  "give its id on the market");
    if (const auto row = journal_.job(last->request); row && row->phase != Phase::finished) {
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
    UsageRecord like = *last;
    like.task.reset();
    const UsageRecord record =
        outbox_.credit(std::move(like), amount, {order->reason, order->reference},
                       last->credit && last->corrects ? last->corrects->period : last->period);
    return fmt::format("record {} credits job {} of {} with {} in {}: {}", record.seq, record.job,
                       record.tenant, to_string(amount), record.period, order->reason);
  }

 private:
  static Result<std::string> repeat_of(const UsageRecord& earlier, const JobCredit& order) {
    if (earlier.job == order.job && order.amount.value_or(-earlier.amount) == -earlier.amount)
      return "";
    return fail(Reason::conflict,
                fmt::format("the reference {} already credited job {} with {}",
                            in_quotes(order.reference), earlier.job, to_string(-earlier.amount)),
                "give each credit its own");
  }

  // From the records, which outlast the job's own rows. A restored ledger may have given its id to
  // an older job too.
  std::pair<std::optional<UsageRecord>, Money> charges_of(const std::string& job) {
    std::optional<UsageRecord> last;
    Money charged;
    for (std::int64_t before = std::numeric_limits<std::int64_t>::max();;) {
      const auto page = journal_.records_of_job(market_, job, before, records_per_page);
      if (page.empty()) return {last, charged};
      for (const std::string& compact : page) {
        const UsageRecord record = intact(peek_usage(compact));
        if (!last) last = record;
        if (record.request == last->request) charged += record.amount;
        before = record.seq;
      }
    }
  }

  Context& context_;
  Journal& journal_;
  const MarketLink& link_;
  const std::string& market_;
  Outbox& outbox_;
  MarketRow& row_;
};

}  // namespace

Result<std::string> keep_books(Context& context, MarketLink& link, const AdminCommand& command) {
  if (link.has_unsealed()) {
    return fail(Reason::unavailable, "the site has not caught up with its market yet",
                "try again when 'spillway site status' shows it connected");
  }
  Result<std::string> done;
  const auto written = link.write([&](Outbox& outbox, MarketRow& row) -> Result<void> {
    Bookkeeper books{context, link, outbox, row};
    if (command.verb == Verb::close_month) done = books.close(command.subject);
    if (command.verb == Verb::sign_statement) done = books.sign(command.value);
    if (command.verb == Verb::credit_job) done = books.credit(command.value);
    if (!done) return fail(done.error());
    if (done->empty()) return {};
    context.ports.journal.add_audit({.at = context.ports.clock.now(),
                                     .event = std::string{name_of(command.verb)},
                                     .by = command.by,
                                     .detail = *done});
    return {};
  });
  if (!written) return fail(written.error());
  return done->empty() ? "that was done before, so nothing has changed" : done;
}

}  // namespace spillway
