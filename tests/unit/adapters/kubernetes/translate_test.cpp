#include "adapters/kubernetes/translate.hpp"

#include <fmt/format.h>

#include "adapters/sbatch/sbatch.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using kubernetes::translate;
using Text = std::string;

// Each part is the inside of a mapping in YAML's flow style, and ends with a comma unless empty.
Text object(const Text& version, const Text& kind, const Text& metadata, const Text& spec) {
  return fmt::format("---\n{{apiVersion: {}, kind: {}, metadata: {{{}}}, spec: {{{}}}}}\n", version,
                     kind, metadata, spec);
}
Text pod_spec(const Text& spec = "", const Text& container = "") {
  return spec + " restartPolicy: Never, containers: [{" + container + " name: c, image: box}],";
}
Text pod(const Text& spec = "", const Text& container = "", const Text& metadata = "name: p,") {
  return object("v1", "Pod", metadata, pod_spec(spec, container));
}
Text job_spec(const Text& spec, const Text& inner = "") {
  return spec + " template: {spec: {" + pod_spec(inner) + "}},";
}
Text job(const Text& spec, const Text& inner = "", const Text& metadata = "name: j,") {
  return object("batch/v1", "Job", metadata, job_spec(spec, inner));
}
Text replicated(const Text& entry, const Text& spec) {
  return "{" + entry + " template: {spec: {" + job_spec(spec) + "}}},";
}
Text job_set(const Text& jobs, const Text& spec = "") {
  return object("jobset.x-k8s.io/v1alpha2", "JobSet", "name: s,",
                spec + " replicatedJobs: [" + jobs + "]");
}
Text limits(const Text& amounts) { return "resources: {limits: {" + amounts + "}},"; }
Text slurm(const std::map<Text, Text>& values, const Text& name = "p") {
  Text all;
  for (const auto& [suffix, value] : values)
    all += fmt::format("slurmjob.slinky.slurm.net/{}: '{}',", suffix, value);
  return fmt::format("name: {}, annotations: {{{}}},", name, all);
}

Text script(const Text& manifest) { return ok(translate(manifest)).script; }
sbatch::Submission submission(const Text& manifest) {
  return ok(sbatch::read_job({}, script(manifest), {}));
}
JobSpec spec(const Text& manifest) { return submission(manifest).spec; }
Resources asked(const Text& manifest) { return spec(manifest).resources; }
Text notices(const Text& manifest) {
  return fmt::to_string(fmt::join(ok(translate(manifest)).notices, "\n"));
}
void refused(const Text& manifest, const Text& part) {
  const Text message = why(translate(manifest));
  CAPTURE(message, part);
  CHECK(has(message, part));
}

}  // namespace

TEST_CASE("A plain pod is one task on one node, with the site's defaults") {
  const JobSpec plain = spec(pod());
  CHECK(plain.name == "p");
  CHECK(plain.resources == Resources{.nodes = 1, .tasks_per_node = 1});
  CHECK_FALSE(plain.array);
  CHECK(notices(pod()).empty());
  CHECK(kubernetes::needs_of(script(pod())).images ==
        std::vector<Text>{"docker.io/library/box:latest"});
}

TEST_CASE("JSON, a List, a BOM and CRLF give the same script") {
  const Text json =
      "{\r\n\t\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{\"name\":\"p\"},\r\n"
      "\t\"spec\":{\"restartPolicy\":\"Never\",\"volumes\":null,\"hostPID\":false,"
      "\"containers\":[{\"name\":\"c\",\"image\":\"box\"}]}}\r\n";
  CHECK(script(json) == script(pod()));
  CHECK(script("\xef\xbb\xbf" + json) == script(pod()));
  CHECK(script("{apiVersion: v1, kind: List, items: [" + json + "]}") == script(pod()));
}

TEST_CASE("A pod's size is summed first and rounded up last") {
  const auto container = [](const Text& name, const Text& rest) {
    return "{name: " + name + ", image: box, " + rest + "},";
  };
  const Text sidecar = container("s", "restartPolicy: Always," + limits("cpu: 500m, memory: 1G"));
  const Text init = container("i", limits("cpu: 3, memory: 1Mi"));
  const Text main = "resources: {requests: {cpu: 400m, memory: 1Gi}, limits: {memory: 2Gi}},";
  const auto with = [&](const Text& list) {
    return asked(pod("initContainers: [" + list + "],", main));
  };
  CHECK(with(sidecar).cpus_per_task == 1);
  CHECK(with(sidecar).memory->mib == 2048 + 954);
  CHECK(with(sidecar + init).cpus_per_task == 4);
  CHECK(with(init + sidecar).cpus_per_task == 3);
  CHECK(asked(pod(limits("cpu: 6") + "overhead: {cpu: 1m},", main)).cpus_per_task == 7);
  CHECK(asked(pod("", limits("memory: 100m"))).memory->mib == 1);
  CHECK(has(notices(pod("", limits("memory: 100m"))), "under 1 MiB"));
  refused(pod("", "resources: {requests: {cpu: 2}, limits: {cpu: 1}},"),
          "requests.cpu is above its limit");
  refused(pod("", limits("memory: 4GB")), "resources.limits.memory is wrong: '4GB'");
  refused(pod("", limits("memory: 7Ei")), "asks for more than");
}

TEST_CASE("GPUs come from extended resources, device classes and product labels") {
  const Text classes = "deviceclass.resource.kubernetes.io/";
  const auto gpus = [](const Text& amounts, const Text& inner = "") {
    const Gpus found = asked(pod(inner, limits(amounts))).gpus.value();
    return fmt::format("{}:{}", found.type, found.count);
  };
  CHECK(gpus("nvidia.com/gpu: 2") == ":2");
  CHECK(gpus(classes + "gpu.nvidia.com: '1'") == ":1");
  CHECK(gpus(classes + "a100.gpu.test: 1") == "a100.gpu.test:1");
  CHECK(gpus("nvidia.com/gpu: 1", "nodeSelector: {nvidia.com/gpu.product: Tesla-T4},") ==
        "Tesla-T4:1");
  CHECK(kubernetes::needs_of(script(pod("", limits("amd.com/gpu: 1")))).any_gpu == "amd.com/gpu");
  CHECK(asked(pod("", limits(classes + "dra.cpu: 3"))).cpus_per_task == 3);
  refused(pod("", limits("nvidia.com/gpu: 500m")), "whole GPUs");
  refused(pod("", limits("nvidia.com/gpu: 1, amd.com/gpu: 1")), "one kind of GPU");
  refused(pod("", limits(classes + "fpga.test: 1")), "sites sell only");
  refused(pod("", limits(classes + "dra.cpu: 1, cpu: 1")), "stands beside cpu");
  refused(pod("", limits(classes + "gpu.nvidia.com: 1"), slurm({{"gres", "gpu:1"}})),
          "beside a device class");
}

TEST_CASE("A Job's completions are an array") {
  CHECK(spec(job("completions: 5, parallelism: 2,")).array == Array{"0-4", 2});
  CHECK(spec(job("completions: 3,")).array == Array{"0-2", 1});
  CHECK(spec(job("parallelism: 3,")).array == Array{"0-2", 3});
  CHECK_FALSE(spec(job("completions: 1, parallelism: 4,")).array);
  CHECK(asked(job("activeDeadlineSeconds: 601,", "activeDeadlineSeconds: 900,")).minutes == 11);
  CHECK(spec(job("suspend: true,")).conditions.held);
  refused(job("parallelism: 0,"), "spec.parallelism cannot be '0'");
  refused(job("completions: 100001,"), "spec.completions");
  refused(job("completionMode: Indexed, parallelism: 2,"), "spec.completions is missing");
  refused(job("completionMode: indexed,"), "write Indexed or NonIndexed");
}

TEST_CASE("Queues and priority classes become partitions and classes") {
  const Text labels =
      "labels: {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/max-exec-time-seconds: '61'},";
  const auto queued =
      submission(job("suspend: true,", "priorityClassName: low,", labels + "name: j"));
  CHECK(queued.spec.partition == "team");
  CHECK(queued.labels.qos == "low");
  CHECK(queued.spec.resources.minutes == 2);
  CHECK_FALSE(queued.spec.conditions.held);
  const auto annotated =
      submission(job("", "priorityClassName: low,",
                     labels + slurm({{"partition", "gpu"}, {"qos", "spot"}, {"timelimit", "90"}})));
  CHECK(annotated.spec.partition == "gpu");
  CHECK(annotated.labels.qos == "spot");
  CHECK(annotated.spec.resources.minutes == 90);
}

TEST_CASE("Annotations override the pods, and never pick an identity") {
  const Text name = R"(a "b" \c #d --uid=0)";
  const JobSpec annotated = spec(pod("", limits("cpu: 1, memory: 1Gi, nvidia.com/gpu: 1"),
                                     slurm({{"job-name", name},
                                            {"cpu-per-task", "2500m"},
                                            {"mem-per-node", "1G"},
                                            {"gres", "gres/gpu:t4=2"},
                                            {"constraints", "a&b"},
                                            {"exclusive", "true"},
                                            {"min-nodes", "2"},
                                            {"max-nodes", "3"}})));
  CHECK(annotated.name == name);
  CHECK(annotated.resources == Resources{.nodes = 2,
                                         .nodes_max = 3,
                                         .tasks_per_node = 1,
                                         .cpus_per_task = 3,
                                         .memory = Memory{954},
                                         .gpus = Gpus{"t4", 2, Per::node, true},
                                         .exclusive = true,
                                         .constraint = "a&b"});
  CHECK_FALSE(asked(pod("", "", slurm({{"exclusive", " False"}}))).exclusive);
  for (const char* suffix : {"user-id", "group-id", "priority", "reservation", "licenses"})
    refused(pod("", "", slurm({{suffix, "0"}})), fmt::format("{}] is not supported", suffix));
  CHECK(script(pod("", "", slurm({{"account", "root"}, {"wckey", "k"}}))) == script(pod()));
  CHECK(has(notices(pod("", "", slurm({{"account", "root"}}))), "account] is ignored"));
  refused(pod("", "", slurm({{"cpus-per-task", "1"}})), "did you mean cpu-per-task?");
  refused(pod("", "", slurm({{"timelimit", "1:00:00"}})), "a number of minutes");
  refused(pod("", "", slurm({{"mem-per-node", "0"}})), "cannot be 0");
  refused(pod("", "", R"(name: p, annotations: {slurmjob.slinky.slurm.net/job-name: "a\nid"})"),
          "printable");
}

TEST_CASE("A built-in PodGroup is one allocation, and Workload beats Job beats PodGroup") {
  const Text version = "scheduling.k8s.io/v1alpha2";
  const auto manifest = [&](const Text& policy) {
    return object(version, "Workload", slurm({{"timelimit", "1"}}, "w"), "podGroupTemplates: []") +
           object(
               version, "PodGroup",
               slurm({{"timelimit", "3"}, {"qos", "g"}, {"partition", "g"}}, "g"),
               "podGroupTemplateRef: {workload: {workloadName: w}}, schedulingPolicy: " + policy) +
           job("completions: 3, parallelism: 3,", "schedulingGroup: {podGroupName: g},",
               slurm({{"timelimit", "2"}, {"qos", "j"}}, "j"));
  };
  const auto gang = submission(manifest("{gang: {minCount: 2}}"));
  CHECK(gang.spec.resources == Resources{.nodes = 3, .tasks_per_node = 1, .minutes = 1});
  CHECK(gang.spec.name + gang.labels.qos + gang.spec.partition == "gjg");
  CHECK_FALSE(gang.spec.array);
  CHECK(spec(manifest("{basic: {}}")).array == Array{"0-2", 3});
  refused(manifest("{gang: {minCount: 4}}"), "minCount is more than the 3 pod(s)");
  refused(pod("schedulingGroup: {podGroupName: g},"),
          "names the PodGroup 'g', which this file does not have");
}

TEST_CASE("A group that nothing joins is refused, as is a template that cannot be honoured") {
  const Text version = "scheduling.k8s.io/v1alpha2";
  const auto workload = [&](const Text& pattern) {
    return object(version, "Workload", "name: w", "podGroupTemplates: [{" + pattern + "}]");
  };
  const Text group =
      object(version, "PodGroup", "name: g",
             "workloadRef: {workloadName: w, templateName: t}, schedulingPolicy: {basic: {}}");
  const Text member = pod("schedulingGroup: {podGroupName: g},");
  CHECK(has(script(workload("name: t, priorityClassName: quick") + group + member), "quick"));
  refused(workload("name: t") + pod(), "Workload/w, which nothing in its namespace joins");
  refused(workload("name: t") + group + pod(), "PodGroup/g, which nothing");
  refused(object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "name: g", "minMember: 1") + pod(),
          "PodGroup/g, which nothing");
  refused(workload("name: u") + group + member, "a template that Workload/w does not have");
  refused(workload("name: t, resourceClaims: [{name: c}]") + group + member,
          "podGroupTemplates[0].resourceClaims");
}

TEST_CASE("A container that states no memory is told when another's bounds it") {
  const Text init = "initContainers: [{name: i, image: box, " + limits("memory: 64Mi") + "}],";
  CHECK(has(notices(pod(init)), "containers[0] states no memory, so it must fit in the 64 MiB"));
  CHECK(notices(pod(init, limits("memory: 1Gi"))).empty());
  CHECK(notices(pod(init + limits("memory: 1Gi"))).empty());
}

TEST_CASE("A gang's member sees only the GPUs that it asked for") {
  const auto member = [](const Text& name, const Text& gpus) {
    return pod("", limits("nvidia.com/gpu: " + gpus),
               "labels: {scheduling.x-k8s.io/pod-group: g}, name: " + name);
  };
  const Text text =
      script(object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "name: g", "minMember: 3") +
             member("a", "0") + member("b", "1") + member("c", "2"));
  CHECK((has(text, "--gpus 0 0 ") && has(text, "--gpus 0 1 ") && !has(text, "--gpus 0 2 ")));
}

TEST_CASE("A coscheduling PodGroup alone is annotated, and each node fits its largest member") {
  const Text label = "labels: {scheduling.x-k8s.io/pod-group: g},";
  const Text manifest =
      object("scheduling.x-k8s.io/v1alpha1", "PodGroup", slurm({{"timelimit", "7"}}, "g"),
             "minMember: 2") +
      pod("", limits("cpu: 4, memory: 1Mi"), label + slurm({{"timelimit", "9"}}, "a")) +
      pod("", limits("cpu: 1, memory: 5Mi"), label + "name: b");
  CHECK(
      asked(manifest) ==
      Resources{
          .nodes = 2, .tasks_per_node = 1, .cpus_per_task = 4, .memory = Memory{5}, .minutes = 7});
  CHECK(has(notices(manifest), "timelimit] is ignored here"));
  CHECK(has(notices(manifest), "unlike size"));
}

TEST_CASE("A JobSet's jobs share nodes only where one waits for another") {
  const Text first = replicated("name: a,", "parallelism: 3, activeDeadlineSeconds: 60,");
  const auto second = [](const Text& status) {
    return replicated("name: b, replicas: 2, dependsOn: [{name: a, status: " + status + "}],",
                      "parallelism: 2, completions: 6, activeDeadlineSeconds: 120,");
  };
  CHECK(asked(job_set(first + second("Complete"))) ==
        Resources{.nodes = 4, .tasks_per_node = 1, .minutes = 3});
  CHECK(asked(job_set(first + second("Ready"))) ==
        Resources{.nodes = 7, .tasks_per_node = 1, .minutes = 2});
  CHECK(asked(job_set(first + second("Complete") + replicated("name: c,", ""))) ==
        Resources{.nodes = 5, .tasks_per_node = 1});
  refused(job_set(second("Complete") + first), "names no earlier replicated job");
  refused(job_set(first, "failurePolicy: {maxRestarts: 3},"), "spec.failurePolicy.maxRestarts");
  refused(job_set(first, "successPolicy: {operator: Any},"), "spec.successPolicy.operator");
  refused(job_set(replicated("name: a, replicas: 100000,", "parallelism: 2,")),
          "more than 100000 nodes");
}

TEST_CASE("A LeaderWorkerSet is an array of gangs") {
  const JobSpec set =
      spec(object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "name: l",
                  "replicas: 2, leaderWorkerTemplate: {size: 3, workerTemplate: {spec: {" +
                      pod_spec() + "}}}"));
  CHECK(set.array == Array{"0-1"});
  CHECK(set.resources.nodes == 3);
}

TEST_CASE("A file with several workloads needs one picked") {
  refused(pod() + job(""), "pick one of Pod/p, Job/j with --workload");
  CHECK(ok(translate(pod() + job(""), "f", "j")).script == script(job("")));
  CHECK(ok(translate(pod() + job(""), "f", "pod/p")).script == script(pod()));
  refused(pod() + pod(), "a second Pod/p");
  refused("# Nothing.\n", "nothing to run");
}

TEST_CASE("What cannot be honoured is refused with its line and path") {
  refused("\n\n" + job("", "hostNetwork: true,"),
          "manifest:4: spec.template.spec.hostNetwork is not supported");
  refused(pod("", "securityContext: {runAsUser: 0},"),
          "spec.containers[0].securityContext.runAsUser");
  refused(pod("", "securityContext: {capabilities: {add: [NET_ADMIN]}},"), "capabilities.add");
  refused(pod("", "comand: [x],"), "comand is not a known field; did you mean command?");
  refused(pod("", "command: sleep 1,"), "command is a single value; write a list");
  refused(pod("volumes: [{name: v, hostPath: {path: /}}],"), "spec.volumes[0].hostPath");
  refused(pod("nodeSelector: {disk: ssd},"), "spec.nodeSelector.disk");
  refused(pod("", "envFrom: [{secretRef: {name: s}}],"), "--secret");
  refused(pod("", "env: [{name: A, valueFrom: {configMapKeyRef: {name: m, key: k}}}],"),
          "the ConfigMap 'm'");
  refused(pod("volumes: [{name: v}],", "volumeMounts: [{name: v, mountPath: /v, subPath: ../x}],"),
          "subPath cannot be");
  refused(pod("volumes: [{name: v}],", "volumeMounts: [{name: v, mountPath: '/v,/etc'}],"),
          "mountPath cannot be");
  refused(object("v1", "pod", "name: p", ""), "did you mean Pod?");
  refused(object("apps/v1", "Deployment", "name: d", ""),
          "'Deployment' needs a Kubernetes cluster");
  refused(object("batch.volcano.sh/v1alpha1", "Job", "name: v", ""), "write it as one of batch/v1");
}

TEST_CASE("What is harmless gets a notice and changes nothing") {
  const Text harmless = pod("tolerations: [{key: k}],", "imagePullPolicy: Always,");
  CHECK(script(harmless) == script(pod()));
  CHECK(has(notices(harmless), "manifest:2: spec.tolerations is ignored"));
  CHECK(has(notices(harmless), "spec.containers[0].imagePullPolicy is ignored"));
}

TEST_CASE("Variables cannot grow without bound") {
  Text doubling = "{name: A, value: xx},";
  for (int turn = 0; turn < 40; ++turn) doubling += "{name: A, value: $(A)$(A)},";
  refused(pod("", "env: [" + doubling + "],"), "comes to more than");
  Text uses;
  for (int turn = 0; turn < 100; ++turn) uses += "$(A),";
  refused(pod("", "env: [{name: A, value: " + Text(100'000, 'x') + "}], args: [" + uses + "],"),
          "variables, arguments and files past");
}

}  // namespace spillway::test
