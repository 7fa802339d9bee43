#include "adapters/kubernetes/workloads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "adapters/kubernetes/directives.hpp"
#include "adapters/kubernetes/pod.hpp"
#include "core/base/text.hpp"
#include "core/pricing/sizing.hpp"

namespace spillway::kubernetes {
namespace {

constexpr std::int64_t int32_max = std::numeric_limits<std::int32_t>::max();
constexpr std::string_view no_cluster = "there is no Kubernetes cluster";
constexpr std::string_view all_must_succeed = "a job completes only if all its pods do";
constexpr std::string_view not_ready =
    "is approximated: the pods start together, and none is probed";

Identity identity_in(const Plan& plan, const Object& object, Text name) {
  Identity identity{.name = std::move(name), .space = object.space};
  if (plan.is_gang) {
    identity.variables = {{"SPILLWAY_GANG_RANK", at_run_time("$sw_rank")},
                          {"SPILLWAY_GANG_SIZE", at_run_time("$sw_nodes")},
                          {"SPILLWAY_GANG_LEADER", at_run_time("$sw_leader")}};
  }
  return identity;
}

// Controllers write these as both.
void mark(Identity& identity, const std::string& key, const Text& value) {
  identity.labels[key] = identity.annotations[key] = value;
}

Pod read_template(const Field& source, Identity identity, const Objects& objects) {
  source.required().expect("metadata spec");
  notice_misplaced(source["metadata"]["annotations"]);
  return read_pod(source, std::move(identity), objects);
}

void add_role(Plan& plan, Role role, const Field& where) {
  if (plan.roles.size() == roles_max) {
    where.refuse(fmt::format("is past the limit of {} pod templates in one job", roles_max),
                 "write like pods as one Job", Reason::too_large);
  }
  plan.roles.push_back(std::move(role));
}

void note_suspension(Plan& plan, const Field& spec) {
  if (spec["suspend"].flag()) plan.suspend = spec["suspend"];
}

void add_pod(Plan& plan, const Object& object, const Objects& objects) {
  Role role{object.name, read_pod(object.root, identity_in(plan, object, object.name), objects)};
  if (role.pod.restarts_in_place)
    object.spec()["restartPolicy"].notice("is not Never, but the pod runs only once");
  add_role(plan, std::move(role), object.root);
}

std::optional<std::int64_t> read_retries(const Field& field) {
  const auto count = field.integer(0, int32_max);
  if (count > retries_max) field.notice(fmt::format("counts as {}", retries_max));
  return std::min(count, std::optional{retries_max});
}

// `identity` has the name of the Job, to which each pod adds its index.
Role read_job(const Field& spec, Identity identity, bool is_indexed, bool is_gang,
              const Objects& objects) {
  spec.expect(
      "template completions parallelism completionMode backoffLimit backoffLimitPerIndex "
      "maxFailedIndexes activeDeadlineSeconds suspend",
      {{"ttlSecondsAfterFinished selector manualSelector managedBy podReplacementPolicy",
        no_cluster},
       {"podFailurePolicy successPolicy", all_must_succeed, "remove it"},
       {"scheduling", "a gang is made by a PodGroup", "name one in schedulingGroup"}});
  Role role{.parallelism = spec["parallelism"].integer(1, limits::array_tasks).value_or(1),
            .retries = read_retries(spec["backoffLimit"]),
            .retries_per_index = read_retries(spec["backoffLimitPerIndex"]),
            .failed_indexes_max = spec["maxFailedIndexes"].integer(0, int32_max)};
  if (role.failed_indexes_max && !role.retries_per_index)
    spec["maxFailedIndexes"].refuse("has no backoffLimitPerIndex beside it",
                                    "add one, which may be 0");
  if (role.failed_indexes_max > 0 && is_gang)
    spec["maxFailedIndexes"].notice("counts as 0: a failed pod ends its gang");
  role.completions = spec["completions"].integer(1, limits::array_tasks).value_or(role.parallelism);
  if (!spec["completions"] && role.parallelism > 1 && !is_indexed)
    spec["parallelism"].notice("has no completions beside it, so that many pods must all succeed");
  role.parallelism = std::min(role.parallelism, role.completions);

  const Text index = at_run_time("$sw_index");
  for (const char* key : {"job-name", "batch.kubernetes.io/job-name"})
    identity.labels[key] = identity.name;
  identity.name += "-" + index;
  if (is_indexed) {
    identity.host = identity.name;
    identity.variables["JOB_COMPLETION_INDEX"] = index;
    mark(identity, "batch.kubernetes.io/job-completion-index", index);
  }
  role.pod = read_template(spec["template"], std::move(identity), objects);
  if (const Field policy = spec["template"]["spec"]["restartPolicy"]; policy.text() == "Always")
    policy.refuse("cannot be Always in a Job", "write Never or OnFailure");

  auto& deadline = role.pod.deadline_seconds;
  if (deadline && is_gang) *deadline *= divide_up(role.completions, role.parallelism);
  deadline = sooner(deadline, read_deadline(spec["activeDeadlineSeconds"]));
  if (!is_gang && role.completions > 1 && spec["activeDeadlineSeconds"])
    spec["activeDeadlineSeconds"].notice("limits each pod, not the Job as a whole");
  return role;
}

bool is_indexed(const Field& spec, bool by_default) {
  const std::string mode = spec["completionMode"].one_of("Indexed NonIndexed");
  return mode.empty() ? by_default : mode == "Indexed";
}

void add_job(Plan& plan, const Object& object, const Objects& objects) {
  const Field spec = object.spec();
  const bool indexed = is_indexed(spec, false);
  if (indexed && !spec["completions"] && spec["parallelism"])
    spec["completions"].refuse("is missing", "an Indexed Job needs it");
  // Pods get names in a subdomain so that they can talk to each other.
  const Field subdomain = spec["template"]["spec"]["subdomain"];
  if (!plan.is_gang && indexed && subdomain.is_set() &&
      spec["parallelism"].integer(1, limits::array_tasks) > 1) {
    plan.is_gang = true;
    subdomain.notice("makes the Job a gang, whose pods start together on a node each");
  }
  Role role =
      read_job(spec, identity_in(plan, object, object.name), indexed, plan.is_gang, objects);
  role.name = object.name;
  if (!plan.is_gang) {
    plan.tasks = std::exchange(role.completions, 1);
    plan.throttle = std::exchange(role.parallelism, 1);
  }
  note_suspension(plan, spec);
  add_role(plan, std::move(role), object.root);
}

// Among the roles from `first` on, which are one JobSet's.
std::size_t role_named(const Plan& plan, std::size_t first, const Field& name) {
  for (std::size_t at = first; at < plan.roles.size(); ++at) {
    if (plan.roles[at].name == name.required().text()) return at;
  }
  name.refuse("names no earlier replicated job", "list that one first", Reason::not_found);
}

void check_job_set(const Field& spec) {
  spec.expect(
      "replicatedJobs network coordinator startupPolicy successPolicy failurePolicy suspend",
      {{"ttlSecondsAfterFinished managedBy", no_cluster},
       {"volumeClaimPolicies", "sites have no volume claims", "keep data in $SPILLWAY_HOME"}});
  spec["network"].expect("subdomain enableDNSHostnames publishNotReadyAddresses");
  spec["startupPolicy"].expect("startupPolicyOrder");
  const Field order = spec["startupPolicy"]["startupPolicyOrder"];
  if (order.one_of("AnyOrder InOrder") == "InOrder") order.notice(not_ready);
  const Field success = spec["successPolicy"];
  success.expect("operator", {{"targetReplicatedJobs", all_must_succeed, "remove it"}});
  if (success["operator"].one_of("All Any") == "Any")
    success["operator"].unsupported(all_must_succeed, "remove it");
  const Field failure = spec["failurePolicy"];
  constexpr std::string_view no_restart = "a failed gang is not started again";
  constexpr std::string_view use_backoff = "remove it; a backoffLimit retries single pods";
  failure.expect("maxRestarts restartStrategy", {{"rules", no_restart, use_backoff}});
  if (failure["maxRestarts"].integer(0, int32_max) > 0)
    failure["maxRestarts"].unsupported(no_restart, use_backoff);
}

Identity job_set_identity(const Plan& plan, const Object& object, const Field& entry) {
  const std::string prefix = "jobset.sigs.k8s.io/";
  const Field spec = object.spec();
  const Text job = at_run_time("$sw_job");
  Identity identity =
      identity_in(plan, object, fmt::format("{}-{}-{}", object.name, entry["name"].name(), job));
  const Field subdomain = spec["network"]["subdomain"];
  identity.subdomain = subdomain.is_set() ? subdomain.name() : object.name;
  mark(identity, prefix + "jobset-name", object.name);
  mark(identity, prefix + "replicatedjob-name", entry["name"].name());
  mark(identity, prefix + "replicatedjob-replicas",
       entry["replicas"] ? entry["replicas"].text() : "1");
  mark(identity, prefix + "job-index", job);
  mark(identity, prefix + "job-global-index", at_run_time("$((sw_jobs_before + sw_job))"));
  mark(identity, prefix + "global-replicas", at_run_time("$sw_all_jobs"));
  mark(identity, prefix + "restart-attempt", "0");
  if (spec["coordinator"]) mark(identity, prefix + "coordinator", at_run_time("$sw_leader"));
  return identity;
}

void add_job_set(Plan& plan, const Object& object, const Objects& objects) {
  const Field spec = object.spec();
  check_job_set(spec);
  plan.is_gang = true;
  const std::size_t first = plan.roles.size();
  for (const Field& entry : spec["replicatedJobs"].items(roles_max)) {
    entry.expect("name replicas template dependsOn", {{"groupName", no_cluster}});
    const std::string name = entry["name"].required().name();
    if (std::ranges::count(std::span{plan.roles}.subspan(first), name, &Role::name) > 0)
      entry["name"].refuse("is that of an earlier replicated job", "give each its own");
    const Field job = entry["template"].required();
    job.expect("metadata spec");
    check_metadata(job["metadata"]);
    notice_misplaced(job["metadata"]["annotations"]);
    Role role = read_job(job["spec"].required(), job_set_identity(plan, object, entry),
                         is_indexed(job["spec"], true), true, objects);
    role.name = name;
    role.jobs = entry["replicas"].integer(1, limits::nodes).value_or(1);
    for (const Field& need : entry["dependsOn"].items(roles_max)) {
      need.expect("name status");
      const std::size_t earlier = role_named(plan, first, need["name"]);
      if (need["status"].required().one_of("Complete Ready") == "Complete") {
        role.after.insert(earlier);
      } else {
        need["status"].notice(not_ready);
        role.after.insert(plan.roles[earlier].after.begin(), plan.roles[earlier].after.end());
      }
    }
    add_role(plan, std::move(role), entry);
  }

  if (const Field leader = spec["coordinator"]) {
    leader.expect("replicatedJob jobIndex podIndex");
    plan.leader_role = role_named(plan, first, leader["replicatedJob"]);
    const Role& role = plan.roles[plan.leader_role];
    plan.leader_place =
        leader["jobIndex"].integer(0, role.jobs - 1).value_or(0) * role.parallelism +
        leader["podIndex"].integer(0, role.completions - 1).value_or(0) % role.parallelism;
  }
  note_suspension(plan, spec);
}

void add_leader_worker_set(Plan& plan, const Object& object, const Objects& objects) {
  const Field spec = object.spec();
  spec.expect("replicas leaderWorkerTemplate startupPolicy networkConfig",
              {{"rolloutStrategy", "a job is never updated"}});
  const Field group = spec["leaderWorkerTemplate"].required();
  group.expect("size leaderTemplate workerTemplate",
               {{"restartPolicy", "a failed pod ends its group"},
                {"subGroupPolicy", "a group is not divided", "remove it"},
                {"volumeClaimTemplates persistentVolumeClaimRetentionPolicy",
                 "sites have no volume claims", "keep data in $SPILLWAY_HOME"}});
  if (spec["startupPolicy"].one_of("LeaderCreated LeaderReady") == "LeaderReady")
    spec["startupPolicy"].notice(not_ready);
  spec["networkConfig"].expect("subdomainPolicy");
  const bool is_shared = spec["networkConfig"]["subdomainPolicy"].one_of(
                             "Shared UniquePerReplica") != "UniquePerReplica";
  object.root["kind"].notice(
      "LeaderWorkerSet is a service: each group runs, and is billed, until its time limit "
      "unless its pods exit");
  plan.is_gang = true;
  plan.tasks = spec["replicas"].integer(1, limits::array_tasks).value_or(1);
  const std::int64_t size = group["size"].integer(1, limits::nodes).value_or(1);

  const std::string prefix = "leaderworkerset.sigs.k8s.io/";
  const Text leader_name = object.name + "-" + at_run_time("$sw_task");
  Identity identity = identity_in(plan, object, leader_name);
  identity.subdomain = is_shared ? object.name : leader_name;
  identity.variables.insert({{"LWS_LEADER_ADDRESS", at_run_time("$sw_leader")},
                             {"LWS_GROUP_SIZE", std::to_string(size)},
                             {"LWS_WORKER_INDEX", at_run_time("$sw_rank")}});
  mark(identity, prefix + "name", object.name);
  mark(identity, prefix + "size", std::to_string(size));
  mark(identity, prefix + "leader-name", leader_name);
  mark(identity, prefix + "group-index", at_run_time("$sw_task"));
  mark(identity, prefix + "worker-index", at_run_time("$sw_rank"));
  const Field worker = group["workerTemplate"].required();
  add_role(plan, {"leader", read_template(first_template(object), identity, objects)}, group);
  if (size == 1) return;
  identity.name += "-" + at_run_time("$sw_rank");
  add_role(plan, {"worker", read_template(worker, identity, objects), 1, size - 1, size - 1},
           group);
}

}  // namespace

Field first_template(const Object& object) {
  switch (object.kind) {
    case Kind::pod:
      return object.root;
    case Kind::job:
      return object.spec()["template"].required();
    case Kind::job_set: {
      const Field list = object.spec()["replicatedJobs"];
      if (!list.is_set()) list.refuse("is missing or empty", "add one");
      return list.items(roles_max).at(0)["template"]["spec"]["template"].required();
    }
    case Kind::leader_worker_set: {
      const Field group = object.spec()["leaderWorkerTemplate"];
      return group[group["leaderTemplate"] ? "leaderTemplate" : "workerTemplate"].required();
    }
    default:
      return {};
  }
}

void add_workload(Plan& plan, const Object& object, const Objects& objects) {
  if (object.kind == Kind::pod) add_pod(plan, object, objects);
  if (object.kind == Kind::job) add_job(plan, object, objects);
  if (object.kind == Kind::job_set) add_job_set(plan, object, objects);
  if (object.kind == Kind::leader_worker_set) add_leader_worker_set(plan, object, objects);
}

}  // namespace spillway::kubernetes
