#include <fmt/core.h>

#include <cstdio>
#include <cstring>

#include "cli/framework/wording.hpp"
#include "cli/slurm_commands/layout.hpp"
#include "cli/slurm_commands/queue.hpp"
#include "cli/slurm_commands/times.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using enum Takes;
using std::to_string;
using R = const QueueEntry&;
using Text = std::string;

constexpr Seconds ended_jobs_linger{300};  // As long as a controller keeps them, by default.

constexpr auto flags = std::to_array<Flag>({{"all", 'a'},
                                            {"array", 'r'},
                                            {"clusters", 'M', value},
                                            {"format", 'o', value},
                                            {"Format", 'O', value},
                                            {"hide"},
                                            {"jobs", 'j', attached_value},
                                            {"local"},
                                            {"long", 'l'},
                                            {"me"},
                                            {"name", 'n', value},
                                            {"noconvert"},
                                            {"noheader", 'h'},
                                            {"partition", 'p', value},
                                            {"sort", 'S', value},
                                            {"start"},
                                            {"states", 't', value},
                                            {"user", 'u', value}});

Text null(R) { return "(null)"; }

Text nodes_or_reason(R r) {
  const bool shows_reason = !r.status.started_at || r.status.state == JobState::failed ||
                            r.status.state == JobState::timeout;
  return shows_reason ? "(" + r.reason() + ")" : r.nodes();
}

Text time_left(R r) { return brief_duration(std::max(r.time_limit() - r.elapsed(), Seconds{})); }

Text wait_status(R r) {
  return to_string(r.script_exit_code().code * 256 + r.script_exit_code().signal);
}

// clang-format off
constexpr auto fields = std::to_array<Field<QueueEntry>>({
    {'i', "jobarrayid",    "JOBID",            [](R r) { return r.id(); }},
    {'A', "jobid",         "JOBID",            [](R r) { return r.is_range ? r.job->id : r.id(); }},
    {'F', "arrayjobid",    "ARRAY_JOB_ID",     [](R r) { return r.job->id; }},
    {'K', "arraytaskid",   "ARRAY_TASK_ID",    [](R r) { return r.tasks.empty() ? "N/A" : r.task_ids(); }},
    {'j', "name",          "NAME",             [](R r) { return r.job->name; }},
    {'u', "username",      "USER",             [](R r) { return r.user; }},
    {'P', "partition",     "PARTITION",        [](R r) { return r.job->partition; }},
    {'t', "statecompact",  "ST",               [](R r) { return Text{r.queue_state().code}; }},
    {'T', "state",         "STATE",            [](R r) { return Text{r.queue_state().word}; }},
    {'r', "reason",        "REASON",           [](R r) { return r.reason(); }},
    {'R', "reasonlist",    "NODELIST(REASON)", nodes_or_reason},
    {'N', "nodelist",      "NODELIST",         [](R r) { return r.nodes(); }},
    {'B', "batchhost",     "EXEC_HOST",        [](R r) { return r.nodes().empty() ? "n/a" : r.nodes(); }},
    {'M', "timeused",      "TIME",             [](R r) { return brief_duration(r.elapsed()); }},
    {'l', "timelimit",     "TIME_LIMIT",       [](R r) { return brief_duration(r.time_limit()); }},
    {'L', "timeleft",      "TIME_LEFT",        time_left},
    {'V', "submittime",    "SUBMIT_TIME",      [](R r) { return local_time(r.job->posted_at, ""); }},
    {'S', "starttime",     "START_TIME",       [](R r) { return local_time(r.start(), "N/A"); }},
    {'e', "endtime",       "END_TIME",         [](R r) { return local_time(r.end(), "N/A"); }},
    {'D', "numnodes",      "NODES",            [](R r) { return to_string(r.size().nodes); }},
    {'C', "numcpus",       "CPUS",             [](R r) { return to_string(r.size().cpus); }},
    {'c', "mincpus",       "MIN_CPUS",         [](R r) { return to_string(r.job->resources.cpus_per_task.value_or(1)); }},
    {'m', "minmemory",     "MIN_MEMORY",       [](R r) { return size_of(r.job->resources.memory.value_or(Memory{}).mib); }},
    {'b', "tres-per-node", "TRES_PER_NODE",    [](R r) { return r.gres(); }},
    {'f', "feature",       "FEATURES",         [](R r) { return or_null(r.job->resources.constraint); }},
    {'E', "dependency",    "DEPENDENCY",       [](R r) { return r.dependencies(); }},
    {'Z', "workdir",       "WORK_DIR",         [](R r) { return or_null(r.job->places.folder); }},
    {'k', "comment",       "COMMENT",          [](R r) { return or_null(r.status.reason); }},
    {'Q', "prioritylong",  "PRIORITY",         [](R r) { return Text{r.job->on_hold ? "0" : "1"}; }},
    {'p', "priority",      "PRIORITY",         [](R r) { return Text{r.job->on_hold ? "0.0" : "1.0"}; }},
    {'a', "account",       "ACCOUNT",          null},
    {'q', "qos",           "QOS",              null},
    {'o', "command",       "COMMAND",          null},
    {'v', "reservation",   "RESERVATION",      null},
    {'Y', "schednodes",    "SCHEDNODES",       null},
    {0,   "numtasks",      "TASKS",            [](R r) { return to_string(r.job->resources.tasks.value_or(r.size().nodes)); }},
    {0,   "cpus-per-task", "CPUS_PER_TASK",    [](R r) { return to_string(r.job->resources.cpus_per_task.value_or(1)); }},
    {0,   "tres-alloc",    "TRES_ALLOC",       [](R r) { return tres_of(r.size()); }},
    {0,   "exit_code",     "EXIT_CODE",        wait_status},
    {0,   "stdout",        "STDOUT",           [](R r) { return r.output(); }},
    {0,   "stderr",        "STDERR",           [](R r) { return r.error(); }},
    {0,   "cluster",       "CLUSTER",          [](R r) { return r.job->site; }},
});
// clang-format on

std::string_view usual_format(const Arguments& arguments) {
  if (arguments.has("start")) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  return arguments.has("long") ? "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
                               : "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
}

// Empty for all.
std::vector<State> states_in(const Arguments& arguments) {
  if (!arguments.has("states")) {
    if (arguments.has("start")) return {pending};
    return {pending, running, completing, state_named("S")};
  }
  std::vector<State> states;
  for (const std::string& name : list_of(arguments, "states")) {
    if (lower_case(name) == "all") return {};
    states.push_back(state_named(name));
  }
  return states;
}

// With each number padded, "job9" sorts before "job10".
std::string in_natural_order(std::string_view text) {
  std::string padded;
  while (!text.empty()) {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    padded += digits > 0 ? fmt::format("{:0>20}", text.substr(0, digits)) : std::string{text[0]};
    text.remove_prefix(std::max<std::size_t>(digits, 1));
  }
  return padded;
}

// Durations go by their length, and numbers within other text by their value.
bool comes_before(char letter, const Field<QueueEntry>& field, R left, R right) {
  if (letter == 'M') return left.elapsed() < right.elapsed();
  if (letter == 'l') return left.time_limit() < right.time_limit();
  if (letter == 'L')
    return left.time_limit() - left.elapsed() < right.time_limit() - right.elapsed();
  if (letter == 'm') return left.size().memory_mib < right.size().memory_mib;
  return in_natural_order(field.text(left)) < in_natural_order(field.text(right));
}

void sort(std::vector<QueueEntry>& entries, std::string_view order) {
  for (std::size_t at = order.size(); at-- > 0;) {
    const char letter = order[at];
    if (letter == ',' || letter == '+' || letter == '-') continue;
    const Field<QueueEntry> field = field_of<QueueEntry>({.letter = letter}, fields);
    const bool falls = at > 0 && order[at - 1] == '-';
    std::ranges::stable_sort(entries, [&](R one, R other) {
      return falls ? comes_before(letter, field, other, one)
                   : comes_before(letter, field, one, other);
    });
  }
}

}  // namespace

int squeue(const Words& words) {
  const Arguments arguments = read_flags(words, {flags});
  const Layout layout = layout_of(arguments, "SQUEUE_FORMAT", usual_format(arguments));
  const std::vector<State> states = states_in(arguments);
  Words lists = arguments.all("jobs");
  lists.insert(lists.end(), arguments.unparsed.begin(), arguments.unparsed.end());
  const std::vector<Selection> selections = selections_in(lists);

  Queue queue;
  const ledger::JobQuery query{.only_open = !arguments.has("states"),
                               .since = queue.now() - ended_jobs_linger};
  std::vector<QueueEntry> entries =
      selections.empty() ? queue.listed(query) : queue.named(selections);
  if (selections.size() == 1 && entries.empty()) {
    std::fputs("slurm_load_jobs error: Invalid job id specified\n", stderr);
    return 1;
  }
  std::erase_if(entries, [&](R entry) {
    return !queue.matches(entry, arguments) ||
           (!states.empty() && std::ranges::count(states, entry.queue_state()) == 0);
  });
  if (arguments.has("array")) entries = unfolded(entries);
  sort(entries, arguments.get("sort", arguments.has("start") ? "S" : "P,t,-p"));
  if (arguments.has("long") && !arguments.has("noheader")) print(date_line(queue.now()));
  print_rows<QueueEntry>(layout, fields, entries, !arguments.has("noheader"));
  return 0;
}

}  // namespace spillway::cli::slurm_commands
