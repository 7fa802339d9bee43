// spillway usage
#include <fmt/core.h>

#include <fstream>
#include <iostream>

#include "adapters/files/files.hpp"
#include "cli/connection.hpp"
#include "cli/csv.hpp"
#include "cli/groups.hpp"
#include "cli/verify.hpp"
#include "core/text.hpp"

namespace spillway::cli {
namespace {

int export_usage(const Arguments& arguments) {
  const std::string format = lower_case(arguments.get("--format", "jws"));
  if (format != "jws" && format != "csv") {
    throw Failure{Reason::invalid, fmt::format("--format cannot be {}", in_quotes(format)),
                  "use jws or csv"};
  }
  const std::string site = arguments.get("--site");
  if (arguments.has("--site")) must(check_party_name(site));
  auto client = connect(arguments);
  // The header waits for the first answer, so that a refused export leaves an empty file.
  std::string header = format == "csv" ? csv_header() : "";
  std::int64_t count = 0;
  try {
    for_each_item(
        [&](const std::string& after) { return client.usage(site, after); },
        [&](const std::string& record) {
          print(std::exchange(header, ""));
          print(format == "csv" ? csv_row(must(peek_usage(record))) : printable(record) + "\n");
          ++count;
        });
  } catch (const Failure&) {
    if (count > 0) say("the export broke off, so do not use it");
    throw;
  }
  print(header);
  if (count == 0) say("there are no usage records yet");
  return 0;
}

void print_verified(const Verified& verified) {
  Table facts;
  facts.add({"Verified", fmt::format("{} record(s) of site {}", verified.records, verified.site)});
  facts.add({"Coverage", verified.coverage == Coverage::site
                             ? "the site's whole chain, up to the last record"
                             : "all of one tenant's records, up to the last one"});
  facts.add(
      {"Period", fmt::format("{} to {}", to_rfc3339(verified.start), to_rfc3339(verified.end))});
  facts.add({"Last seq", std::to_string(verified.last.seq)});
  facts.add({"Last hash", verified.last.hash});
  Table totals{{"TENANT", ">RECORDS", ">" + printable(verified.currency)}};
  for (const auto& [tenant, total] : verified.tenants) {
    totals.add({tenant, std::to_string(total.records), to_string(total.amount)});
  }
  totals.add({"Total", std::to_string(verified.records), to_string(verified.amount)});
  print(facts.text() + "\n" + totals.text());
}

int verify(const Arguments& arguments) {
  const PublicKey key = must(read_public_key(arguments.get("--key")));
  const std::string path = arguments.get("FILE");
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  if (!file) {
    throw Failure{Reason::not_found, fmt::format("cannot read {}: {}", path, errno_text()),
                  "check the path and who may read it"};
  }
  const auto verified = verify_records(path == "-" ? std::cin : file, key);
  if (verified && arguments.has("--json")) {
    print_json(*verified);
  } else if (verified) {
    print_verified(*verified);
  } else {
    const Fault& fault = verified.error();
    if (arguments.has("--json")) print_json(fault);
    say(fmt::format("{}{}{} fails verification: {}", path == "-" ? "standard input" : path,
                    fault.line ? fmt::format(", line {}", *fault.line) : "",
                    fault.seq ? fmt::format(" (seq {})", *fault.seq) : "", to_string(fault.error)));
  }
  return verified ? 0 : 1;
}

}  // namespace

Group usage_group() {
  using enum Parameter::Kind;
  return {
      "usage",
      "Export and verify signed usage",
      {{.name = "export",
        .summary = "Print a site's whole chain of usage records, or a tenant's own records",
        .parameters = with_connection(
            {{option, "--format", "jws, one signed record a line (the default), or csv", "FORMAT"},
             {option, "--site", "Only this site's records", "NAME"}}),
        .example = "spillway usage export --format jws --site hilltop > usage.jws",
        .run = export_usage},
       {.name = "verify",
        .summary = "Check an export offline; exits 1 and names the first bad record",
        .parameters = {{word, "FILE", "One site's records as jws, or - for standard input"},
                       {required_option, "--key", "The site's public key", "SITE.pub"},
                       json_flag()},
        .example = "spillway usage verify usage.jws --key hilltop.key.pub",
        .run = verify}}};
}

}  // namespace spillway::cli
