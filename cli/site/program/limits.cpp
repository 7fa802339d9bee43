// spillway site limits
#include <fmt/format.h>

#include "cli/framework/output.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"

namespace spillway::cli {
namespace {

std::string figure(const LimitUse& use, std::optional<std::int64_t> amount) {
  if (!amount) return "-";
  return use.resource.ends_with("time") ? format_duration(Seconds{*amount})
                                        : figure_of(use.resource, *amount);
}

std::string note_on(const LimitUse& use) {
  if (!use.changed.empty()) return fmt::format("set to {} by an operator", use.changed);
  if (!use.used || use.used < use.limit) return {};
  return use.used == use.limit ? "reached" : "over";
}

AdminCommand command_of(const Arguments& arguments) {
  const std::string key = arguments.get("KEY");
  const std::size_t equals = key.find('=');
  const bool has_value = arguments.has("VALUE") || equals != std::string::npos;
  const bool reset = arguments.has("--reset");
  if (!arguments.has("KEY") && !reset) return {Verb::limits};
  if (key.empty() || has_value == reset) {
    throw Failure{Reason::invalid, "a change needs a key, and either a value or --reset",
                  "as in 'spillway site limits tenants.acme.max_cpus 64'"};
  }
  return {reset ? Verb::reset_limit : Verb::set_limit, key.substr(0, equals),
          arguments.get("VALUE", key.substr(equals + 1))};
}

}  // namespace

int show_or_set_limits(const Arguments& arguments) {
  const std::string folder = state_dir(arguments);
  const AdminCommand command = command_of(arguments);
  const bool json = arguments.has("--json");
  AdminAnswer answer = must(ask_daemon(folder, command));
  if (command.verb != Verb::limits && !json) {
    print(printable(answer.message) + ".\n");
    return 0;
  }
  if (command.verb != Verb::limits) answer = must(ask_daemon(folder, {Verb::limits}));
  if (json) {
    print_json(answer.limits);
    return 0;
  }
  Table table{{"KEY", ">USED", ">LIMIT", ""}};
  for (const LimitUse& use : answer.limits)
    table.add({key_of(use), figure(use, use.used), figure(use, use.limit), note_on(use)});
  print(table.text());
  return 0;
}

}  // namespace spillway::cli
