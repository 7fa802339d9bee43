// spillway usage verify
#include <fmt/core.h>

#include <fstream>
#include <iostream>

#include "adapters/files/files.hpp"
#include "cli/finance/commands.hpp"
#include "cli/finance/selection.hpp"
#include "cli/finance/verify_records.hpp"
#include "cli/framework/connection.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"
#include "finance/statement_page.hpp"

namespace spillway::cli {
namespace {

std::string in_words(Coverage coverage) {
  switch (coverage) {
    case Coverage::site:
      return "the site's whole chain, up to the last record";
    case Coverage::tenant:
      return "all of one tenant's records, up to the last one";
    case Coverage::statement:
      return "the records of the statement";
    case Coverage::months:
      return "the records of the months given";
  }
  std::unreachable();
}

std::string completeness_of(const Verified& verified) {
  if (!verified.statement.empty()) return "yes, for the month of its statement";
  if (!verified.head_at)
    return "not proved: without --head or --statement, a cut-off end would not show";
  const std::string time = to_rfc3339(*verified.head_at);
  return verified.complete ? "yes, as of " + time + ", when the site signed the head"
                           : "not proved: the file goes on past the head of " + time;
}

void print_verified(const Verified& verified, const Proof& proof) {
  Table facts;
  facts.add({"Verified", fmt::format("{} record(s) of site {}", verified.records, verified.site)});
  facts.add({"Coverage", in_words(verified.coverage)});
  facts.add({"Complete", completeness_of(verified)});
  if (!verified.statement.empty())
    facts.add({"Statement", verified.statement + " is complete, and adds up"});
  for (const Statement stated = proof.statement.value_or(Statement{});
       const Invoice& invoice : stated.invoices) {
    facts.add(
        {invoice.amount < Money{} ? "Credit note" : "Invoice",
         fmt::format("{} follows from it: net {}, tax {}, gross {}", invoice.number,
                     finance::cents_text(invoice.net_cents), finance::cents_text(invoice.tax_cents),
                     finance::cents_text(invoice.gross_cents))});
  }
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

Result<SignedHead> read_head(const std::string& path, const Lineage& keys) {
  const std::string file = must(read_file(path, limits::statement_bytes));
  const std::string_view text = trimmed(without_bom(file));
  if (!claimed_signer(Signed::head, text)) {
    return fail(Reason::invalid, path + " is not a signed head",
                "give the file that `spillway usage export --head` writes");
  }
  auto opened = open_head(text, keys);
  if (!opened) opened.error().cause.insert(0, path + " fails verification: ");
  return opened;
}

Proof proof_of(const Arguments& arguments, const Lineage& keys) {
  if (arguments.has("--head") && arguments.has("--statement"))
    throw Failure{Reason::invalid, "a closed month has a statement, and an open one a head",
                  "give only one of them"};
  if (arguments.has("--period") && !arguments.has("--head"))
    throw Failure{Reason::invalid, "--period says which months to hold against a head",
                  "give --head with it"};
  const auto sound = [&](auto opened) {
    if (!opened && arguments.has("--json")) print_json(Fault{.error = opened.error()});
    return must(std::move(opened));
  };
  Proof proof;
  if (arguments.has("--statement"))
    proof.statement = sound(read_statement(arguments.get("--statement"), keys));
  if (arguments.has("--head")) proof.head = sound(read_head(arguments.get("--head"), keys));
  if (arguments.has("--period")) proof.months = periods_of(arguments);
  return proof;
}

int verify(const Arguments& arguments) {
  Lineage keys;
  for (const std::string& file : arguments.all("--key"))
    keys.push_back(must(read_public_key(file)));
  const Proof proof = proof_of(arguments, keys);
  const std::string path = arguments.get("FILE");
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  if (!file) {
    throw Failure{Reason::not_found, fmt::format("cannot read {}: {}", path, errno_text()),
                  "check the path and who may read it"};
  }
  const auto verified = verify_records(path == "-" ? std::cin : file, keys, proof);
  if (verified && arguments.has("--json")) {
    print_json(*verified);
  } else if (verified) {
    print_verified(*verified, proof);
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
                     {option, "--head", "Or against the head that came with the export", "FILE"},
                     {option, "--period", "With --head: the months that were exported", "MONTHS"},
                     json_flag()},
      .example =
          "spillway usage verify march.jws --key hilltop.key.pub --statement hilltop-2026-03.jws",
      .run = verify};
}

}  // namespace spillway::cli
