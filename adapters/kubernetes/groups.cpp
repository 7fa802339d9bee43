#include "adapters/kubernetes/groups.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/kubernetes/workloads.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::size_t titles_shown_max = 8;

// Workloads that run as one job.
struct Unit {
  std::string name;
  std::string title;
  std::string space;
  const Object* group = nullptr;
  Field kueue_count;  // Kueue's groups are no objects.
  std::vector<const Object*> members;
};

Unit unit_of(const Object& object, const Field& pod, const Objects& objects) {
  const Field labels = pod["metadata"]["labels"];
  const Field annotations = pod["metadata"]["annotations"];
  if (const Field volcano = annotations["scheduling.k8s.io/group-name"])
    volcano.unsupported("Volcano's groups are not known", "use a PodGroup of scheduling.k8s.io");
  const Field built_in = pod["spec"]["schedulingGroup"];
  built_in.expect("podGroupName");
  const Field name = built_in ? built_in["podGroupName"] : labels["scheduling.x-k8s.io/pod-group"];
  if (built_in || name) {
    const Object* group = find_object(
        objects, built_in ? Kind::pod_group : Kind::coscheduling_group, object.space, name);
    return {group->name, group->title, object.space, group};
  }
  if (const Field kueue = labels["kueue.x-k8s.io/pod-group-name"]) {
    return {kueue.name(), "PodGroup/" + kueue.name(), object.space, nullptr,
            annotations["kueue.x-k8s.io/pod-group-total-count"].required()};
  }
  return {object.name, object.title, object.space};
}

std::vector<Unit> units_in(const Objects& objects) {
  std::vector<Unit> units;
  for (const Object& object : objects) {
    const Field pod = first_template(object);
    if (!pod) continue;
    Unit own = unit_of(object, pod, objects);
    auto unit = std::ranges::find_if(units, [&](const Unit& other) {
      return (own.group != nullptr || own.kueue_count) && other.group == own.group &&
             other.title == own.title && other.space == own.space;
    });
    if (unit == units.end()) unit = units.insert(unit, std::move(own));
    unit->members.push_back(&object);
  }
  return units;
}

Unit chosen_among(std::vector<Unit> units, const std::string& file, std::string_view only) {
  if (units.empty()) {
    throw Refusal{{Reason::invalid, file + ": the manifest has nothing to run",
                   "add a Pod, Job, JobSet or LeaderWorkerSet; a PodGroup needs its members in "
                   "the same file"}};
  }
  std::vector<std::string> titles;
  for (const Unit& unit : std::span{units}.first(std::min(units.size(), titles_shown_max)))
    titles.push_back(unit.title);
  if (units.size() > titles.size()) titles.emplace_back("...");
  std::erase_if(units, [&](const Unit& unit) {
    return !only.empty() && only != unit.name && lower_case(only) != lower_case(unit.title);
  });
  if (units.size() == 1) return units.front();
  throw Refusal{{Reason::invalid,
                 units.empty() ? fmt::format("{}: no workload is named {}", file, in_quotes(only))
                               : fmt::format("{}: the manifest has {} workloads, and a job is one",
                                             file, units.size()),
                 fmt::format("pick one of {} with --workload", fmt::join(titles, ", "))}};
}

Field workload_reference(const Object& group) {
  const Field spec = group.spec();
  return spec["workloadRef"] ? spec["workloadRef"] : spec["podGroupTemplateRef"]["workload"];
}

// Pods that were meant for a group would otherwise run without its gang, its time and its class.
void check_groups_are_joined(const Objects& objects, const std::vector<Unit>& units) {
  for (const Object& object : objects) {
    const auto is_its_group = [&](const Object& other) {
      return other.kind == Kind::pod_group && other.space == object.space &&
             workload_reference(other)["workloadName"].text() == object.name;
    };
    const char* fix = nullptr;
    if (object.kind == Kind::workload && std::ranges::none_of(objects, is_its_group)) {
      fix = "add a PodGroup whose workloadRef names it, or remove it";
    } else if (std::ranges::count(units, &object, &Unit::group) > 0) {
      continue;
    } else if (object.kind == Kind::pod_group) {
      fix = "name it in its pods' spec.schedulingGroup.podGroupName, or remove it";
    } else if (object.kind == Kind::coscheduling_group) {
      fix = "name it in its pods' label scheduling.x-k8s.io/pod-group, or remove it";
    }
    if (fix == nullptr) continue;
    object.root["metadata"]["name"].refuse(
        fmt::format("is of {}, which nothing in its namespace joins", object.title), fix);
  }
}

void expect_group_fields(const Field& spec, std::string_view read) {
  spec.expect(
      read,
      {{"disruptionMode priority preemptionPolicy", "the site's priority class decides that"},
       {"schedulingConstraints parentCompositePodGroupName", "Slurm places the job", "remove it"},
       {"resourceClaims", "sites have no resource claims", "ask for nvidia.com/gpu"}});
}

// A controller would have copied the template into the group, so the group's own policy counts.
Field template_of(const Object& workload, const Field& reference) {
  workload.spec().expect("controllerRef podGroupTemplates");
  const Field name = reference[reference["templateName"] ? "templateName" : "podGroupTemplateName"];
  if (!name) return {};
  for (const Field& each : workload.spec()["podGroupTemplates"].items(objects_max)) {
    if (each["name"].text() != name.text()) continue;
    expect_group_fields(each, "name schedulingPolicy priorityClassName");
    return each;
  }
  name.refuse(fmt::format("names a template that {} does not have", workload.title),
              "use a name from its podGroupTemplates", Reason::not_found);
}

// Returns the field with the least number of pods, which is absent if they need not start together.
Field read_group(Plan& plan, const Unit& unit, const Objects& objects) {
  const Object& group = *unit.group;
  const Field spec = group.spec();
  plan.annotated = {&group};
  plan.labelled.insert(plan.labelled.begin(), &group);
  if (group.kind == Kind::coscheduling_group) {
    spec.expect("minMember", {{"minResources", "the pods' own sizes count"},
                              {"scheduleTimeoutSeconds", "--expires bounds the wait"}});
    return spec["minMember"].required();
  }
  expect_group_fields(spec, "schedulingPolicy podGroupTemplateRef workloadRef priorityClassName");
  plan.priority_class = spec["priorityClassName"];
  for (const Object* member : unit.members) {
    if (member->kind != Kind::pod) plan.annotated.push_back(member);
  }
  spec["podGroupTemplateRef"].expect("workload");
  if (const Field reference = workload_reference(group)) {
    reference.expect("workloadName podGroupTemplateName templateName");
    const Object* workload =
        find_object(objects, Kind::workload, group.space, reference["workloadName"]);
    const Field pattern = template_of(*workload, reference);
    if (!plan.priority_class) plan.priority_class = pattern["priorityClassName"];
    plan.annotated.push_back(workload);
    plan.labelled.push_back(workload);
  }
  const Field policy = spec["schedulingPolicy"].required();
  policy.expect("gang basic");
  policy["gang"].expect("minCount");
  return policy["gang"] ? policy["gang"]["minCount"].required() : Field{};
}

// A role takes the first nodes that no other may be using at the same time.
void place_roles(Plan& plan, const Field& where) {
  for (std::size_t at = 0; at < plan.roles.size(); ++at) {
    Role& role = plan.roles[at];
    for (const std::size_t earlier : std::set{role.after})
      role.after.insert(plan.roles[earlier].after.begin(), plan.roles[earlier].after.end());
    std::set<std::pair<std::int64_t, std::int64_t>> taken;
    for (std::size_t other = 0; other < at; ++other) {
      if (!role.after.contains(other))
        taken.emplace(plan.roles[other].first_node, plan.roles[other].nodes());
    }
    for (const auto& [first, count] : taken) {
      if (first < role.first_node + role.nodes())
        role.first_node = std::max(role.first_node, first + count);
    }
    plan.nodes = std::max(plan.nodes, role.first_node + role.nodes());
  }
  if (plan.nodes > limits::nodes)
    where.refuse(fmt::format("needs more than {} nodes", limits::nodes), "run fewer pods at once");
}

void add_service(Plan& plan, const Object& service) {
  const Field selector = service.spec()["selector"];
  const auto wanted = selector.entries();
  for (Role& role : plan.roles) {
    const Identity& identity = role.pod.identity;
    const auto matches = [&](const auto& entry) {
      const auto label = identity.labels.find(entry.first);
      return label != identity.labels.end() && label->second == entry.second.text();
    };
    if (!plan.is_gang || identity.space != service.space || wanted.empty() ||
        !std::ranges::all_of(wanted, matches)) {
      continue;
    }
    role.services.push_back(service.name);
    return service.root["kind"].notice(fmt::format(
        "{} is only a name for its first pod, within the gang and on the pod's own ports",
        service.title));
  }
  service.root["kind"].notice(service.title + " is ignored: a site forwards no ports");
}

}  // namespace

Plan plan_job(const Objects& objects, const std::string& file, std::string_view only) {
  const std::vector<Unit> units = units_in(objects);
  const Unit unit = chosen_among(units, file, only);
  check_groups_are_joined(objects, units);
  Plan plan{.name = unit.name, .title = unit.title, .labelled = unit.members};
  plan.annotated = {unit.members.front()};
  const Field least = unit.group ? read_group(plan, unit, objects) : unit.kueue_count;

  plan.is_gang = least || unit.members.size() > 1;
  for (const Object* member : unit.members) {
    if (member->kind == Kind::leader_worker_set && unit.members.size() > 1)
      member->root["kind"].unsupported("its groups cannot join other pods", "submit it alone");
    add_workload(plan, *member, objects);
  }
  place_roles(plan, unit.members.front()->spec());
  if (least.integer(0, limits::nodes) > plan.nodes) {
    least.refuse(fmt::format("is more than the {} pod(s) that this file runs at once", plan.nodes),
                 "add the other members, or lower it");
  }
  for (const Object& object : objects) {
    if (object.kind == Kind::service) add_service(plan, object);
  }
  return plan;
}

}  // namespace spillway::kubernetes
