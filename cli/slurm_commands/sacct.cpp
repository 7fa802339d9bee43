#include <fmt/format.h>

#include "cli/framework/wording.hpp"
#include "cli/slurm_commands/layout.hpp"
#include "cli/slurm_commands/queue.hpp"
#include "cli/slurm_commands/times.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;
using std::to_string;
using Text = std::string;

constexpr auto flags = std::to_array<Flag>({{"allclusters", 'L'},
                                            {"allocations", 'X'},
                                            {"allusers", 'a'},
                                            {"brief", 'b'},
                                            {"clusters", 'M', value},
                                            {"delimiter", 0, value},
                                            {"duplicates", 'D'},
                                            {"endtime", 'E', value},
                                            {"fields", 0, value},
                                            {"format", 'o', value},
                                            {"helpformat", 'e'},
                                            {"jobs", 'j', value},
                                            {"local"},
                                            {"name", 0, value},
                                            {"noconvert"},
                                            {"noheader", 'n'},
                                            {"parsable", 'p'},
                                            {"parsable2", 'P'},
                                            {"partition", 'r', value},
                                            {"starttime", 'S', value},
                                            {"state", 's', value},
                                            {"user", 'u', value}});

// A job's allocation, or the step in which its script ran.
struct Row : QueueEntry {
  bool is_step = false;

  [[nodiscard]] Text of_job(const Text& text) const { return is_step ? "" : text; }
  [[nodiscard]] Allocation given() const {
    Allocation all = status.allocation.value_or(Allocation{});
    if (!is_step || all.nodes < 2) return all;
    return {1, all.cpus / all.nodes, all.memory_mib / all.nodes};
  }
  [[nodiscard]] Allocation shown() const { return status.allocation ? given() : asked(); }
};
using R = const Row&;

struct Item {
  std::string_view name;
  int width;  // Below zero, it aligns to the left.
  Text (*text)(R);
};

Text blank(R) { return {}; }
Text id(R r) { return r.id() + (r.is_step ? ".batch" : ""); }
Text raw_id(R r) { return r.is_range ? r.job->id : id(r); }
Text state(R r) {
  return Text{r.is_step && r.script_exit_code().signal != 0 ? "CANCELLED" : r.state().word};
}
Text exit_code(R r) { return to_string(r.is_step ? r.script_exit_code() : r.exit_code()); }
Text cpus(R r) { return to_string(r.shown().cpus); }
Text nodes(R r) { return to_string(r.shown().nodes); }
Text submitted(R r) { return local_time(r.is_step ? r.status.started_at : r.job->posted_at, ""); }
Text started(R r) {
  return local_time(r.status.started_at, is_final(r.status.state) ? "None" : "Unknown");
}
Text ended(R r) {
  return local_time(
      is_final(r.status.state) ? r.status.ended_at.value_or(r.job->posted_at) : r.status.ended_at,
      "Unknown");
}
Seconds cpu_time(R r) { return r.elapsed() * r.given().cpus; }

// Slurm has the peaks in the steps' rows alone. With -X a tool would then have none.
Text peak_memory(R r) {
  const auto mib = r.status.used.peak_memory_mib;
  return mib ? fmt::format("{}K", *mib * 1024) : "";
}
Text cpu_used(R r) {
  const auto seconds = r.status.used.cpu_seconds;
  return seconds ? format_duration(Seconds{*seconds}) : "";
}
Text peaks(R r) {
  Words parts;
  if (!cpu_used(r).empty()) parts.push_back("cpu=" + cpu_used(r));
  if (const auto gpu = r.status.used.gpu_percent)
    parts.push_back(fmt::format("gres/gpuutil={}", *gpu));
  if (!peak_memory(r).empty()) parts.push_back("mem=" + peak_memory(r));
  return fmt::to_string(fmt::join(parts, ","));
}

// In Slurm's order, since a name may be cut short and the first that fits is meant.
// clang-format off
constexpr auto items = std::to_array<Item>({
    {"Account",         10,  blank},
    {"AllocCPUS",       10,  cpus},
    {"AllocNodes",      10,  [](R r) { return to_string(r.given().nodes); }},
    {"AllocTRES",       10,  [](R r) { return r.status.allocation ? tres_of(r.given()) : ""; }},
    {"AveCPU",          10,  blank},
    {"AveRSS",          10,  blank},
    {"AveVMSize",       10,  blank},
    {"Cluster",         10,  [](R r) { return r.job->site; }},
    {"Comment",         -14, [](R r) { return r.of_job(r.status.reason); }},
    {"Cost",            14,  [](R r) { return r.of_job(spillway::to_string(r.cost)); }},
    {"CPUTime",         10,  [](R r) { return format_duration(cpu_time(r)); }},
    {"CPUTimeRAW",      10,  [](R r) { return to_string(cpu_time(r).count()); }},
    {"DerivedExitCode", 15,  [](R r) { return r.of_job("0:0"); }},
    {"Elapsed",         10,  [](R r) { return format_duration(r.elapsed()); }},
    {"ElapsedRaw",      10,  [](R r) { return to_string(r.elapsed().count()); }},
    {"Eligible",        19,  submitted},
    {"End",             19,  ended},
    {"ExitCode",        8,   exit_code},
    {"JobID",           -12, id},
    {"JobIDRaw",        -12, raw_id},
    {"JobName",         10,  [](R r) { return r.is_step ? "batch" : r.job->name; }},
    {"MaxDiskRead",     12,  blank},
    {"MaxDiskWrite",    12,  blank},
    {"MaxRSS",          10,  peak_memory},
    {"MaxVMSize",       10,  blank},
    {"NCPUS",           10,  cpus},
    {"NNodes",          8,   nodes},
    {"NodeList",        15,  [](R r) { return r.nodes().empty() ? "None assigned" : r.nodes(); }},
    {"NTasks",          8,   [](R r) { return Text{r.is_step ? "1" : ""}; }},
    {"Partition",       10,  [](R r) { return r.of_job(r.job->partition); }},
    {"QOS",             10,  blank},
    {"Reason",          22,  [](R r) { return r.of_job(r.status.started_at ? "None" : r.reason()); }},
    {"ReqCPUS",         8,   [](R r) { return r.is_step ? cpus(r) : to_string(r.asked().cpus); }},
    {"ReqMem",          10,  [](R r) { return r.of_job(size_of(r.asked().memory_mib)); }},
    {"ReqNodes",        8,   [](R r) { return r.is_step ? nodes(r) : to_string(r.asked().nodes); }},
    {"ReqTRES",         10,  [](R r) { return r.of_job(tres_of(r.asked())); }},
    {"Start",           19,  started},
    {"State",           10,  state},
    {"Submit",          19,  submitted},
    {"SystemCPU",       10,  blank},
    {"Timelimit",       10,  [](R r) { return r.of_job(format_duration(r.time_limit())); }},
    {"TimelimitRaw",    12,  [](R r) { return r.of_job(to_string(r.time_limit().count() / 60)); }},
    {"TotalCPU",        10,  cpu_used},
    {"TRESUsageInMax",  14,  peaks},
    {"TRESUsageInTot",  14,  peaks},
    {"User",            9,   [](R r) { return r.of_job(r.user); }},
    {"UserCPU",         10,  blank},
    {"WorkDir",         20,  [](R r) { return r.of_job(r.job->places.folder); }},
});
// clang-format on

Item item_named(std::string_view word) {
  const std::size_t mark = word.find('%');
  const Text name = lower_case(trimmed(word.substr(0, mark)));
  const auto* const found = std::ranges::find_if(
      items, [&](const Item& each) { return lower_case(each.name).starts_with(name); });
  if (found == items.end()) {
    throw Failure{Reason::invalid, fmt::format("Invalid field requested: \"{}\"", word),
                  "--helpformat lists those that the market has"};
  }
  Item item = *found;
  const std::string_view size = mark == std::string_view::npos ? "" : word.substr(mark + 1);
  const bool left = size.starts_with('-');
  if (const auto width = static_cast<int>(width_in(size.substr(left ? 1 : 0))); width > 0)
    item.width = left ? -width : width;
  return item;
}

std::vector<Item> items_of(Arguments arguments) {
  Words& lists = arguments.given["format"];
  std::ranges::copy(arguments.all("fields"), std::back_inserter(lists));
  if (arguments.has("brief")) lists.emplace_back("jobid,state,exitcode");
  if (lists.empty()) lists.push_back(environment_variable("SACCT_FORMAT"));
  if (lists.front().empty())
    lists.front() = "jobid,jobname,partition,account,alloccpus,state,exitcode";
  std::vector<Item> chosen;
  for (const Text& word : list_of(arguments, "format")) chosen.push_back(item_named(word));
  return chosen;
}

template <class Cell>
void print_line(const std::vector<Item>& chosen, const Arguments& arguments, const Cell& cell) {
  const bool parsable = arguments.has("parsable") || arguments.has("parsable2");
  const Text gap = parsable ? arguments.get("delimiter", "|") : " ";
  Words cells;
  for (const Item& item : chosen) {
    Text text = printable(cell(item));
    const auto width = static_cast<std::size_t>(std::abs(item.width));
    if (!parsable && text.size() > width) text = shortened(text, width - 1) + "+";
    cells.push_back(parsable ? text : padded(text, width, item.width > 0));
  }
  print(fmt::format("{}{}\n", fmt::join(cells, gap), arguments.has("parsable2") ? "" : gap));
}

void print_heading(const std::vector<Item>& chosen, const Arguments& arguments) {
  const bool parsable = arguments.has("parsable") || arguments.has("parsable2");
  const auto width_of = [](const Item& item) {
    return static_cast<std::size_t>(std::abs(item.width));
  };
  print_line(chosen, arguments, [&](const Item& item) {
    return parsable ? item.name : item.name.substr(0, width_of(item));
  });
  if (!parsable)
    print_line(chosen, arguments, [&](const Item& item) { return Text(width_of(item), '-'); });
}

std::vector<QueueEntry> entries_for(const Arguments& arguments) {
  const std::vector<Selection> selections = selections_in(arguments.all("jobs"));
  std::vector<State> states;
  for (const Text& name : list_of(arguments, "state")) states.push_back(state_named(name));

  Queue queue;
  const Text usual_start = states.empty() ? "today" : "now";
  const Timestamp since = parse_local_time(
      arguments.get("starttime", selections.empty() ? usual_start : "1970-01-01"), queue.now());
  const Timestamp until = parse_local_time(arguments.get("endtime", "now+1day"), queue.now());
  std::vector<QueueEntry> entries =
      selections.empty() ? queue.listed({.since = since}) : queue.named(selections);
  std::erase_if(entries, [&](const QueueEntry& entry) {
    return !queue.matches(entry, arguments) || entry.job->posted_at > until ||
           entry.status.ended_at.value_or(since) < since ||
           (!states.empty() && std::ranges::count(states, entry.state()) == 0);
  });
  return entries;
}

}  // namespace

int sacct(const Words& words) {
  const Arguments arguments = read_flags(words, {flags});
  if (arguments.has("helpformat")) {
    for (const Item& item : items) print(fmt::format("{}\n", item.name));
    return 0;
  }
  if (!arguments.unparsed.empty())
    throw Failure{Reason::invalid, "Unknown arguments: " + arguments.unparsed.front(),
                  "name jobs with -j"};
  const std::vector<Item> chosen = items_of(arguments);
  const std::vector<QueueEntry> entries = entries_for(arguments);
  if (!arguments.has("noheader")) print_heading(chosen, arguments);
  for (const QueueEntry& entry : entries) {
    for (const bool is_step : {false, true}) {
      if (is_step && (arguments.has("allocations") || !entry.status.started_at)) continue;
      print_line(chosen, arguments,
                 [row = Row{entry, is_step}](const Item& item) { return item.text(row); });
    }
  }
  return 0;
}

}  // namespace spillway::cli::slurm_commands
