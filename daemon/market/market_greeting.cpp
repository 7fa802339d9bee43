// The part of MarketLink that finds out whether the journal and the market share one history, and
// brings the one that is behind up to date.
#include "adapters/log/log.hpp"
#include "core/base/text.hpp"
#include "daemon/market/market_link.hpp"

namespace spillway {

constexpr std::int64_t report_number_max = std::int64_t{1} << 53;

void MarketLink::greet() {
  greeting_ = true;
  market_.greet([this](Result<Greeting> greeting) {
    greeting_ = false;
    if (greeting) displaced_at_.reset();
    if (!greeting) note_displacement(greeting.error());
    const auto checked = greeting ? journal_.read([&] { return check(*greeting); })
                                  : Result<void>{fail(greeting.error())};
    if (!checked) return failed(Call::greet, checked.error());
    take_back_records(*greeting);
  });
}

// If it does get to take over, it must first catch up with what the other has signed.
void MarketLink::note_displacement(const Error& error) {
  if (error.reason != Reason::conflict || market_.notary()) return;
  if (!displaced_at_) displaced_at_ = clock_.ticks();
  may_sign_ = caught_up_ = false;
}

Result<void> MarketLink::check(const Greeting& greeting) {
  const std::string& site = site_.config.site.name;
  if (greeting.site != site) {
    return fail(
        Reason::conflict,
        fmt::format("it knows this site's key as {}, not '{}'", in_quotes(greeting.site), site),
        "correct [site] name or key");
  }
  if (!row_.id.empty() && greeting.id != row_.id) {
    return fail(Reason::conflict,
                fmt::format("its id is {}, but this journal belongs to {}", in_quotes(greeting.id),
                            in_quotes(row_.id)),
                "point the url at the right ledger, or give a new ledger a new state_dir");
  }
  if (greeting.last_report < 0 || greeting.last_report > report_number_max) {
    return fail(Reason::invalid, "it claims an impossible number of reports from this site");
  }
  const auto ours = journal_.record(name_, greeting.usage.seq);
  if (ours && sha256_hex(*ours) != greeting.usage.hash) {
    return fail(
        Reason::conflict,
        fmt::format("its usage record {} is not the one in this journal", greeting.usage.seq),
        "another daemon has used this site's key: keep the journal that matches the "
        "market, and set the other aside");
  }
  if (may_sign_ &&
      (greeting.last_report > row_.last_report || greeting.usage.seq > journal_.head(name_).seq)) {
    return fail(Reason::conflict, "it has reports from this site that this daemon did not send",
                "another daemon is using this site's key: stop it, then restart this one");
  }
  return {};
}

void MarketLink::take_back_records(const Greeting& greeting) {
  const auto head = journal_.read([&] {
    return Result<std::pair<std::int64_t, std::int64_t>>{
        {journal_.head(name_).seq, journal_.statement_count(name_)}};
  });
  if (!head) return failed(Call::greet, head.error());

  if (greeting.last_report > row_.last_report) {
    log::warn(
        "the journal is older than what market {} has from this site (report {} against {}), as "
        "after a restore; recovering the rest from the market and from Slurm",
        name_, row_.last_report, greeting.last_report);
    MarketRow row = row_;
    row.last_report = greeting.last_report;
    if (auto done = reread_feed(row, true); !done) {
      return failed(Call::greet, done.error());
    }
  }
  const bool lacks_records = head->first < greeting.usage.seq;
  if (!lacks_records && head->second >= greeting.statements) {
    const bool hands_back = row_.handing_back && supports(greeting.features, Feature::hand_back);
    return hands_back ? ask_for_lost_jobs(greeting, 0) : welcome(greeting);
  }

  greeting_ = true;
  const auto take = [this, greeting, lacks_records](Result<std::vector<std::string>> records) {
    greeting_ = false;
    if (records && records->empty()) {
      records = fail(Reason::unavailable, "it withholds records that it says it has");
    }
    if (!records) return failed(Call::greet, records.error());
    const auto taken = write([&](Outbox& outbox, MarketRow&) -> Result<void> {
      for (const std::string& compact : *records) {
        auto each =
            lacks_records ? outbox.take_back_record(compact) : outbox.take_back_statement(compact);
        if (!each) return each;
      }
      return {};
    });
    if (!taken) return failed(Call::greet, taken.error());
    take_back_records(greeting);
  };
  lacks_records ? market_.records_after(head->first, take)
                : market_.statements_after(head->second, take);
}

Result<void> MarketLink::write(const std::function<Result<void>(Outbox&, MarketRow&)>& work) {
  MarketRow row = row_;
  auto done = journal_.write([&] {
    Outbox outbox{journal_, name_, row, site_};
    auto worked = work(outbox, row);
    if (!worked) return worked;
    heads_.count(row);
    journal_.save_market(name_, row);
    return worked;
  });
  if (done) row_ = row;
  return done;
}

void MarketLink::welcome(const Greeting& greeting) {
  if (row_.id.empty()) {
    MarketRow row = row_;
    row.id = greeting.id;
    if (auto done = save(row); !done) return failed(Call::greet, done.error());
  }
  if (greeting.last_report < row_.delivered) {
    log::warn("market {} has lost reports {} to {}, as after a restore; sending them again", name_,
              greeting.last_report + 1, row_.delivered);
  }
  if (!may_sign_)
    log::info("connected to market {} ({}){}", name_, greeting.id,
              greeting.version.empty() ? "" : ", version " + greeting.version);
  row_.delivered = greeting.last_report;
  currency_ = greeting.currency;
  features_ = greeting.features;
  awaits_feed_ = !following_ && !inbox_ && !offerings_.empty() && !feed_is_broken_;
  heads_.renew_all();
  if (!open()) caught_up_ = false;
  heard(greeting.now);
  greeted_ = may_sign_ = true;
  published_ = at_feeds_end_ = false;
  ++greetings_;
  succeeded(Call::greet);
  if (row_.delivered == row_.last_report) succeeded(Call::report);
}

Result<void> MarketLink::save(const MarketRow& row) {
  auto done = journal_.write([&]() -> Result<void> {
    journal_.save_market(name_, row);
    return {};
  });
  if (done) row_ = row;
  return done;
}

void MarketLink::follow_from_start() {
  row_.cursor.clear();
  inbox_.reset();
  caught_up_ = at_feeds_end_ = false;
  ++rereads_;
}

Result<void> MarketLink::reread_feed(MarketRow row, bool history_lost) {
  // What a failed step did to the jobs must not be saved without its reports.
  if (has_open_step_) return fail(Reason::unavailable, "the journal cannot be written");
  row.cursor.clear();
  row.history_lost |= history_lost;
  auto done = journal_.write([&]() -> Result<void> {
    jobs_.save_touched();
    journal_.save_market(name_, row);
    journal_.reread_feed(name_, history_lost);
    return {};
  });
  if (!done) return done;
  row_ = row;
  follow_from_start();
  for (const Job* job : jobs_.in_memory()) {
    if (history_lost && job->row().market == name_) jobs_.touch(*job).doubt_history();
  }
  return {};
}

}  // namespace spillway
