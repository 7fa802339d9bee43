"""Kubernetes manifests run on the real Slurm, in real containers, and are billed."""

import pwd
from pathlib import Path

import pytest

from harness.images import offer_containers
from harness.manifests import Posted, container, dry_run, job, job_set, pod, replicated, saved
from harness.manifests import template, thing, variables
from harness.stack import USERS
from harness.system import wait_for


@pytest.fixture
def site(fresh):
    return offer_containers(fresh).up()


def test_an_indexed_job_runs_each_index_once_and_is_billed(site):
    script = 'cat /etc/image; id -u; echo "$HOSTNAME $JOB_COMPLETION_INDEX $1"; sleep 1'
    pods = template(container(script, args=["sh", "part-$(JOB_COMPLETION_INDEX)"]))
    manifest = job(pods, completions=3, parallelism=2, completionMode="Indexed")
    quote = dry_run(site, saved(site, manifest))
    assert quote["spec"]["array"] == {"indexes": "0-2", "throttle": 2} and site.jobs() == {}

    posted = Posted(site, manifest).ends()
    uid = str(pwd.getpwnam(USERS["acme"]).pw_uid)
    for index in range(3):
        assert posted.lines(index) == [
            "the test's image",
            uid,
            f"work-{index} {index} part-{index}",
        ]
    assert site.acme.json("show", posted.id)["ceiling"] == quote["ceiling"]
    assert len(posted.runs()) == 3 and posted.is_billed()


def test_a_gang_starts_together_on_two_nodes_and_is_billed(site):
    script = """
        touch here.$SPILLWAY_GANG_RANK
        until [ -e here.0 -a -e here.1 ]; do sleep 0.1; done
        sleep 1
        echo $HOSTNAME $SPILLWAY_GANG_RANK/$SPILLWAY_GANG_SIZE $NODE $LEADER $(cat /etc/image)
    """
    env = variables(
        NODE={"fieldRef": {"fieldPath": "spec.nodeName"}}, LEADER="$(SPILLWAY_GANG_LEADER):1"
    )
    group = thing("scheduling.x-k8s.io/v1alpha1", "PodGroup", "both", spec={"minMember": 2})
    label = {"scheduling.x-k8s.io/pod-group": "both"}
    members = [pod(container(script, env=env), name=name, labels=label) for name in "ab"]
    assert "need 2 nodes" in site.acme.refusal("submit", "-N1", saved(site, group, *members))
    posted = Posted(site, group, *members).ends()
    assert sorted(posted.lines()) == [
        "a 0/2 c1 127.0.0.1:1 the test's image",
        "b 1/2 c2 127.0.0.1:1 the test's image",
    ]
    (run,) = posted.runs()
    assert run.memory_mib == 200 and posted.is_billed()


def test_a_job_set_keeps_its_order_and_names_its_pods(site):
    first = replicated("first", "sleep 1; echo $JOB_COMPLETION_INDEX >>made", completions=2)
    script = "echo $HOSTNAME $(cat made) $(grep -F ' set-next-1-0.set ' /etc/hosts | cut -d' ' -f1)"
    posted = Posted(site, job_set(first, replicated("next", script, 2, after="first"))).ends()
    assert sorted(posted.lines()) == [f"set-next-{each}-0 0 1 127.0.0.1" for each in range(2)]


def test_a_failed_or_late_member_ends_its_gang_and_leaves_nothing(site):
    note = (
        "grep -o 'spillway-pod[^/]*' /proc/self/mountinfo | head -n 1 >scratch; touch up; sleep 200"
    )
    failing = replicated("a", "until [ -e up ]; do sleep 0.1; done; exit 7")
    Posted(site, job_set(failing, replicated("b", note))).ends(7)
    (scratch,) = [file.read_text().strip() for file in site.workspace.glob("acme/jobs/*/scratch")]
    assert scratch.startswith("spillway-pod.c2") and not (Path("/tmp") / scratch).exists()
    late = replicated("a", "sleep 200", activeDeadlineSeconds=1)
    lines = Posted(site, job_set(late, replicated("b", "sleep 200"))).ends(124).lines()
    assert "spillway: pod set-a-0-0 is past its activeDeadlineSeconds" in lines


def test_each_group_of_a_leader_worker_set_knows_its_leader(site):
    def pods(role):
        script = f"echo {role} $HOSTNAME $LWS_WORKER_INDEX $LWS_GROUP_SIZE $(LWS_LEADER_ADDRESS)"
        return template(container(script + " $(grep -c ' front ' /etc/hosts)"))

    group = {"size": 2, "leaderTemplate": pods("leader"), "workerTemplate": pods("worker")}
    spec = {"replicas": 2, "leaderWorkerTemplate": group}
    manifest = thing("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "lws", spec=spec)
    selector = {"selector": {"leaderworkerset.sigs.k8s.io/name": "lws"}}
    posted = Posted(site, manifest, thing("v1", "Service", "front", spec=selector)).ends()
    for each in range(2):
        assert sorted(posted.lines(each)) == [
            f"leader lws-{each} 0 2 127.0.0.1 1",
            f"worker lws-{each}-1 1 2 127.0.0.1 1",
        ]


def test_commands_and_variables_follow_kubernetes_and_stay_text(site):
    odd = "`id` ${HOME} \"a\" 'b' \\ *, é\n#SBATCH --uid=0"
    settings = thing("v1", "ConfigMap", "settings", data={"RATE": "$(A)", "a.b": "dotted"})
    env = variables(
        A=odd,
        B="$(LATER)-$(X_RATE)",
        LATER={"configMapKeyRef": {"name": "settings", "key": "a.b"}},
        MIB={"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}},
    )
    env_from = [{"prefix": "X_", "configMapRef": {"name": "settings"}}]
    words = ["$(A)", "$(B)", "$$(A)", "$(NONE)", "$(LATER) $(MIB)", "", "--env"]
    steps = [
        container(name="default"),
        container(name="words", args=words, env=env, envFrom=env_from),
        container('echo "$A"; echo "$TOKEN"', name="value", env=env[:1] + variables(TOKEN="own")),
    ]
    last = container(command=["env"], envFrom=env_from)
    site.client_env["TOKEN"] = "s3cret"
    manifest = pod(last, initContainers=steps)
    log = "\n".join(Posted(site, settings, manifest, options=["--secret=TOKEN"]).ends().lines())
    printed = ["the image's own argument", odd, "$(LATER)-$(A)", "$(A)", "$(NONE)", "dotted 100"]
    expected = "".join(f"[{each}]\n" for each in printed + ["", "--env"]) + f"{odd}\ns3cret\n"
    assert log.startswith(expected)
    assert {"X_a.b=dotted", "FROM_IMAGE=yes"} <= set(log.splitlines())


def test_volumes_pass_from_init_containers_and_a_sidecar_ends_with_its_pod(site):
    files = thing(
        "v1", "ConfigMap", "files", data={"run": "#!/bin/sh\necho ran\n"}, binaryData={"b": "AP8K"}
    )
    volumes = [
        {"name": "data", "emptyDir": {}},
        {"name": "shm", "emptyDir": {"medium": "Memory"}},
        {"name": "files", "configMap": {"name": "files", "defaultMode": 0o755}},
    ]
    mounts = [
        {"name": "files", "mountPath": "/data/files/"},
        {"name": "data", "mountPath": "/data"},
        {"name": "shm", "mountPath": "/dev/shm"},
        {"name": "files", "mountPath": "/etc/run", "subPath": "run"},
    ]
    script = """
        until [ -e /dev/shm/beside ]; do sleep 0.1; done
        pwd; touch written; cat /data/early; /etc/run; od -An -tx1 /data/files/b
        touch /data/files/new 2>/dev/null || echo read-only
        test -e /tmp/mine || echo own tmp
    """
    early = container("pwd >/data/early; touch /tmp/mine", "early", workingDir="/app")
    beside = container("touch /dev/shm/beside; sleep 200", "beside", restartPolicy="Always")
    main = container(script, workingDir="/not/in/image")
    for each in (early, beside, main):
        each["volumeMounts"] = mounts
    posted = Posted(site, files, pod(main, initContainers=[early, beside], volumes=volumes)).ends()
    assert posted.lines() == ["/not/in/image", "/app", "ran", " 00 ff 0a", "read-only", "own tmp"]


def test_only_a_stated_backoff_limit_retries_and_within_the_allocation(site):
    def tries(policy, status, tasks=(None,), succeed_at=9, **spec):
        script = f"echo try; echo >>tries; [ $(wc -l <tries) = {succeed_at} ] || exit 5"
        init = [container("echo init", "init")]
        pods = template(container(script), restartPolicy=policy, initContainers=init)
        posted = Posted(site, job(pods, **spec)).ends(status)
        assert len(posted.runs()) == len(tasks)
        lines = [line for task in tasks for line in posted.lines(task)]
        return lines.count("init"), lines.count("try")

    assert tries("OnFailure", 5) == (1, 1)
    assert tries("Never", 5, backoffLimit=1) == (2, 2)
    assert tries("OnFailure", 0, succeed_at=3, backoffLimit=5) == (1, 3)
    both = {"tasks": (0, 1), "completions": 2, "parallelism": 2, "completionMode": "Indexed"}
    assert tries("Never", 5, backoffLimit=1, **both) == (3, 3)
    assert tries("Never", 5, backoffLimitPerIndex=1, **both) == (4, 4)


def test_a_cancel_reaches_the_container_and_starts_no_retry(site):
    # Slurm signals one process after another, so the shell must outlive its sleep.
    script = "trap 'echo told; exit 1' TERM; echo up; while :; do sleep 1 & wait; done"
    posted = Posted(site, job(template(container(script)), backoffLimit=5))
    wait_for("the pod", lambda: "up" in site.acme.attempt("logs", posted.id).stdout)
    site.acme("cancel", posted.id)
    assert site.final_jobs()[posted.id]["state"] == "cancelled"
    lines = posted.lines()
    assert lines.count("up") == 1 and "told" in lines
    site.audit()


def test_the_site_maps_queues_classes_and_gpus(fresh):
    fresh.config["partitions"]["gpu"]["aliases"] = ["training"]
    fresh.config["classes"] = {"spot": {"aliases": ["Low-Priority"], "price_factor": "0.5"}}
    types = {'"nvidia.com/gpu"': "t4", '"big.gpu.test"': "a100"}
    stack = offer_containers(fresh, gpu_types=types).up()

    def manifest(resource, *counts):
        script = 'echo "$0=$CUDA_VISIBLE_DEVICES"'
        containers = [
            container(script, f"c{at}", args=[f"c{at}"], resources={"limits": {resource: count}})
            for at, count in enumerate(counts)
        ]
        labels = {"kueue.x-k8s.io/queue-name": "training"}
        return pod(*containers, labels=labels, priorityClassName="low-priority")

    classes = "deviceclass.resource.kubernetes.io/"
    file = saved(stack, manifest(classes + "big.gpu.test", 1))
    spec = dry_run(stack, file)["spec"]
    assert (spec["partition"], spec["class"]) == ("gpu", "spot")
    assert spec["resources"]["gpus"]["type"] == "a100"
    file = saved(stack, manifest(classes + "other.gpu.test", 1))
    assert "no GPU of type 'other.gpu.test'" in stack.acme.refusal("submit", file)

    posted = Posted(stack, manifest("nvidia.com/gpu", 2, 0, 1)).ends()
    assert sorted(posted.lines()) == ["c0=0,1", "c1=", "c2=2"]
    assert posted.runs()[0].gpus == {"t4": 3}


def test_a_manifest_is_refused_before_anything_is_posted(stack):
    file = saved(stack, pod(container("true")))
    assert "runs no containers" in stack.acme.refusal("submit", file)
    assert "takes no arguments" in stack.acme.refusal("submit", file, "--dry-run")
    assert "takes no --image" in stack.acme.refusal("submit", "--image=box", file)
    file = saved(stack, pod(container("true"), hostNetwork=True))
    assert "spec.hostNetwork is not supported" in stack.acme.refusal("submit", file)
    assert stack.jobs() == {}
