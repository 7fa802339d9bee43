// spillway mail
#include <fmt/core.h>

#include "cli/framework/connection.hpp"
#include "cli/jobs/commands.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

void check_sends_mail(ledger::Client& client) {
  if (supports(must(client.info()).features, Feature::mail)) return;
  throw Failure{Reason::not_offered, "this ledger sends no mail",
                "ask its admin to name a mail server"};
}

int add(const Arguments& arguments) {
  const std::string address = must(plain_address(arguments.get("ADDRESS")));
  auto client = connect(arguments);
  check_sends_mail(client);
  print(must(client.add_address(address)).confirmed
            ? fmt::format("{} is confirmed already.\n", address)
            : fmt::format("A code is on its way to {}. Give it to `spillway mail confirm`.\n",
                          address));
  return 0;
}

int confirm(const Arguments& arguments) {
  auto client = connect(arguments);
  check_sends_mail(client);
  print(printable(must(client.confirm_address(arguments.get("CODE"))).address) +
        " is confirmed.\n");
  return 0;
}

int list(const Arguments& arguments) {
  auto client = connect(arguments);
  check_sends_mail(client);
  const auto addresses = must(client.addresses());
  Table table{{"ADDRESS", "STATE", "MEMBER"}};
  for (const auto& [address, member, confirmed] : addresses)
    table.add({address, confirmed ? "confirmed" : "not confirmed", member});
  const char* none = "No addresses yet. Add one with `spillway mail add`.\n";
  arguments.has("--json") ? print_json(addresses) : print(table.empty() ? none : table.text());
  return 0;
}

int remove_address(const Arguments& arguments) {
  const std::string address = must(plain_address(arguments.get("ADDRESS")));
  auto client = connect(arguments);
  check_sends_mail(client);
  if (std::ranges::count(must(client.addresses()), address, &ledger::MailAddress::address) == 0) {
    throw Failure{Reason::not_found, address + " is not one of your addresses",
                  "`spillway mail list` shows them"};
  }
  must(client.remove_address(address));
  print(address + " gets no more mail.\n");
  return 0;
}

}  // namespace

Group mail_group() {
  return {"mail",
          "Say where mail about your jobs and your credit goes",
          {{.name = "add",
            .summary = "Have a code sent to an address",
            .parameters = with_connection({{word, "ADDRESS", "Yours"}}),
            .example = "spillway mail add ana@example.org",
            .run = add},
           {.name = "confirm",
            .summary = "Confirm an address with its code",
            .parameters = with_connection({{word, "CODE", "From the message"}}),
            .example = "spillway mail confirm 3f9c1a7e5b2d4c68",
            .run = confirm},
           {.name = "list",
            .summary = "List your addresses",
            .parameters = with_connection({json_flag()}),
            .example = "spillway mail list",
            .run = list},
           {.name = "remove",
            .summary = "Send no more to an address",
            .parameters = with_connection({{word, "ADDRESS", "Which"}}),
            .example = "spillway mail remove ana@example.org",
            .run = remove_address}}};
}

}  // namespace spillway::cli
