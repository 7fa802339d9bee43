#include "cli/slurm_commands/sacct_fields.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/slurm_commands/commands.hpp"
#include "cli/slurm_commands/times.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using std::to_string;
using R = const AccountedRow&;
using Text = std::string;

Text of_job(R r, const Text& text) { return r.is_step ? "" : text; }

Allocation given(R r) {
  Allocation all = r.status.allocation.value_or(Allocation{});
  if (!r.is_step || all.nodes < 2) return all;
  return {1, all.cpus / all.nodes, all.memory_mib / all.nodes};
}
Allocation shown(R r) { return r.status.allocation ? given(r) : r.asked(); }

Text qos(R r) { return of_job(r, r.job->labels.qos); }
Text waited(R r) {
  const Timestamp until = r.status.started_at.value_or(r.status.ended_at.value_or(r.now));
  return of_job(r, format_duration(std::max(until - r.job->posted_at, Seconds{})));
}
Text id(R r) { return r.id() + (r.is_step ? ".batch" : ""); }
Text raw_id(R r) { return r.raw_id() + (r.is_step && !r.is_range ? ".batch" : ""); }
Text state(R r) {
  return Text{r.is_step && r.script_exit_code().signal != 0 ? "CANCELLED" : r.state().word};
}
Text exit_code(R r) { return to_string(r.is_step ? r.script_exit_code() : r.exit_code()); }
Text cpus(R r) { return to_string(shown(r).cpus); }
Text nodes(R r) { return to_string(shown(r).nodes); }
Text submitted(R r) { return local_time(r.is_step ? r.status.started_at : r.job->posted_at, ""); }
Text started(R r) {
  return local_time(r.status.started_at, is_final(r.status.state) ? "None" : "Unknown");
}
Text ended(R r) {
  return local_time(
      is_final(r.status.state) ? r.status.ended_at.value_or(r.job->posted_at) : r.status.ended_at,
      "Unknown");
}
Seconds cpu_time(R r) { return r.elapsed() * given(r).cpus; }

// Slurm has the peaks in the steps' rows alone. With -X a tool would then have none.
Text peak_memory(R r) {
  const auto mib = r.status.used.peak_memory_mib;
  if (!mib) return {};
  return r.unit ? r.memory(*mib) : fmt::format("{}K", *mib * 1024);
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

// clang-format off
constexpr auto fields = std::to_array<AccountedField>({
    {"Account",             10,  [](R r) { return r.job->labels.account; }},
    {"AdminComment",        15},
    {"AllocCPUS",           10,  cpus},
    {"AllocNodes",          10,  [](R r) { return to_string(given(r).nodes); }},
    {"AllocTRES",           10,  [](R r) { return r.status.allocation ? r.tres(given(r)) : ""; }},
    {"AssocID",             7},
    {"AveCPU",              10},
    {"AveCPUFreq",          10},
    {"AveDiskRead",         14},
    {"AveDiskWrite",        14},
    {"AvePages",            10},
    {"AveRSS",              10},
    {"AveVMSize",           10},
    {"BlockID",             16},
    {"Cluster",             10,  [](R r) { return r.job->site; }},
    {"Comment",             14,  [](R r) { return of_job(r, r.comment()); }},
    {"Constraints",         19,  [](R r) { return of_job(r, r.job->resources.constraint); }},
    {"ConsumedEnergy",      14},
    {"ConsumedEnergyRaw",   17},
    {"Container",           19},
    {"Cost",                14,  [](R r) { return of_job(r, spillway::to_string(r.cost)); }},
    {"CPUTime",             10,  [](R r) { return format_duration(cpu_time(r)); }},
    {"CPUTimeRAW",          10,  [](R r) { return to_string(cpu_time(r).count()); }},
    {"DBIndex",             -10},
    {"DerivedExitCode",     15,  [](R r) { return of_job(r, "0:0"); }},
    {"Elapsed",             10,  [](R r) { return format_duration(r.elapsed()); }},
    {"ElapsedRaw",          10,  [](R r) { return to_string(r.elapsed().count()); }},
    {"Eligible",            19,  submitted},
    {"End",                 19,  ended},
    {"ExitCode",            8,   exit_code},
    {"Extra",               14},
    {"Flags",               19},
    {"FailedNode",          8},
    {"GID",                 6,   [](R r) { return of_job(r, r.is_own ? to_string(getegid()) : ""); }},
    {"Group",               9,   [](R r) { return of_job(r, r.group()); }},
    {"JobID",               -12, id},
    {"JobIDRaw",            -12, raw_id},
    {"JobName",             10,  [](R r) { return r.is_step ? "batch" : r.job->name; }},
    {"Layout",              9},
    {"Licenses",            10},
    {"MaxDiskRead",         12},
    {"MaxDiskReadNode",     15},
    {"MaxDiskReadTask",     15},
    {"MaxDiskWrite",        12},
    {"MaxDiskWriteNode",    16},
    {"MaxDiskWriteTask",    16},
    {"MaxPages",            8},
    {"MaxPagesNode",        12},
    {"MaxPagesTask",        14},
    {"MaxRSS",              10,  peak_memory},
    {"MaxRSSNode",          10},
    {"MaxRSSTask",          10},
    {"MaxVMSize",           10},
    {"MaxVMSizeNode",       14},
    {"MaxVMSizeTask",       14},
    {"McsLabel",            12},
    {"MinCPU",              10},
    {"MinCPUNode",          10},
    {"MinCPUTask",          10},
    {"NCPUS",               10,  cpus},
    {"NNodes",              8,   nodes},
    {"NodeList",            15,  [](R r) { return r.nodes().empty() ? "None assigned" : r.nodes(); }},
    {"NTasks",              8,   [](R r) { return Text{r.is_step ? "1" : ""}; }},
    {"Partition",           10,  [](R r) { return of_job(r, r.job->partition); }},
    {"Priority",            10},
    {"Planned",             10,  waited},
    {"PlannedCPU",          10},
    {"PlannedCPURAW",       13},
    {"QOS",                 10,  qos},
    {"QOSRAW",              6},
    {"QOSREQ",              10,  qos},
    {"Reason",              22,  [](R r) { return of_job(r, r.status.started_at ? "None" : r.reason()); }},
    {"ReqCPUFreq",          10},
    {"ReqCPUFreqGov",       13},
    {"ReqCPUFreqMax",       13},
    {"ReqCPUFreqMin",       13},
    {"ReqCPUS",             8,   [](R r) { return r.is_step ? cpus(r) : to_string(r.asked().cpus); }},
    {"ReqMem",              10,  [](R r) { return of_job(r, r.memory(r.asked().memory_mib)); }},
    {"ReqNodes",            8,   [](R r) { return r.is_step ? nodes(r) : to_string(r.asked().nodes); }},
    {"ReqTRES",             10,  [](R r) { return of_job(r, r.tres(r.asked())); }},
    {"Reservation",         20},
    {"ReservationId",       8},
    {"Reserved",            10,  waited},
    {"ResvCPU",             10},
    {"ResvCPURAW",          10},
    {"Restarts",            8},
    {"Start",               19,  started},
    {"State",               10,  state},
    {"StdErr",              20,  [](R r) { return of_job(r, r.error()); }},
    {"StdIn",               20,  [](R r) { return of_job(r, r.input()); }},
    {"StdOut",              20,  [](R r) { return of_job(r, r.output()); }},
    {"Submit",              19,  submitted},
    {"SubmitLine",          20},
    {"Suspended",           10},
    {"SystemComment",       15,  [](R r) { return of_job(r, r.status.reason); }},
    {"SystemCPU",           10},
    {"SLUID",               14},
    {"Timelimit",           10,  [](R r) { return of_job(r, format_duration(r.time_limit())); }},
    {"TimelimitRaw",        10,  [](R r) { return of_job(r, to_string(r.time_limit().count() / 60)); }},
    {"TotalCPU",            10,  cpu_used},
    {"TRESUsageInAve",      14},
    {"TRESUsageInMax",      14,  peaks},
    {"TRESUsageInMaxNode",  18},
    {"TRESUsageInMaxTask",  18},
    {"TRESUsageInMin",      14},
    {"TRESUsageInMinNode",  18},
    {"TRESUsageInMinTask",  18},
    {"TRESUsageInTot",      14,  peaks},
    {"TRESUsageOutAve",     15},
    {"TRESUsageOutMax",     15},
    {"TRESUsageOutMaxNode", 19},
    {"TRESUsageOutMaxTask", 19},
    {"TRESUsageOutMin",     15},
    {"TRESUsageOutMinNode", 19},
    {"TRESUsageOutMinTask", 19},
    {"TRESUsageOutTot",     15},
    {"UID",                 6,   [](R r) { return of_job(r, r.is_own ? to_string(geteuid()) : ""); }},
    {"User",                9,   [](R r) { return of_job(r, r.user); }},
    {"UserCPU",             10},
    {"WCKey",               10,  [](R r) { return of_job(r, r.job->labels.wckey); }},
    {"WCKeyID",             10},
    {"WorkDir",             20,  [](R r) { return of_job(r, r.job->places.folder); }},
});
// clang-format on

}  // namespace

std::span<const AccountedField> sacct_fields() { return fields; }

}  // namespace spillway::cli::slurm_commands
