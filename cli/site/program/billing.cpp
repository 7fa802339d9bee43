// spillway site close and credit
#include <fmt/format.h>

#include "cli/framework/output.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "cli/site/program/journal_source.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"

namespace spillway::cli {

int close_month(const Arguments& arguments) {
  const std::string period = arguments.get("MONTH");
  const std::string folder = state_dir(arguments);
  const std::string market = market_of(arguments);
  must(ask_daemon(folder, {Verb::close_month, period, "", market}));

  std::map<std::string, Summary> by_tenant;
  Summary whole{.period = period};
  Journal journal = journal_of(arguments);
  for_each_record(
      journal, market, {.periods = {period, period}},
      [&](const std::string& compact, const UsageRecord& record) {
        const std::string hash = sha256_hex(compact);
        by_tenant.try_emplace(record.tenant, period, record.tenant).first->second.add(record, hash);
        whole.add(record, hash);
      });
  Table table{{"TENANT", ">RECORDS", ">TOTAL"}};
  const auto sign = [&](const Summary& summary) {
    must(ask_daemon(folder, {Verb::sign_statement, period, to_json(summary), market}));
    table.add({summary.tenant.empty() ? "Total" : summary.tenant, std::to_string(summary.records),
               to_string(summary.total)});
  };
  for (const auto& [tenant, summary] : by_tenant) sign(summary);
  sign(whole);  // Last, since it marks the close as finished.
  print(fmt::format(
      "{}\n{} is closed. 'spillway statements --period {}{} --save DIR' writes its statements.\n",
      table.text(), period, period, market == chain_market ? " --config FILE --market chain" : ""));
  return 0;
}

int credit_job(const Arguments& arguments) {
  JobCredit credit{.job = arguments.get("JOB"),
                   .reason = std::string{trimmed(arguments.get("--reason"))}};
  if (arguments.has("AMOUNT")) credit.amount = must(parse_money(arguments.get("AMOUNT")));
  const std::string reference =
      arguments.get("--reference", sha256_hex(to_json(credit)).substr(0, 16));
  credit.reference = trimmed(reference);
  for (const std::string& text : {credit.reason, credit.reference}) {
    if (!text.empty() && text.size() <= limits::label_bytes && printable(text) == text &&
        is_utf8(text))
      continue;
    throw Failure{Reason::invalid,
                  fmt::format("{} cannot be a reason or a reference", in_quotes(text)),
                  fmt::format("use 1 to {} printable characters", limits::label_bytes)};
  }
  print(printable(must(ask_daemon(state_dir(arguments), {Verb::credit_job, credit.job,
                                                         to_json(credit), market_of(arguments)}))
                      .message) +
        "\n");
  return 0;
}

}  // namespace spillway::cli
