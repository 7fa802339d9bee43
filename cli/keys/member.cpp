// spillway member
#include <fmt/core.h>

#include "adapters/files/files.hpp"
#include "cli/framework/connection.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "cli/keys/commands.hpp"
#include "core/base/text.hpp"
#include "core/request/grant.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

int add(const Arguments& arguments) {
  const std::string name = arguments.get("NAME");
  must(check_party_name(name));
  const PublicKey key = must(read_public_key(arguments.get("KEY")));
  const Money budget = value_of("--budget", parse_money(arguments.get("--budget")));
  const Seconds life = value_of("--expires", parse_duration(arguments.get("--expires")));
  auto client = connect(arguments);
  const ledger::Info info = must(client.info());
  const Grant grant{info.id, must(client.whoami()).name, name, key, info.now + life, budget};
  const auto member = must(
      Retry::brief()([&] { return client.add_member(sign_grant(grant, caller_key(arguments))); }));
  if (arguments.has("--json")) {
    print_json(member);
    return 0;
  }
  print(fmt::format("{} may spend up to {} of {}'s credit until {}, and has used {} so far.\n",
                    name, with_currency(member.budget, info.currency), printable(grant.tenant),
                    to_rfc3339(member.expires_at), to_string(member.spent + member.held)));
  return 0;
}

int list_members(const Arguments& arguments) {
  auto client = connect(arguments);
  const Timestamp now = must(client.info()).now;
  print_list(
      arguments, [&](const std::string& after) { return client.members(after); },
      Table{{"NAME", "STATE", "UNTIL", ">BUDGET", ">SPENT", ">HELD", ">OPEN JOBS", "KEY"}},
      [&](Table& table, const ledger::Member& member) {
        const char* state = member.expires_at > now ? "active" : "expired";
        table.add({member.name, member.revoked ? "revoked" : state, to_rfc3339(member.expires_at),
                   to_string(member.budget), to_string(member.spent), to_string(member.held),
                   std::to_string(member.open_jobs), member.key.text()});
      },
      "No members yet. Add one with `spillway member add`.");
  return 0;
}

int revoke(const Arguments& arguments) {
  auto client = connect(arguments);
  const std::string name = arguments.get("NAME");
  std::int64_t open_jobs = 0;
  for (const ledger::Member& key : must(Retry::brief()([&] { return client.revoke_member(name); })))
    open_jobs += key.open_jobs;
  print(fmt::format("{} can post nothing more.\n", printable(name)));
  if (open_jobs > 0)
    print(fmt::format("Its {} open job(s) go on, unless you cancel them.\n", open_jobs));
  return 0;
}

}  // namespace

Group member_group() {
  return {
      "member",
      "Let further keys spend your credit, each for a time and up to an amount",
      {{.name = "add",
        .summary = "Grant to a member's key, or renew it",
        .parameters = with_connection(
            {{word, "NAME", "What jobs and usage call the member"},
             {word, "KEY", "The member's public key"},
             {required_option, "--budget", "The most that its jobs may cost, in all", "AMOUNT"},
             {required_option, "--expires", "For how long it can post and start jobs", "DURATION"},
             json_flag()}),
        .example = "spillway member add ci ci.key.pub --budget 200 --expires 90d",
        .run = add,
        .details = "A renewal sets a new budget and end. What the key has spent still counts."},
       {.name = "list",
        .summary = "Show each member's key and what it has spent",
        .parameters = with_connection({json_flag()}),
        .example = "spillway member list",
        .run = list_members},
       {.name = "revoke",
        .summary = "End a member's keys, and those of its workflows, for good",
        .parameters = with_connection({{word, "NAME", "The member"}}),
        .example = "spillway member revoke ci",
        .run = revoke}}};
}

}  // namespace spillway::cli
