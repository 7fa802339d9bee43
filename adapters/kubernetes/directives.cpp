#include "adapters/kubernetes/directives.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/kubernetes/pod.hpp"
#include "adapters/kubernetes/size.hpp"
#include "adapters/sbatch/values.hpp"
#include "core/base/spelling.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::string_view slurm_prefix = "slurmjob.slinky.slurm.net/";
constexpr std::string_view old_prefix = "slinky.slurm.net/";
constexpr std::string_view honoured =
    "job-name partition qos constraints gres cpu-per-task mem-per-node min-nodes max-nodes "
    "timelimit exclusive";

// By suffix. One that is not there is an absent field.
using Annotations = std::map<std::string, Field>;

void check_annotation(const std::string& suffix, const Field& field) {
  if (among(suffix, honoured)) return;
  if (suffix == "account") return field.notice("is ignored: the job is paid from your credit");
  if (suffix == "wckey") return field.notice("is ignored: --project tags a job's usage");
  if (among(suffix, "user-id group-id"))
    field.unsupported("the site chooses the Unix user", "remove it");
  if (suffix == "priority")
    field.unsupported("it needs the site operator's rights", "use priorityClassName");
  if (among(suffix, "reservation licenses"))
    field.unsupported("sites do not sell that", "remove it");
  const auto meant = nearest_word(shortened(suffix, name_bytes_max), split_at(honoured, ' '));
  field.refuse("is not a known annotation",
               meant ? fmt::format("did you mean {}?", *meant) : "remove it");
}

Annotations annotations_of(const Plan& plan) {
  Annotations merged;
  for (const Object* object : plan.annotated) {
    for (const auto& [key, field] : object->annotations().entries()) {
      if (key.starts_with(old_prefix))
        field.notice(fmt::format("is ignored: Slurm's annotations start with {}", slurm_prefix));
      if (!key.starts_with(slurm_prefix) || !field) continue;
      check_annotation(key.substr(slurm_prefix.size()), field);
      merged[key.substr(slurm_prefix.size())] = field;
    }
  }
  for (const Object* object : plan.labelled) {
    if (std::ranges::count(plan.annotated, object) == 0) notice_misplaced(object->annotations());
  }
  return merged;
}

Field strongest(const Plan& plan, const char* part, const char* key) {
  Field found;
  for (const Object* object : plan.labelled) {
    if (const Field each = object->root["metadata"][part][key]) found = each;
  }
  return found;
}

std::string first_stated(std::initializer_list<Field> fields) {
  for (const Field& field : fields) {
    if (!field.label().empty()) return field.label();
  }
  return {};
}

Field pods_priority_class(const Plan& plan) {
  Field first;
  for (const Role& role : plan.roles) {
    const Field& own = role.pod.priority_class;
    if (!first) first = own;
    if (own && own.text() != first.text())
      own.notice("is ignored: a job has one class, which an earlier pod names");
  }
  return first;
}

// The longest way through the roles, if each has a deadline.
std::optional<std::int64_t> seconds_needed(const Plan& plan) {
  std::vector<std::int64_t> ends;
  for (const Role& role : plan.roles) {
    if (!role.pod.deadline_seconds) return std::nullopt;
    std::int64_t start = 0;
    for (const std::size_t earlier : role.after) start = std::max(start, ends[earlier]);
    ends.push_back(start + *role.pod.deadline_seconds);
  }
  return std::min(std::ranges::max(ends), limits::minutes * 60);
}

std::string time_of(const Plan& plan, const Field& annotation) {
  const auto seconds =
      sooner(seconds_needed(plan),
             read_deadline(strongest(plan, "labels", "kueue.x-k8s.io/max-exec-time-seconds")));
  if (annotation && !parse_integer(trimmed(annotation.text())))
    annotation.refuse("cannot be " + in_quotes(annotation.text()), "write a number of minutes");
  if (const auto minutes = annotation.integer(1, limits::minutes)) return std::to_string(*minutes);
  return seconds ? std::to_string((*seconds + 59) / 60) : "";
}

std::string nodes_of(const Plan& plan, const Field& min, const Field& max) {
  const std::int64_t least = std::max(plan.nodes, min.integer(1, limits::nodes).value_or(1));
  const std::int64_t most = max.integer(1, limits::nodes).value_or(least);
  if (most < least)
    max.refuse(fmt::format("is under the {} node(s) that the job needs", least), "raise it");
  if (most > plan.nodes) {
    (max ? max : min)
        .notice(fmt::format("allows {} nodes, which are billed, but the pods use only {}", most,
                            plan.nodes));
  }
  return least == most ? std::to_string(least) : fmt::format("{}-{}", least, most);
}

Size size_of(const Plan& plan, Annotations& annotations) {
  Size size = plan.roles.front().pod.size;
  const auto figures = [](const Size& each) {
    return std::tuple{each.cpus, each.memory_mib, each.gpus.count};
  };
  for (const Role& role : plan.roles) {
    if (figures(role.pod.size) != figures(size))
      plan.labelled.back()->spec().notice("has pods of unlike size: each node gets the largest");
    size = larger(size, role.pod.size);
  }
  const auto amount_in = [](const Field& field) {
    if (field.quantity() == Quantity{}) field.refuse("cannot be 0", "ask for more, or remove it");
    return *field.quantity();
  };
  const auto refuse_beside = [](const Field& annotation, const Field& device_class) {
    if (annotation && device_class)
      annotation.refuse("stands beside a device class for the same", "keep one of them");
  };
  refuse_beside(annotations["cpu-per-task"], size.cpu_class);
  refuse_beside(annotations["gres"], size.gpu_class);
  if (const Field cpus = annotations["cpu-per-task"]) size.cpus = cpus_in(amount_in(cpus), cpus);
  if (const Field memory = annotations["mem-per-node"])
    size.memory_mib = mebibytes_in(amount_in(memory), memory);
  if (const Field gres = annotations["gres"]) {
    std::string text = gres.label();
    std::ranges::replace(text, '=', ':');
    if (text.empty()) gres.refuse("is empty", "write it as gres/gpu=2");
    auto parsed = sbatch::parse_gres(text);
    if (!parsed) gres.refuse(parsed.error().cause, "write it as gres/gpu=2 or gres/gpu:a100=2");
    size.gpus = {parsed->count, parsed->type, parsed->type.empty()};
  }
  return size;
}

// An array's tasks may land on one node, where pods with the same port would wait for each other at
// the tenant's cost. Returns the ports, if that could happen and the manifest does not decide it.
Field ports_to_keep_apart(const Plan& plan, const Field& exclusive) {
  if (plan.tasks == 1 || plan.throttle == 1 || exclusive) return {};
  for (const Role& role : plan.roles) {
    if (role.pod.first_ports) return role.pod.first_ports;
  }
  return {};
}

}  // namespace

void notice_misplaced(const Field& annotations) {
  for (const auto& [key, field] : annotations.entries()) {
    if (key.starts_with(slurm_prefix) || key.starts_with(old_prefix))
      field.notice("is ignored here: it counts on the workload itself, or on its group");
  }
}

Directives directives_of(const Plan& plan) {
  Annotations annotations = annotations_of(plan);
  Directives directives{.gpus_are_annotated = static_cast<bool>(annotations["gres"]),
                        .time_is_annotated = static_cast<bool>(annotations["timelimit"])};
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) directives.options.emplace_back(option, value);
  };
  const auto add_flag = [&](const char* option) { directives.options.emplace_back(option, ""); };

  const std::string name = annotations["job-name"].label();
  add("job-name", name.empty() ? plan.name : name);
  const Field queue = strongest(plan, "labels", "kueue.x-k8s.io/queue-name");
  add("partition",
      first_stated({annotations["partition"], queue,
                    strongest(plan, "annotations", "scheduling.volcano.sh/queue-name")}));
  add("qos",
      first_stated({annotations["qos"], strongest(plan, "labels", "kueue.x-k8s.io/priority-class"),
                    plan.priority_class, pods_priority_class(plan)}));
  const Field ports = ports_to_keep_apart(plan, annotations["exclusive"]);
  if (ports) {
    ports.notice(plan.is_gang ? "would clash on a shared node, so each group gets whole nodes"
                              : "would clash on a shared node, so the pods run one at a time; the "
                                "exclusive annotation runs them together, on whole nodes");
  }
  if (plan.tasks > 1) {
    const std::int64_t throttle = ports && !plan.is_gang ? 1 : plan.throttle;
    add("array",
        fmt::format("0-{}{}", plan.tasks - 1, throttle > 0 ? fmt::format("%{}", throttle) : ""));
  }
  add("nodes", nodes_of(plan, annotations["min-nodes"], annotations["max-nodes"]));
  add("ntasks-per-node", "1");
  const Size size = size_of(plan, annotations);
  if (size.cpus > 0) add("cpus-per-task", std::to_string(size.cpus));
  if (size.memory_mib > 0) add("mem", fmt::format("{}M", size.memory_mib));
  if (const GpuRequest& gpus = size.gpus; gpus.count > 0) {
    add("gres", fmt::format("gpu:{}{}", gpus.is_any ? "" : gpus.name + ":", gpus.count));
    if (gpus.is_any) directives.any_gpu = gpus.name;
  }
  add("time", time_of(plan, annotations["timelimit"]));
  add("constraint", annotations["constraints"].label());
  if (const Field whole = annotations["exclusive"];
      whole ? lower_case(trimmed(whole.text())) != "false" : ports && plan.is_gang) {
    add_flag("exclusive");
  }
  add_flag("no-requeue");
  // With a queue it means only "wait for admission".
  if (plan.suspend && !queue) {
    plan.suspend.notice("holds the job until `spillway release`");
    add_flag("hold");
  }
  return directives;
}

}  // namespace spillway::kubernetes
