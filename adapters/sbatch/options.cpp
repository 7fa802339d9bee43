#include "adapters/sbatch/options.hpp"

#include <array>

#include "adapters/sbatch/effects.hpp"

namespace spillway::sbatch {
namespace {

constexpr Handling honour(Result<void> (*apply)(Draft&, std::string_view)) {
  return {Fate::honoured, apply, {}, {}};
}
constexpr Handling ignore(std::string_view reason, decltype(Handling::apply) note = nullptr) {
  return {Fate::ignored, note, reason, {}};
}
constexpr Handling refusing(std::string_view reason, std::string_view fix = "remove it") {
  return {Fate::refused, nullptr, reason, fix};
}

constexpr Handling site_decides = ignore("the site decides that");
constexpr Handling not_recorded = ignore("it is not recorded; --project tags a job's usage");
constexpr Handling mere_wish = ignore("such a preference does not travel to the site");
constexpr Handling names_clusters = ignore("jobs go to a site, which --site chooses");
constexpr Handling cluster_label = ignore(names_clusters.reason, effects::label<&Labels::clusters>);
constexpr Handling not_carried = refusing("a request cannot carry it");
constexpr Handling no_binding = refusing("a request cannot place or bind tasks in that way",
                                         "remove it, or give it to srun in the script");
constexpr Handling not_sold = refusing("sites do not sell that");
constexpr Handling privileged = refusing("it needs the site operator's rights");
constexpr Handling names_nodes =
    refusing("a tenant cannot name a site's nodes", "remove it, or use --constraint");
constexpr Handling no_container =
    refusing("Slurm's containers are not offered", "name an image with --image");

using enum Takes;
using namespace effects;
using P = Placement;
using R = Resources;

// Slurm 22.05's options, and those added up to 26.05.
// clang-format off
constexpr auto sbatch_options = std::to_array<Option>({
  {"array",                'a', value,          "SBATCH_ARRAY_INX",          honour(array)},
  {"begin",                'b', value,          "",                          honour(begin)},
  {"chdir",                'D', value,          "",                          honour(folder)},
  {"comment",              0,   value,          "",                          honour(label<&Labels::comment>)},
  {"constraint",           'C', value,          "SBATCH_CONSTRAINT",         honour(constraint)},
  {"cpus-per-gpu",         0,   value,          "SBATCH_CPUS_PER_GPU",       honour(count<&R::cpus_per_gpu>)},
  {"cpus-per-task",        'c', value,          "",                          honour(count<&R::cpus_per_task>)},
  {"dependency",           'd', value,          "",                          honour(dependency)},
  {"distribution",         'm', value,          "SBATCH_DISTRIBUTION",       honour(distribution)},
  {"error",                'e', value,          "SBATCH_ERROR",              honour(output<&JobSpec::error>)},
  {"exclusive",            0,   attached_value, "SBATCH_EXCLUSIVE",          honour(exclusive)},
  {"export",               0,   value,          "SBATCH_EXPORT",             honour(exports)},
  {"gpu-bind",             0,   value,          "SBATCH_GPU_BIND",           honour(gpu_bind)},
  {"gpus",                 'G', value,          "SBATCH_GPUS",               honour(gpus<Per::job>)},
  {"gpus-per-node",        0,   value,          "SBATCH_GPUS_PER_NODE",      honour(gpus<Per::node>)},
  {"gpus-per-socket",      0,   value,          "SBATCH_GPUS_PER_SOCKET",    honour(gpus<Per::socket>)},
  {"gpus-per-task",        0,   value,          "SBATCH_GPUS_PER_TASK",      honour(gpus<Per::task>)},
  {"gres",                 0,   value,          "SBATCH_GRES",               honour(gres)},
  {"gres-flags",           0,   value,          "SBATCH_GRES_FLAGS",         honour(gres_flags)},
  {"help",                 'h', nothing,        "",                          honour(read_earlier)},
  {"hint",                 0,   value,          "SBATCH_HINT",               honour(hint)},
  {"hold",                 'H', nothing,        "",                          honour(hold)},
  {"ignore-pbs",           0,   nothing,        "SBATCH_IGNORE_PBS",         honour(read_earlier)},
  {"input",                'i', value,          "SBATCH_INPUT",              honour(input)},
  {"job-name",             'J', value,          "SBATCH_JOB_NAME",           honour(text<&JobSpec::name>)},
  {"kill-on-invalid-dep",  0,   value,          "",                          honour(invalid_dependency)},
  {"mail-type",            0,   value,          "",                          honour(mail_type)},
  {"mail-user",            0,   value,          "",                          honour(mail_user)},
  {"mem",                  0,   value,          "SBATCH_MEM_PER_NODE",       honour(memory<Per::node>)},
  {"mem-per-cpu",          0,   value,          "SBATCH_MEM_PER_CPU",        honour(memory<Per::cpu>)},
  {"mem-per-gpu",          0,   value,          "SBATCH_MEM_PER_GPU",        honour(memory<Per::gpu>)},
  {"mincpus",              0,   value,          "",                          honour(least_cpus)},
  {"no-requeue",           0,   nothing,        "SBATCH_NO_REQUEUE",         honour(requeue<false>)},
  {"nodes",                'N', value,          "",                          honour(nodes)},
  {"ntasks",               'n', value,          "",                          honour(count<&R::tasks>)},
  {"ntasks-per-core",      0,   value,          "",                          honour(place<&P::tasks_per_core>)},
  {"ntasks-per-gpu",       0,   value,          "",                          honour(place<&P::tasks_per_gpu>)},
  {"ntasks-per-node",      0,   value,          "",                          honour(count<&R::tasks_per_node>)},
  {"ntasks-per-socket",    0,   value,          "",                          honour(place<&P::tasks_per_socket>)},
  {"open-mode",            0,   value,          "SBATCH_OPEN_MODE",          honour(open_mode)},
  {"output",               'o', value,          "SBATCH_OUTPUT",             honour(output<&JobSpec::output>)},
  {"parsable",             0,   nothing,        "",                          honour(flag<&Submission::parsable>)},
  {"partition",            'p', value,          "SBATCH_PARTITION",          honour(text<&JobSpec::partition>)},
  {"qos",                  'q', value,          "SBATCH_QOS",                honour(label<&Labels::qos>)},
  {"quiet",                'Q', nothing,        "",                          honour(flag<&Submission::quiet>)},
  {"requeue",              0,   nothing,        "SBATCH_REQUEUE",            honour(requeue<true>)},
  {"signal",               0,   value,          "SBATCH_SIGNAL",             honour(warning)},
  {"sockets-per-node",     0,   value,          "",                          honour(place<&P::sockets_per_node>)},
  {"tasks-per-node",       0,   value,          "",                          honour(count<&R::tasks_per_node>)},
  {"test-only",            0,   nothing,        "",                          honour(flag<&Submission::test_only>)},
  {"threads-per-core",     0,   value,          "SBATCH_THREADS_PER_CORE",   honour(place<&P::threads_per_core>)},
  {"time",                 't', value,          "SBATCH_TIMELIMIT",          honour(walltime)},
  {"usage",                0,   nothing,        "",                          honour(read_earlier)},
  {"version",              'V', nothing,        "",                          honour(read_earlier)},
  {"wait",                 'W', nothing,        "SBATCH_WAIT",               honour(flag<&Submission::wait>)},
  {"wckey",                0,   value,          "SBATCH_WCKEY",              honour(label<&Labels::wckey>)},
  {"wrap",                 0,   value,          "",                          honour(read_earlier)},

  {"account",              'A', value,          "SBATCH_ACCOUNT",            ignore("the job is paid from your credit on the ledger", label<&Labels::account>)},
  {"acctg-freq",           0,   value,          "SBATCH_ACCTG_FREQ",         site_decides},
  {"cluster",              0,   value,          "",                          cluster_label},
  {"cluster-constraint",   0,   value,          "SBATCH_CLUSTER_CONSTRAINT", names_clusters},
  {"clusters",             'M', value,          "SBATCH_CLUSTERS",           cluster_label},
  {"contiguous",           0,   nothing,        "",                          mere_wish},
  {"cpu-freq",             0,   value,          "SBATCH_CPU_FREQ_REQ",       site_decides},
  {"delay-boot",           0,   value,          "SBATCH_DELAY_BOOT",         site_decides},
  {"exclude",              'x', value,          "",                          ignore("those are another cluster's nodes")},
  {"extra",                0,   value,          "",                          not_recorded},
  {"get-user-env",         0,   attached_value, "SBATCH_GET_USER_ENV",       ignore("the site sets up the job's environment")},
  {"gpu-freq",             0,   value,          "SBATCH_GPU_FREQ",           site_decides},
  {"mcs-label",            0,   value,          "",                          site_decides},
  {"nice",                 0,   attached_value, "",                          site_decides},
  {"oversubscribe",        's', nothing,        "",                          site_decides},
  {"power",                0,   value,          "SBATCH_POWER",              site_decides},
  {"prefer",               0,   value,          "",                          mere_wish},
  {"profile",              0,   value,          "SBATCH_PROFILE",            site_decides},
  {"propagate",            0,   attached_value, "",                          ignore("this machine's limits do not travel to the site")},
  {"spread-job",           0,   nothing,        "SBATCH_SPREAD_JOB",         mere_wish},
  {"stepmgr",              0,   nothing,        "",                          site_decides},
  {"switches",             0,   value,          "SBATCH_REQ_SWITCH",         mere_wish},
  {"time-min",             0,   value,          "",                          ignore("the job gets its whole --time")},
  {"tmp",                  0,   value,          "",                          ignore("a node's local disk is not on offer")},
  {"use-min-nodes",        0,   nothing,        "SBATCH_USE_MIN_NODES",      mere_wish},
  {"verbose",              'v', nothing,        "SBATCH_DEBUG",              ignore("--dry-run shows what was understood")},
  {"wait-all-nodes",       0,   value,          "SBATCH_WAIT_ALL_NODES",     site_decides},

  {"autocomplete",         0,   value,          "",                          refusing("it serves only sbatch's shell completion")},
  {"batch",                0,   value,          "SBATCH_BATCH",              not_carried},
  {"bb",                   0,   value,          "SBATCH_BURST_BUFFER",       not_sold},
  {"bbf",                  0,   value,          "",                          not_sold},
  {"consolidate-segments", 0,   nothing,        "SBATCH_CONSOLIDATE_SEGMENTS", not_carried},
  {"container",            0,   value,          "SBATCH_CONTAINER",          no_container},
  {"container-id",         0,   value,          "SBATCH_CONTAINER_ID",       no_container},
  {"context",              0,   value,          "",                          privileged},
  {"core-spec",            'S', value,          "SBATCH_CORE_SPEC",          not_sold},
  {"cores-per-socket",     0,   value,          "",                          no_binding},
  {"deadline",             0,   value,          "",                          refusing("a request has no deadline for its end", "bound its start with --expires")},
  {"export-file",          0,   value,          "",                          refusing("variables are not read from a file", "name them in --export")},
  {"external",             0,   nothing,        "",                          privileged},
  {"extra-node-info",      'B', value,          "",                          no_binding},
  {"gid",                  0,   value,          "",                          privileged},
  {"licenses",             'L', value,          "",                          not_sold},
  {"mem-bind",             0,   value,          "SBATCH_MEM_BIND",           no_binding},
  {"mem-update",           0,   value,          "",                          not_carried},
  {"network",              0,   value,          "SBATCH_NETWORK",            not_carried},
  {"no-kill",              'k', attached_value, "SBATCH_NO_KILL",            not_carried},
  {"nodefile",             'F', value,          "",                          names_nodes},
  {"nodelist",             'w', value,          "",                          names_nodes},
  {"ntasks-per-tres",      0,   value,          "",                          no_binding},
  {"oom-kill-step",        0,   attached_value, "",                          not_carried},
  {"overcommit",           'O', nothing,        "SBATCH_OVERCOMMIT",         no_binding},
  {"priority",             0,   value,          "",                          privileged},
  {"reboot",               0,   nothing,        "",                          privileged},
  {"reservation",          0,   value,          "SBATCH_RESERVATION",        not_sold},
  {"resources",            0,   value,          "",                          not_sold},
  {"resv-ports",           0,   attached_value, "",                          not_sold},
  {"runtime",              0,   value,          "SBATCH_RUNTIME",            no_container},
  {"segment",              0,   value,          "SBATCH_SEGMENT_SIZE",       not_carried},
  {"spread-segments",      0,   nothing,        "SBATCH_SPREAD_SEGMENTS",    not_carried},
  {"thread-spec",          0,   value,          "SBATCH_THREAD_SPEC",        not_sold},
  {"tres-bind",            0,   value,          "SBATCH_TRES_BIND",          no_binding},
  {"tres-per-task",        0,   value,          "SBATCH_TRES_PER_TASK",      refusing("a request counts only CPUs and GPUs", "use --cpus-per-task and --gpus-per-task")},
  {"uid",                  0,   value,          "",                          privileged},
});
// clang-format on

}  // namespace

std::span<const Option> all_options() { return sbatch_options; }

}  // namespace spillway::sbatch
