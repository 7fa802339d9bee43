// spillway site report
#include <fmt/core.h>

#include "adapters/loop/loop.hpp"
#include "cli/framework/output.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/journal_source.hpp"
#include "cli/site/program/market_jobs.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using std::chrono::days;

constexpr days usual_span{30};

struct SiteReport {
  std::string currency;
  Money earned;
  std::vector<CapacityDay> days;
};

void describe(Json& json, SiteReport& report) {
  json.field("currency", report.currency);
  json.field("earned", report.earned);
  json.field("days", report.days);
}

Timestamp day_in(const Arguments& arguments, const std::string& option, Timestamp otherwise) {
  if (!arguments.has(option)) return otherwise;
  if (const auto day = parse_rfc3339(arguments.get(option) + "T00:00:00Z")) return *day;
  throw Failure{Reason::invalid,
                fmt::format("{} {} is not a day", option, in_quotes(arguments.get(option))),
                "write it as 2026-03-01"};
}

std::string name_of_day(Timestamp day) {
  return to_rfc3339(day).substr(0, std::string_view{"2026-03-01"}.size());
}

void add_to(CapacityDay& sum, const CapacityDay& day) {
  sum.cpu_seconds += day.cpu_seconds;
  sum.local_cpu_seconds += day.local_cpu_seconds;
  sum.market_cpu_seconds += day.market_cpu_seconds;
  sum.waits += day.waits;
  sum.wait_seconds += day.wait_seconds;
  sum.longest_wait = std::max(sum.longest_wait, day.longest_wait);
  sum.earned += day.earned;
}

std::vector<std::string> row_of(std::string when, const std::string& partition,
                                const CapacityDay& day) {
  const auto share = [&](std::int64_t seconds) {
    return day.cpu_seconds == 0 ? "-"
                                : fmt::format("{:.1f}%", 100 * static_cast<double>(seconds) /
                                                             static_cast<double>(day.cpu_seconds));
  };
  const auto wait = [&](std::int64_t seconds) {
    return day.waits == 0 ? "-" : format_duration(Seconds{seconds});
  };
  return {std::move(when),
          partition,
          share(day.local_cpu_seconds),
          share(day.market_cpu_seconds),
          share(day.cpu_seconds - day.local_cpu_seconds - day.market_cpu_seconds),
          to_string(day.earned),
          std::to_string(day.waits),
          wait(day.wait_seconds / std::max<std::int64_t>(day.waits, 1)),
          wait(day.longest_wait)};
}

void print_report(const SiteReport& report) {
  Table table{{"DAY", "PARTITION", ">LOCAL", ">MARKET", ">IDLE", ">EARNED", ">BLOCKED",
               ">MEAN WAIT", ">LONGEST"}};
  std::map<std::string, CapacityDay> totals;
  CapacityDay all;
  for (const CapacityDay& day : report.days) {
    table.add(row_of(name_of_day(day.day), day.partition, day));
    add_to(totals[day.partition], day);
    add_to(all, day);
  }
  if (report.days.front().day != report.days.back().day) {
    for (const auto& [partition, total] : totals) table.add(row_of("Total", partition, total));
  }
  print(table.text());
  print(fmt::format("\nThe market earned {}. ", with_currency(report.earned, report.currency)));
  print(all.waits == 0 ? "Its jobs kept no local job waiting.\n"
                       : fmt::format("Its jobs kept {} local job(s) waiting, for {} in all.\n",
                                     all.waits, format_duration(Seconds{all.wait_seconds})));
}

}  // namespace

int show_report(const Arguments& arguments) {
  const Timestamp last = day_in(arguments, "--to", std::chrono::floor<days>(SystemClock{}.now()));
  const Timestamp first = day_in(arguments, "--from", last - usual_span + days{1});
  if (first > last) throw Failure{Reason::invalid, "--from is after --to", "swap them"};
  const std::string market = market_of(arguments);
  Journal journal = journal_of(arguments);
  SiteReport report = must(journal.read([&]() -> Result<SiteReport> {
    return SiteReport{.currency = currency_on(journal, market),
                      .days = journal.capacity_between(first, last)};
  }));
  for (const CapacityDay& day : report.days) report.earned += day.earned;
  if (arguments.has("--json")) {
    print_json(report);
  } else if (report.days.empty()) {
    print(fmt::format("The daemon has recorded nothing from {} to {}.\n", name_of_day(first),
                      name_of_day(last)));
  } else {
    print_report(report);
  }
  return 0;
}

}  // namespace spillway::cli
