// spillway site audit
#include <fmt/format.h>

#include "cli/framework/output.hpp"
#include "cli/framework/wording.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "core/base/text.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway::cli {
namespace {

constexpr std::int64_t page_entries = 1000;

}  // namespace

std::string line_of(const AuditEntry& entry) {
  const auto part = [](std::string_view label, const std::string& value) {
    return value.empty() ? "" : fmt::format(" {} {}", label, value);
  };
  return printable(fmt::format("{} {} {}{}{}{}: {}", entry.number, to_rfc3339(entry.at),
                               entry.event, part("job", entry.job), part("of", entry.tenant),
                               part("by", entry.by), with_code(entry.detail, entry.reason_code)));
}

int show_audit(const Arguments& arguments) {
  auto after = parse_integer(arguments.get("--after", "0"));
  if (!after)
    throw Failure{Reason::invalid, "--after takes an entry's number",
                  "it is the first word of each line"};
  Journal journal = must(Journal::open_to_read(Journal::path_in(state_dir(arguments))));
  for (bool more = true; more;) {
    const auto page = must(journal.read([&]() -> Result<std::vector<AuditEntry>> {
      return journal.audit_after(*after, page_entries);
    }));
    for (const AuditEntry& entry : page) {
      after = entry.number;
      if (arguments.get("--tenant", entry.tenant) == entry.tenant)
        print((arguments.has("--json") ? to_json(entry) : line_of(entry)) + "\n");
    }
    more = std::ssize(page) == page_entries;
  }
  return 0;
}

}  // namespace spillway::cli
