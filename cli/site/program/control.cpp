// spillway site status, reload, drain, suspend, resume and cancel-all
#include <fmt/format.h>

#include "cli/framework/output.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"

namespace spillway::cli {
namespace {

std::string to_string(const Takings& takings) {
  std::string text =
      fmt::format("{0}{2} on earnings of {1}{2}", takings.fees, takings.earned, takings.coin);
  if (takings.earned == 0) return text;
  const __int128 tenths = (__int128{takings.fees} * 1000 + takings.earned / 2) / takings.earned;
  return fmt::format("{}, or {}.{}%", text, tenths / 10, tenths % 10);
}

}  // namespace

void print_answer(AdminAnswer answer) {
  answer.message.at(0) = static_cast<char>(std::toupper(answer.message[0]));
  print(printable(answer.message) + ".\n");
}

int tell_daemon(Verb verb, const Arguments& arguments) {
  // An empty name is most often a shell variable that was not set, and must not mean everyone.
  if (arguments.has("TENANT")) must(check_party_name(arguments.get("TENANT")));
  print_answer(must(ask_daemon(state_dir(arguments), {verb, arguments.get("TENANT")})));
  return 0;
}

int show_status(const Arguments& arguments) {
  const SiteStatus status = must(ask_daemon(state_dir(arguments), {Verb::status})).status.value();
  if (arguments.has("--json")) {
    print_json(status);
    return 0;
  }
  Table table;
  table.add({"Site", status.site});
  table.add({"Health", status.healthy ? "good" : "bad"});
  for (const std::string& problem : status.problems) table.add({"Problem", problem});
  for (const std::string& item : status.set_aside) table.add({"Set aside", item});
  if (!status.closed.empty()) table.add({"Closed", status.closed});
  if (!status.suspended.empty())
    table.add({"Suspended", fmt::to_string(fmt::join(status.suspended, ", "))});
  table.add({"Jobs", fmt::format("{} active of at most {}, {} waiting", status.jobs.active,
                                 status.jobs.max, status.jobs.waiting)});
  for (const MarketStatus& market : status.markets) {
    table.add({"Market", fmt::format("{}: {}, {} usage records signed, {} reports unsent",
                                     market.name, market.connected ? "connected" : "not connected",
                                     market.usage_seq, market.unsent)});
    if (market.takings) table.add({"Fees", market.name + ": " + to_string(*market.takings)});
  }
  if (status.pool_users > 0)
    table.add({"Pool",
               fmt::format("{} of {} users are leased", status.leases.size(), status.pool_users)});
  for (const auto& [tenant, user] : status.leases)
    table.add({"Lease", fmt::format("{} has {}", tenant, user)});
  print(table.text());
  return 0;
}

}  // namespace spillway::cli
