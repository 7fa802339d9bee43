#include "adapters/kubernetes/objects.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/spelling.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

struct Type {
  Kind kind;
  std::string_view name;
  std::string_view versions;
};

constexpr std::string_view scheduling =
    "scheduling.k8s.io/v1alpha2 scheduling.k8s.io/v1alpha3 scheduling.k8s.io/v1beta1";

constexpr auto types = std::to_array<Type>({
    {Kind::pod, "Pod", "v1"},
    {Kind::job, "Job", "batch/v1"},
    {Kind::job_set, "JobSet", "jobset.x-k8s.io/v1alpha2"},
    {Kind::leader_worker_set, "LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1"},
    {Kind::pod_group, "PodGroup", scheduling},
    {Kind::coscheduling_group, "PodGroup", "scheduling.x-k8s.io/v1alpha1"},
    {Kind::workload, "Workload", scheduling},
    {Kind::config_map, "ConfigMap", "v1"},
    {Kind::service, "Service", "v1"},
});

[[noreturn]] void refuse_type(const Field& root, const std::string& kind) {
  if (kind == "Secret") {
    root["kind"].unsupported("a Secret would reach the ledger in the clear",
                             "pass each value with --secret NAME, which every container gets");
  }
  for (const Type& type : types) {
    if (type.name != kind) continue;
    root["apiVersion"].unsupported(
        fmt::format("a {} of {} is not known", kind, in_quotes(root["apiVersion"].text())),
        fmt::format("write it as one of {}", split_at(type.versions, ' ').front()));
  }
  std::vector<std::string_view> known;
  std::ranges::transform(types, std::back_inserter(known), &Type::name);
  if (const auto meant = nearest_word(shortened(trimmed(kind), name_bytes_max), known))
    root["kind"].refuse("cannot be " + in_quotes(kind), fmt::format("did you mean {}?", *meant));
  root["kind"].unsupported(fmt::format("{} needs a Kubernetes cluster", in_quotes(kind)),
                           "write a Pod, Job, JobSet, PodGroup or LeaderWorkerSet");
}

void add_object(Objects& objects, const Field& root) {
  const std::string version = root["apiVersion"].required().text();
  const std::string kind = root["kind"].required().text();
  if (among(kind, "Namespace PriorityClass WorkloadPriorityClass LocalQueue"))
    return root["kind"].notice(fmt::format("{} is ignored: the site has its own", kind));
  const auto* const type = std::ranges::find_if(
      types, [&](const Type& each) { return each.name == kind && among(version, each.versions); });
  if (type == types.end()) refuse_type(root, kind);
  root.expect(type->kind == Kind::config_map ? "apiVersion kind metadata data binaryData immutable"
                                             : "apiVersion kind metadata spec",
              {{"status", "it tells of an earlier run"}});

  const Field metadata = root["metadata"];
  check_metadata(metadata);
  const bool is_generated = !metadata["name"] && metadata["generateName"];
  const Field name = metadata[is_generated ? "generateName" : "name"].required();
  Object object{type->kind, name.name(), metadata["namespace"].name(), "", root};
  if (is_generated && object.name.size() > 1 && object.name.ends_with('-')) object.name.pop_back();
  if (object.space.empty()) object.space = "default";
  object.title = fmt::format("{}/{}", kind, object.name);
  const auto is_same = [&](const Object& other) {
    return other.kind == object.kind && other.name == object.name && other.space == object.space;
  };
  if (!is_generated && std::ranges::any_of(objects, is_same))
    name.refuse("makes a second " + object.title, "give each its own name");
  if (objects.size() == objects_max)
    root.refuse(fmt::format("is past the limit of {} objects", objects_max), "", Reason::too_large);
  objects.push_back(std::move(object));
}

}  // namespace

Objects read_objects(std::span<const NodePtr> documents, Reading& reading) {
  Objects objects;
  for (const NodePtr& document : documents) {
    const Field root{reading, *document};
    if (root["kind"].text() != "List") {
      add_object(objects, root);
      continue;
    }
    root.expect("apiVersion kind metadata items");
    for (const Field& item : root["items"].items(objects_max)) add_object(objects, item);
  }
  return objects;
}

// Most of these are a cluster's bookkeeping, which `kubectl get` prints.
void check_metadata(const Field& metadata) {
  metadata.expect(
      "name generateName namespace labels annotations uid resourceVersion generation selfLink "
      "creationTimestamp deletionTimestamp deletionGracePeriodSeconds ownerReferences finalizers "
      "managedFields");
  for (const Field& pin : {metadata["labels"]["scheduler.slinky.slurm.net/slurm-jobid"],
                           metadata["annotations"]["slinky.slurm.net/slurm-node"]}) {
    if (pin) pin.unsupported("a tenant cannot name a site's jobs or nodes", "remove it");
  }
}

const Object* find_object(const Objects& objects, Kind kind, const std::string& space,
                          const Field& name, bool optional) {
  const std::string wanted = name.required().name();
  for (const Object& each : objects) {
    if (each.kind == kind && each.name == wanted && each.space == space) return &each;
  }
  if (optional) return nullptr;
  name.refuse(fmt::format("names the {} {}, which this file does not have in namespace {}",
                          std::ranges::find(types, kind, &Type::kind)->name, in_quotes(wanted),
                          in_quotes(space)),
              "add it, after a line of ---", Reason::not_found);
}

}  // namespace spillway::kubernetes
