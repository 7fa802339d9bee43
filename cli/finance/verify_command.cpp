// spillway usage verify
#include <fmt/core.h>

#include <fstream>
#include <iostream>

#include "adapters/files/files.hpp"
#include "cli/connection.hpp"
#include "cli/finance/finance.hpp"
#include "cli/verify.hpp"
#include "core/jws.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace spillway::cli {
namespace {

void print_verified(const Verified& verified) {
  Table facts;
  facts.add({"Verified", fmt::format("{} record(s) of site {}", verified.records, verified.site)});
  constexpr auto coverages =
      words("the site's whole chain, up to the last record",
            "all of one tenant's records, up to the last one", "the records of the statement");
  facts.add({"Coverage", std::string{coverages.at(static_cast<std::size_t>(verified.coverage))}});
  facts.add({"Statement", verified.statement.empty()
                              ? "none was given, so a cut-off end would not show"
                              : verified.statement + " is complete, and adds up"});
  if (verified.records > 0)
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

// The wrong file is no sign of tampering, and is not reported as one.
Result<Statement> read_statement(const std::string& path, const Lineage& keys) {
  const std::string file = must(read_file(path, limits::statement_bytes));
  const std::string_view text = trimmed(without_bom(file));
  const auto wrong_file = [&](const char* what) {
    return fail(Reason::invalid, fmt::format("{} is {}, not a signed statement", path, what),
                "give the .jws file that `spillway statements --save` writes");
  };
  if (text.empty()) return wrong_file("empty");
  if (text.starts_with('<')) return wrong_file("a page to print");
  if (claimed_signer(Signed::usage, trimmed(text.substr(0, text.find('\n')))))
    return wrong_file("an export of records");
  auto opened = open_statement(text, keys);
  if (!opened) opened.error().cause.insert(0, path + " fails verification: ");
  return opened;
}

int verify(const Arguments& arguments) {
  Lineage keys;
  for (const std::string& file : arguments.all("--key"))
    keys.push_back(must(read_public_key(file)));
  std::optional<Statement> statement;
  if (arguments.has("--statement")) {
    auto opened = read_statement(arguments.get("--statement"), keys);
    if (!opened && arguments.has("--json")) print_json(Fault{.error = opened.error()});
    statement = must(std::move(opened));
  }
  const std::string path = arguments.get("FILE");
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  if (!file) {
    throw Failure{Reason::not_found, fmt::format("cannot read {}: {}", path, errno_text()),
                  "check the path and who may read it"};
  }
  const auto verified = verify_records(path == "-" ? std::cin : file, keys, statement);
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

Command verify_command() {
  using enum Parameter::Kind;
  return {
      .name = "verify",
      .summary = "Check an export offline; exits 1 and names the first bad record",
      .parameters = {{word, "FILE", "One site's records as jws, or - for standard input"},
                     {repeated_option, "--key",
                      "The site's first public key; again for each that replaced a lost one",
                      "SITE.pub"},
                     {option, "--statement", "Also hold them against this signed statement",
                      "FILE"},
                     json_flag()},
      .example =
          "spillway usage verify march.jws --key hilltop.key.pub --statement hilltop-2026-03.jws",
      .run = verify};
}

}  // namespace spillway::cli
