#include <fmt/core.h>

#include "cli/slurm_commands/filter.hpp"
#include "cli/slurm_commands/ruled_table.hpp"
#include "cli/slurm_commands/sacct_fields.hpp"
#include "cli/slurm_commands/times.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;
using Text = std::string;

constexpr auto sacct_flags = std::to_array<Flag>({{"accounts", 'A', value, nullptr, "account"},
                                                  {"allclusters", 'L'},
                                                  {"allocations", 'X'},
                                                  {"allusers", 'a'},
                                                  {"array"},
                                                  {"brief", 'b'},
                                                  {"clusters", 'M', value},
                                                  {"constraints", 'C', value},
                                                  {"delimiter", 0, value},
                                                  {"duplicates", 'D'},
                                                  {"endtime", 'E', value},
                                                  {"expand-patterns"},
                                                  {"federation"},
                                                  {"fields", 0, value, nullptr, "format"},
                                                  {"format", 'o', value},
                                                  {"gid", 'g', value, nullptr, "group"},
                                                  {"group", 0, value},
                                                  {"help", 'h'},
                                                  {"helpformat", 'e'},
                                                  {"jobs", 'j', value},
                                                  {"local"},
                                                  {"long", 'l'},
                                                  {"name", 0, value},
                                                  {"ncpus", 'I', value},
                                                  {"nnodes", 'i', value},
                                                  {"noconvert"},
                                                  {"nodelist", 'N', value},
                                                  {"noheader", 'n'},
                                                  {"parsable", 'p'},
                                                  {"parsable2", 'P'},
                                                  {"partition", 'r', value},
                                                  {"qos", 'q', value},
                                                  {"reason", 'R', value},
                                                  {"starttime", 'S', value},
                                                  {"state", 's', value},
                                                  {"timelimit-max", 'K', value},
                                                  {"timelimit-min", 'k', value},
                                                  {"truncate", 'T'},
                                                  {"uid", 0, value, nullptr, "user"},
                                                  {"units", 0, value},
                                                  {"use-local-uid"},
                                                  {"user", 'u', value},
                                                  {"verbose", 'v'},
                                                  {"wckeys", 'W', value, nullptr, "wckey"},
                                                  {"whole-hetjob", 0, attached_value}});

constexpr const char* long_format =
    "jobid,jobidraw,jobname,partition,maxvmsize,maxvmsizenode,maxvmsizetask,avevmsize,maxrss,"
    "maxrssnode,maxrsstask,averss,maxpages,maxpagesnode,maxpagestask,avepages,mincpu,mincpunode,"
    "mincputask,avecpu,ntasks,alloccpus,elapsed,state,exitcode,avecpufreq,reqcpufreqmin,"
    "reqcpufreqmax,reqcpufreqgov,reqmem,consumedenergy,maxdiskread,maxdiskreadnode,"
    "maxdiskreadtask,avediskread,maxdiskwrite,maxdiskwritenode,maxdiskwritetask,avediskwrite,"
    "reqtres,alloctres,tresusageinave,tresusageinmax,tresusageinmaxn,tresusageinmaxt,"
    "tresusageinmin,tresusageinminn,tresusageinmint,tresusageintot,tresusageoutmax,"
    "tresusageoutmaxn,tresusageoutmaxt,tresusageoutave,tresusageouttot";

AccountedField field_named(std::string_view word) {
  const Text name = lower_case(name_in(word));
  const auto found = std::ranges::find_if(sacct_fields(), [&](const AccountedField& each) {
    return lower_case(each.name).starts_with(name);
  });
  if (found == sacct_fields().end()) {
    throw Failure{Reason::invalid, fmt::format("Invalid field requested: \"{}\"", word),
                  "--helpformat lists them"};
  }
  return {found->name, width_in(word, found->width), found->text};
}

std::vector<AccountedField> fields_of(Arguments arguments) {
  Words& lists = arguments.given["format"];
  if (arguments.has("brief")) lists.emplace_back("jobid,state,exitcode");
  if (arguments.has("long")) lists.emplace_back(long_format);
  if (lists.empty()) lists.push_back(environment_variable("SACCT_FORMAT"));
  if (lists.front().empty())
    lists.front() = "jobid,jobname,partition,account,alloccpus,state,exitcode";
  std::vector<AccountedField> chosen;
  for (const Text& word : list_of(arguments, "format")) {
    if (lower_case(name_in(word)) != "all") {
      chosen.push_back(field_named(word));
    } else if (chosen.size() < sacct_fields().size()) {
      std::ranges::copy(sacct_fields(), std::back_inserter(chosen));
    }
  }
  return chosen;
}

std::vector<QueueEntry> entries_for(const Arguments& arguments,
                                    const std::vector<Selection>& selections) {
  std::vector<State> states;
  for (const Text& name : list_of(arguments, "state")) states.push_back(state_named(name));

  Queue queue;
  const Text usual_start = states.empty() ? "today" : "now";
  const Timestamp since = parse_local_time(
      arguments.get("starttime", selections.empty() ? usual_start : "1970-01-01"), queue.now());
  const Timestamp until = parse_local_time(arguments.get("endtime", "now+1day"), queue.now());
  std::vector<QueueEntry> entries =
      selections.empty() ? queue.listed({.since = since}) : queue.named(selections);
  apply_filters(entries, arguments, queue);
  std::erase_if(entries, [&](const QueueEntry& entry) {
    return entry.job->posted_at > until || entry.status.ended_at.value_or(since) < since ||
           (!states.empty() && std::ranges::count(states, entry.state()) == 0);
  });
  choose_unit(entries, arguments);
  for (QueueEntry& entry : entries) {
    if (!arguments.has("truncate") || !entry.status.started_at) continue;
    entry.status.started_at = std::max(*entry.status.started_at, since);
    entry.status.ended_at = std::min(entry.status.ended_at.value_or(entry.now), until);
  }
  return arguments.has("array") ? unfolded(entries) : entries;
}

bool is_selected(const AccountedRow& row, const std::vector<Selection>& selections) {
  return selections.empty() || std::ranges::any_of(selections, [&](const Selection& each) {
           return each.id == row.job->id &&
                  (each.step.empty() || (row.is_step && each.step == "batch"));
         });
}

}  // namespace

int sacct(const Words& words) {
  const Arguments arguments = read_flags(words, {sacct_flags});
  if (arguments.has("helpformat")) {
    for (const AccountedField& field : sacct_fields()) print(fmt::format("{}\n", field.name));
    return 0;
  }
  if (!arguments.unparsed.empty())
    throw Failure{Reason::invalid, "Unknown arguments: " + arguments.unparsed.front(),
                  "name jobs with -j"};
  const std::vector<AccountedField> fields = fields_of(arguments);
  const std::vector<Selection> selections = selections_in(arguments.all("jobs"));
  const std::vector<QueueEntry> entries = entries_for(arguments, selections);
  std::vector<Heading> headings;
  headings.reserve(fields.size());
  for (const AccountedField& field : fields) headings.push_back({Text{field.name}, field.width});
  const RuledTable table{std::move(headings), arguments};
  table.print_heading();
  for (const QueueEntry& entry : entries) {
    for (const bool is_step : {false, true}) {
      const AccountedRow row{entry, is_step};
      if (is_step && (arguments.has("allocations") || !entry.status.started_at)) continue;
      if (!is_selected(row, selections)) continue;
      Words cells;
      for (const AccountedField& field : fields)
        cells.push_back(field.text == nullptr ? "" : field.text(row));
      table.print_row(cells);
    }
  }
  return 0;
}

}  // namespace spillway::cli::slurm_commands
