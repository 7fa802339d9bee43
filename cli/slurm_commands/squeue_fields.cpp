#include "cli/slurm_commands/squeue_fields.hpp"

#include <unistd.h>

#include "cli/slurm_commands/times.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using std::to_string;
using R = const QueueEntry&;
using Text = std::string;

Text nodes_or_reason(R r) {
  const bool shows_reason = !r.status.started_at || r.status.state == JobState::failed ||
                            r.status.state == JobState::timeout;
  return shows_reason ? "(" + r.reason() + ")" : r.nodes();
}

Text time_left(R r) { return brief_duration(std::max(r.time_limit() - r.elapsed(), Seconds{})); }

Text wait_status(R r) {
  return to_string(r.script_exit_code().code * 256 + r.script_exit_code().signal);
}

Text tres(R r) { return r.tres(r.size()); }
Text cpus_per_task(R r) { return to_string(r.job->resources.cpus_per_task.value_or(1)); }
Text sharing(R r) { return r.job->resources.exclusive ? "NO" : "OK"; }
Text eligible(R r) { return local_time(r.job->conditions.begin.value_or(r.job->posted_at), ""); }

template <Per per>
Text gres(R r) {
  return r.gres(per);
}

// clang-format off
constexpr auto fields = std::to_array<Field<QueueEntry>>({
    {'i', "jobarrayid",        "JOBID",                [](R r) { return r.id(); }},
    {'A', "jobid",             "JOBID",                [](R r) { return r.raw_id(); }},
    {'F', "arrayjobid",        "ARRAY_JOB_ID",         [](R r) { return r.job->id; }},
    {'K', "arraytaskid",       "ARRAY_TASK_ID",        [](R r) { return r.tasks.empty() ? "N/A" : r.task_ids(); }},
    {'j', "name",              "NAME",                 [](R r) { return r.job->name; }},
    {'u', "username",          "USER",                 [](R r) { return r.user; }},
    {'P', "partition",         "PARTITION",            [](R r) { return r.job->partition; }},
    {'t', "statecompact",      "ST",                   [](R r) { return Text{r.queue_state().code}; }},
    {'T', "state",             "STATE",                [](R r) { return Text{r.queue_state().word}; }},
    {'r', "reason",            "REASON",               [](R r) { return r.reason(); }},
    {'R', "reasonlist",        "NODELIST(REASON)",     nodes_or_reason},
    {'N', "nodelist",          "NODELIST",             [](R r) { return r.nodes(); }},
    {'B', "batchhost",         "EXEC_HOST",            [](R r) { return r.nodes().empty() ? "n/a" : r.nodes(); }},
    {'M', "timeused",          "TIME",                 [](R r) { return brief_duration(r.elapsed()); }},
    {'l', "timelimit",         "TIME_LIMIT",           [](R r) { return brief_duration(r.time_limit()); }},
    {'L', "timeleft",          "TIME_LEFT",            time_left},
    {'V', "submittime",        "SUBMIT_TIME",          [](R r) { return local_time(r.job->posted_at, ""); }},
    {'S', "starttime",         "START_TIME",           [](R r) { return local_time(r.start(), "N/A"); }},
    {'e', "endtime",           "END_TIME",             [](R r) { return local_time(r.end(), "N/A"); }},
    {'D', "numnodes",          "NODES",                [](R r) { return to_string(r.size().nodes); }},
    {'C', "numcpus",           "CPUS",                 [](R r) { return to_string(r.size().cpus); }},
    {'c', "mincpus",           "MIN_CPUS",             [](R r) { return to_string(r.job->resources.cpus_per_task.value_or(1) * r.job->resources.tasks_per_node.value_or(1)); }},
    {'m', "minmemory",         "MIN_MEMORY",           [](R r) { return r.memory(r.job->resources.memory.value_or(Memory{}).mib); }},
    {'b', "tres-per-node",     "TRES_PER_NODE",        gres<Per::node>},
    {'f', "feature",           "FEATURES",             [](R r) { return or_null(r.job->resources.constraint); }},
    {'E', "dependency",        "DEPENDENCY",           [](R r) { return r.dependencies(); }},
    {'Z', "workdir",           "WORK_DIR",             [](R r) { return or_null(r.job->places.folder); }},
    {'k', "comment",           "COMMENT",              [](R r) { return or_null(r.comment()); }},
    {'Q', "prioritylong",      "PRIORITY",             [](R r) { return Text{r.job->on_hold ? "0" : "1"}; }},
    {'p', "priority",          "PRIORITY",             [](R r) { return Text{r.job->on_hold ? "0.0" : "1.0"}; }},
    {'a', "account",           "ACCOUNT",              [](R r) { return or_null(r.job->labels.account); }},
    {'q', "qos",               "QOS",                  [](R r) { return or_null(r.job->labels.qos); }},
    {0,   "numtasks",          "TASKS",                [](R r) { return to_string(r.task_count()); }},
    {0,   "cpus-per-task",     "CPUS_PER_TASK",        cpus_per_task},
    {0,   "tres-alloc",        "TRES_ALLOC",           tres},
    {0,   "exit_code",         "EXIT_CODE",            wait_status},
    {0,   "stdout",            "STDOUT",               [](R r) { return r.output(); }},
    {0,   "stderr",            "STDERR",               [](R r) { return r.error(); }},
    {0,   "cluster",           "CLUSTER",              [](R r) { return r.job->site; }},
    {'w', "wckey",             "WCKEY",                [](R r) { return or_null(r.job->labels.wckey); }},
    {'U', "userid",            "UID",                  [](R r) { return r.is_own ? to_string(geteuid()) : "N/A"; }},
    {'G', "groupid",           "GROUP",                [](R r) { return r.is_own ? to_string(getegid()) : "N/A"; }},
    {'g', "groupname",         "GROUP",                [](R r) { return r.group(); }},
    {'h', "oversubscribe",     "OVER_SUBSCRIBE",       sharing},
    {0,   "shared",            "OVER_SUBSCRIBE",       sharing},
    {0,   "cpuspertask",       "CPUS_PER_TASK",        cpus_per_task},
    {0,   "gres",              "TRES_PER_NODE",        gres<Per::node>},
    {0,   "tres",              "TRES_ALLOC",           tres},
    {0,   "tres-per-job",      "TRES_PER_JOB",         gres<Per::job>},
    {0,   "tres-per-socket",   "TRES_PER_SOCKET",      gres<Per::socket>},
    {0,   "tres-per-task",     "TRES_PER_TASK",        gres<Per::task>},
    {0,   "stdin",             "STDIN",                [](R r) { return r.input(); }},
    {0,   "system_comment",    "SYSTEM_COMMENT",       [](R r) { return or_null(r.status.reason); }},
    {0,   "maxnodes",          "MAX_NODES",            [](R r) { return to_string(r.job->resources.nodes_max.value_or(r.size().nodes)); }},
    {0,   "maxcpus",           "MAX_CPUS",             [](R r) { return to_string(r.size().cpus); }},
    {0,   "ntpernode",         "NTASKS_PER_NODE",      [](R r) { return to_string(r.job->resources.tasks_per_node.value_or(0)); }},
    {0,   "pendingtime",       "PENDING_TIME",         [](R r) { return to_string((r.status.started_at.value_or(r.now) - r.job->posted_at).count()); }},
    {0,   "accruetime",        "ACCRUE_TIME",          eligible},
    {0,   "eligibletime",      "ELIGIBLE_TIME",        eligible},
    {0,   "nodes",             "NODELIST",             [](R r) { return r.nodes(); }},
    {'o', "command",           "COMMAND",              nullptr, "(null)"},
    {'v', "reservation",       "RESERVATION",          nullptr, "(null)"},
    {'Y', "schednodes",        "SCHEDNODES",           nullptr, "(null)"},
    {0,   "batchflag",         "BATCH_FLAG",           nullptr, "1"},
    {'d', "mintmpdisk",        "MIN_TMP_DISK",         nullptr, "0"},
    {'H', "sockets",           "SOCKETS_PER_NODE",     nullptr, "*"},
    {'I', "cores",             "CORES_PER_SOCKET",     nullptr, "*"},
    {'J', "threads",           "THREADS_PER_CORE",     nullptr, "*"},
    {'z', "sct",               "S:C:T",                nullptr, "*:*:*"},
    {'n', "reqnodes",          "REQ_NODES",            nullptr, ""},
    {'x', "excnodes",          "EXC_NODES",            nullptr, ""},
    {'O', "contiguous",        "CONTIGUOUS",           nullptr, "0"},
    {'W', "licenses",          "LICENSES",             nullptr, "(null)"},
    {'y', "nice",              "NICE",                 nullptr, "0"},
    {'X', "corespec",          "CORE_SPEC"},
    {'s', "selectjobinfo",     "",                     nullptr, ""},
    {0,   "admin_comment",     "ADMIN_COMMENT"},
    {0,   "allocnodes",        "ALLOC_NODES"},
    {0,   "allocsid",          "ALLOC_SID"},
    {0,   "associd",           "ASSOC_ID"},
    {0,   "boardspernode",     "BOARDS_PER_NODE"},
    {0,   "burstbuffer",       "BURST_BUFFER"},
    {0,   "burstbufferstate",  "BURST_BUFFER_STATE"},
    {0,   "clusterfeature",    "CLUSTER_FEATURES"},
    {0,   "container",         "CONTAINER"},
    {0,   "containerid",       "CONTAINERID"},
    {0,   "cpufreq",           "CPU_FREQ"},
    {0,   "cpus-per-tres",     "CPUS_PER_TRES"},
    {0,   "deadline",          "DEADLINE"},
    {0,   "delayboot",         "DELAY_BOOT"},
    {0,   "derivedec",         "DERIVED_EC"},
    {0,   "hetjobid",          "HET_JOB_ID"},
    {0,   "hetjobidset",       "HET_JOB_ID_SET"},
    {0,   "hetjoboffset",      "HET_JOB_OFFSET"},
    {0,   "lastschedeval",     "LAST_SCHED_EVAL"},
    {0,   "mcslabel",          "MCSLABEL"},
    {0,   "mem-per-tres",      "MEM_PER_TRES"},
    {0,   "mintime",           "TIME_MIN"},
    {0,   "network",           "NETWORK"},
    {0,   "ntperboard",        "NTASKS_PER_BOARD"},
    {0,   "ntpercore",         "NTASKS_PER_CORE"},
    {0,   "ntpersocket",       "NTASKS_PER_SOCKET"},
    {0,   "origin",            "ORIGIN"},
    {0,   "originraw",         "ORIGIN_RAW"},
    {0,   "packjobid",         "HET_JOB_ID"},
    {0,   "packjobidset",      "HET_JOB_ID_SET"},
    {0,   "packjoboffset",     "HET_JOB_OFFSET"},
    {0,   "preempttime",       "PREEMPT_TIME"},
    {0,   "prefer",            "PREFER"},
    {0,   "profile",           "PROFILE"},
    {0,   "reboot",            "REBOOT"},
    {0,   "reqswitch",         "REQ_SWITCH"},
    {0,   "requeue",           "REQUEUE"},
    {0,   "resizetime",        "RESIZE_TIME"},
    {0,   "restartcnt",        "RESTART_COUNT"},
    {0,   "resvport",          "RESERVED_PORTS"},
    {0,   "resvports",         "RESERVED_PORTS"},
    {0,   "siblingsactive",    "ACTIVE_SIBLINGS"},
    {0,   "siblingsactiveraw", "ACTIVE_SIBLINGS_RAW"},
    {0,   "siblingsviable",    "VIABLE_SIBLINGS"},
    {0,   "siblingsviableraw", "VIALBLE_SIBLINGS_RAW"},
    {0,   "sperboard",         "SOCKETS_PER_BOARD"},
    {0,   "stepid",            "STEPID"},
    {0,   "stepname",          "NAME"},
    {0,   "stepstate",         "STATE"},
    {0,   "tres-bind",         "TRES_BIND"},
    {0,   "tres-freq",         "TRES_FREQ"},
    {0,   "tres-per-step",     "TRES_PER_STEP"},
    {0,   "wait4switch",       "WAIT4SWITCH"},
});
// clang-format on

}  // namespace

std::span<const Field<QueueEntry>> squeue_fields() { return fields; }

}  // namespace spillway::cli::slurm_commands
