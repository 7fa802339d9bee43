// spillway site credit
#include <fmt/format.h>

#include "cli/framework/output.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "cli/site/program/journal_source.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"

namespace spillway::cli {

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
