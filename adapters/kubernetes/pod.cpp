#include "adapters/kubernetes/pod.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/kubernetes/size.hpp"
#include "adapters/kubernetes/variables.hpp"
#include "adapters/kubernetes/volumes.hpp"
#include "core/job/containers.hpp"

namespace spillway::kubernetes {
namespace {

using Part = PodContainer::Part;

constexpr std::string_view remove_it = "remove it";
constexpr std::string_view no_privilege =
    "a container has the rights of the tenant's user, no more";
constexpr std::string_view slurm_places = "Slurm places the job";
constexpr std::string_view use_constraints =
    "remove it, or name a node's feature in the constraints annotation";

void check_security(const Field& context) {
  context.expect(
      "runAsNonRoot allowPrivilegeEscalation capabilities",
      {{"runAsUser runAsGroup supplementalGroups", "the site chooses the Unix user", remove_it},
       {"privileged sysctls procMount windowsOptions", no_privilege, remove_it},
       {"fsGroup fsGroupChangePolicy supplementalGroupsPolicy", "volumes belong to the job's user"},
       {"readOnlyRootFilesystem seccompProfile appArmorProfile seLinuxOptions seLinuxChangePolicy",
        "the site decides how containers are confined"}});
  context["capabilities"].expect("drop", {{"add", no_privilege, remove_it}});
}

void check_affinity(const Field& affinity) {
  affinity.expect("nodeAffinity podAffinity podAntiAffinity");
  for (const auto& entry : affinity.entries()) {
    entry.second.expect(
        "", {{"preferredDuringSchedulingIgnoredDuringExecution", slurm_places},
             {"requiredDuringSchedulingIgnoredDuringExecution", slurm_places, use_constraints}});
  }
}

void check_pod(const Field& spec) {
  spec.expect(
      "containers initContainers volumes resources overhead restartPolicy activeDeadlineSeconds "
      "priorityClassName nodeSelector affinity securityContext schedulingGroup hostname subdomain "
      "os",
      {{"schedulerName tolerations", slurm_places},
       {"priority preemptionPolicy", "the site's priority class decides that"},
       {"terminationGracePeriodSeconds", "the site decides that"},
       {"dnsPolicy enableServiceLinks automountServiceAccountToken readinessGates "
        "setHostnameAsFQDN",
        "there is no Kubernetes cluster"},
       {"hostNetwork hostPID hostIPC hostUsers shareProcessNamespace runtimeClassName",
        "the site decides what a container shares, and each uses its node's network", remove_it},
       {"serviceAccountName serviceAccount", "there is no Kubernetes API", remove_it},
       {"imagePullSecrets", "sites have no Secrets, and --pull-secret gives a registry's password"},
       {"nodeName topologySpreadConstraints", slurm_places, use_constraints},
       {"schedulingGates", "nothing would lift them", "remove it, and submit with --hold"},
       {"resourceClaims", "sites have no resource claims",
        "ask for nvidia.com/gpu, or use the gres annotation"},
       {"dnsConfig hostAliases hostnameOverride", "a pod uses its node's names", remove_it},
       {"ephemeralContainers", "nobody can attach to a pod", remove_it}});
  check_security(spec["securityContext"]);
  check_affinity(spec["affinity"]);
  if (spec["os"] && spec["os"]["name"].text() != "linux")
    spec["os"].unsupported("sites run Linux", remove_it);
}

void check_container(const Field& field) {
  field.expect(
      "name image command args env envFrom workingDir resources volumeMounts securityContext "
      "restartPolicy ports",
      {{"imagePullPolicy", "the site decides when to pull"},
       {"livenessProbe readinessProbe startupProbe", "containers are not probed"},
       {"terminationMessagePath terminationMessagePolicy resizePolicy",
        "there is no Kubernetes cluster"},
       {"lifecycle", "no hooks are run", "move them into the command"},
       {"restartPolicyRules", "only a backoffLimit retries", remove_it},
       {"stdin stdinOnce tty", "a batch job has no terminal", remove_it},
       {"volumeDevices", no_privilege, remove_it}});
  check_security(field["securityContext"]);
}

void add_ports(const Field& list, Pod& pod) {
  for (const Field& port : list.items(words_max)) {
    port.expect("name containerPort protocol",
                {{"hostPort hostIP", "a site forwards no ports", remove_it}});
    pod.ports.insert(port["containerPort"].required().integer(1, UINT16_MAX).value());
    if (!pod.first_ports) pod.first_ports = list;
  }
  if (pod.ports.size() > ports_max)
    list.refuse(fmt::format("makes more than {} ports", ports_max), "declare fewer",
                Reason::too_large);
}

PodContainer read_container(const Field& field, Part part, const Pod& pod, const Objects& objects) {
  check_container(field);
  if (const Field policy = field["restartPolicy"]; policy.is_set()) {
    if (part != Part::init || policy.text() != "Always")
      policy.unsupported("only a sidecar has its own, which is Always", remove_it);
    part = Part::sidecar;
  }
  const Field image = field["image"].required();
  PodContainer container{
      .part = part,
      .name = field["name"].required().name(),
      .image = image.take(full_image_name(image.text())),
      .uses_entrypoint = !field["command"].is_set(),
      .variables = read_variables(field, pod.identity, objects),
      .workdir = container_path(field["workingDir"]),
      .mounts = read_mounts(field["volumeMounts"], pod.volumes, field["name"].name())};
  if (std::ranges::count(pod.containers, container.name, &PodContainer::name) > 0)
    field["name"].refuse("is that of an earlier container", "give each its own");
  for (const char* list : {"command", "args"}) {
    for (const Field& word : field[list].items(words_max)) {
      container.words.push_back(expanded(word, container.variables));
      word.spend(container.words.back().size());
    }
  }
  container.variables.emplace("HOSTNAME", pod.identity.host);
  return container;
}

void complete(Identity& identity, const Field& source) {
  const Field metadata = source["metadata"];
  check_metadata(metadata);
  for (const auto& [key, value] : metadata["labels"].entries())
    identity.labels.emplace(key, value.text());
  for (const auto& [key, value] : metadata["annotations"].entries())
    identity.annotations.emplace(key, value.text());
  const Field spec = source["spec"];
  if (identity.host.empty() && spec["hostname"].is_set()) identity.host = spec["hostname"].name();
  if (identity.host.empty()) identity.host = identity.name;
  if (spec["subdomain"].is_set()) identity.subdomain = spec["subdomain"].name();
}

}  // namespace

std::optional<std::int64_t> read_deadline(const Field& field) {
  return field.integer(1, limits::minutes * 60);
}

std::optional<std::int64_t> sooner(std::optional<std::int64_t> one,
                                   std::optional<std::int64_t> other) {
  if (one && other) return std::min(*one, *other);
  return one ? one : other;
}

Pod read_pod(const Field& source, Identity identity, const Objects& objects) {
  const Field spec = source["spec"].required();
  check_pod(spec);
  complete(identity, source);
  Pod pod{.identity = std::move(identity),
          .restarts_in_place = spec["restartPolicy"].one_of("Never OnFailure Always") != "Never",
          .deadline_seconds = read_deadline(spec["activeDeadlineSeconds"]),
          .priority_class = spec["priorityClassName"]};
  pod.volumes = read_volumes(spec["volumes"], pod.identity.space, objects);
  std::vector<Field> fields;
  for (const auto& [list, part] :
       {std::pair{"initContainers", Part::init}, {"containers", Part::main}}) {
    for (const Field& field : spec[list].items(containers_max)) {
      pod.containers.push_back(read_container(field, part, pod, objects));
      add_ports(field["ports"], pod);
      fields.push_back(field);
    }
  }
  if (!spec["containers"].is_set()) spec["containers"].refuse("is missing or empty", "add one");
  pod.size = read_size(spec, fields, pod.containers);
  return pod;
}

}  // namespace spillway::kubernetes
