"""Images come from a real registry on loopback, or from a .sif file."""

import json
from pathlib import Path

import pytest

from harness.images import IMAGE, offer_containers, offer_pulls
from harness.manifests import Posted, container, job, job_set, pod, replicated, saved, template
from harness.registry import Registry
from harness.stack import USERS
from harness.system import wait_for

IN_APP = {"WorkingDir": "/app", "Entrypoint": ["/bin/sh", "main"], "Cmd": ["own"]}


def output_of(stack, *options):
    id = stack.acme("submit", "-W", *options).strip()
    return [x for x in stack.acme("logs", id).splitlines() if not x.startswith("spillway: pulling")]


def test_a_tag_is_one_digest_for_all_tasks_and_is_pulled_once(fresh):
    stack = offer_pulls(fresh).up()
    registry = Registry(stack)
    first, image = registry.push("1", text="first"), f"{registry.repository}:1"
    script = "#!/bin/sh\ncat /etc/image; until [ -e go ]; do sleep 0.2; done\n"
    stack.acme.work_in({"job.sh": script})
    id = stack.acme("submit", "--image", image, "--array=0-3%3", "job.sh").strip()

    def logs():
        return [stack.acme.attempt("logs", f"{id}_{task}").stdout for task in range(4)]

    wait_for("three tasks", lambda: sum("first" in log for log in logs()) == 3)
    second = registry.push("1", text="second")
    next(stack.workspace.glob(f"acme/jobs/{id}-*")).joinpath("go").touch()
    stack.acme("wait", id)
    assert all(log.endswith("first\n") for log in logs()) and registry.layers_served() == 1
    assert stack.acme.json("show", id)["images"] == {image: first}
    assert f"{image}@{first}" in stack.acme("show", id)

    assert output_of(stack, "--image", image, "--wrap=cat /etc/image") == ["second"]
    assert stack.acme.json("show", "2")["images"] == {image: second}
    # The home has both now.
    registry.kill()
    pinned = f"{registry.repository}@{first}"
    assert output_of(stack, "--image", pinned, "--wrap=cat /etc/image") == ["first"]
    assert registry.layers_served() == 2
    stack.audit()


def test_a_digest_is_pulled_and_a_missing_image_is_named(fresh):
    stack = offer_pulls(fresh).up()
    registry = Registry(stack)
    pinned = f"{registry.repository}@{registry.push('1', text='pinned')}"
    assert output_of(stack, "--image", pinned, "--wrap=cat /etc/image") == ["pinned"]
    done = stack.acme.attempt("submit", "-W", "--image", f"{registry.repository}:2", "--wrap=true")
    assert done.returncode == 125
    log = stack.acme("logs", done.stdout.strip())
    assert f"cannot pull the image {registry.repository}:2" in log and "manifest unknown" in log


def test_a_private_image_takes_a_password_that_reaches_only_its_registry(fresh):
    stack = offer_pulls(fresh).up()
    login = "ana:pass word:$(id)"
    private, public = Registry(stack, login), Registry(stack)
    private.push("1", text="private"), public.push("1", text="public")
    image = f"{private.repository}:1"
    stack.client_env["LOGIN"] = login
    refused = stack.acme.attempt("submit", "-W", "--image", image, "--wrap=true")
    assert refused.returncode == 125 and "--pull-secret" in stack.acme("logs", "1")

    look = 'cat /etc/image; env | grep -c "wor[d]"; cat /proc/*/environ | grep -c "wor[d]"; true'
    options = ("--image", image, "--pull-secret=LOGIN", f"--wrap={look}")
    assert output_of(stack, *options) == ["private", "0", "0"]
    assert "word" not in json.dumps(stack.acme.json("show", "--script", "2"))
    assert stack.zenith.attempt("submit", "-W", "--image", image, "--wrap=true").returncode == 125

    private.push("2", text="second")
    steps = [container(look, "first", image=f"{private.repository}:2")]
    both = pod(container("cat /etc/image", image=f"{public.repository}:1"), initContainers=steps)
    refusal = stack.acme.refusal("submit", "--pull-secret=LOGIN", saved(stack, both))
    assert private.host in refusal and public.host in refusal
    lines = Posted(stack, both, options=[f"--pull-secret={private.host}=LOGIN"]).ends().lines()
    assert [x for x in lines if "pulling" not in x] == ["second", "0", "0", "public"]
    assert "USER:PASSWORD" in stack.acme.refusal(
        "submit", *options[:2], "--pull-secret=PATH_", "--wrap=x"
    )


@pytest.mark.parametrize("source", ["registry", "file"])
def test_an_entrypoint_and_a_pod_start_in_the_images_own_folder(fresh, source):
    if source == "file":
        stack, image = offer_pulls(fresh, sif=IN_APP).up(), IMAGE
    else:
        stack = offer_pulls(fresh).up()
        registry = Registry(stack)
        registry.push("1", settings=IN_APP)
        image = f"{registry.repository}:1"
    entry = ("--image", image, "--entrypoint")
    assert output_of(stack, *entry) == ["main in /app: own"]
    assert output_of(stack, *entry, "--", "--size", "a  b") == ["main in /app: --size a  b"]
    assert stack.acme.json("show", "2")["name"] == "box"
    (folder,) = output_of(stack, "--image", image, "--wrap=pwd")
    assert Path(folder).parent == stack.workspace / "acme/jobs"
    assert output_of(stack, "--image", image, "--workdir=/new", "--wrap=pwd") == ["/new"]
    assert Posted(stack, pod(container(image=image))).ends().lines() == ["main in /app: own"]
    elsewhere = container("pwd", image=image, workingDir="/etc")
    assert Posted(stack, pod(elsewhere)).ends().lines() == ["/etc"]


def test_a_container_has_its_own_temporary_folders_and_room_to_write(fresh):
    stack = offer_containers(fresh).up()
    script = """
        ls /tmp/mine /dev/shm/mine /big 2>/dev/null
        touch /tmp/mine /dev/shm/mine; dd if=/dev/zero of=/big bs=1M count=100 2>/dev/null
        wc -c </big; grep -oE 'spillway[.0-9]+[.][0-9a-f-]{36}' /proc/self/mountinfo | head -n 1"""
    for _ in range(2):
        size, scratch = output_of(stack, "--image", IMAGE, f"--wrap={script}")
        assert size == str(100 * 2**20)
        assert not [*Path("/tmp").glob(scratch + "*"), *Path("/dev/shm").glob(scratch + "*")]
    assert "as much as its node's" in stack.daemon.site("doctor", "--wait=0s", check=False).stdout

    first = container("ls /dev/shm; touch /dev/shm/shared", "first")
    pods = template(container("hostname; ls /dev/shm"), initContainers=[first])
    posted = Posted(stack, job(pods, completions=2, completionMode="Indexed")).ends()
    assert [posted.lines(task) for task in (0, 1)] == [["work-0", "shared"], ["work-1", "shared"]]


def test_what_a_killed_container_leaves_goes_with_the_tenants_next_one(fresh):
    stack = offer_containers(fresh).up("KillWait=1")
    deaf = (
        "trap '' TERM; grep -oE 'spillway[.0-9]+[.][0-9a-f-]{36}' /proc/self/mountinfo; sleep 300"
    )
    id = stack.acme("submit", "--image", IMAGE, f"--wrap={deaf}").strip()
    scratch = wait_for("its folder", lambda: stack.acme.attempt("logs", id).stdout.split())[0]
    assert (Path("/dev/shm") / scratch).exists()
    stack.acme("cancel", id)
    wait_for("its end", lambda: not stack.lab.queue())
    output_of(stack, "--image", IMAGE, "--wrap=true")
    assert not [*Path("/tmp").glob(scratch + "*"), *Path("/dev/shm").glob(scratch + "*")]


def test_pods_that_declare_one_port_never_run_on_a_node_together(fresh):
    stack = offer_containers(fresh).up()
    stack.lab.update("NodeName=c2", "State=DRAIN", "Reason=test")
    script = (
        "mkdir $SPILLWAY_HOME/busy || exit 9; until [ -e $SPILLWAY_HOME/go ]; do sleep 0.2; done"
    )
    serving = container(
        script + "; rmdir $SPILLWAY_HOME/busy", ports=[{"containerPort": stack.lab.port}]
    )
    array = job(template(serving), completions=2, parallelism=2)
    assert "one at a time" in stack.acme.attempt("translate", saved(stack, array)).stderr
    first = Posted(stack, array)
    wait_for("a pod", (stack.workspace / "acme/home/busy").exists)
    other = Posted(stack, pod(serving))
    wait_for(
        "its wait", lambda: f"port {stack.lab.port}" in stack.acme.attempt("logs", other.id).stdout
    )
    (stack.workspace / "acme/home/go").touch()
    first.ends(), other.ends()


def test_a_job_ends_once_more_indexes_have_failed_than_it_allows(fresh):
    stack = offer_containers(fresh).up()
    pods = template(container("[ $JOB_COMPLETION_INDEX = 1 ] || exit 4"))
    limits = {"backoffLimitPerIndex": 0, "maxFailedIndexes": 1}
    posted = Posted(stack, job(pods, completions=6, completionMode="Indexed", **limits)).ends(4)
    states = [task["state"] for task in stack.acme.json("show", posted.id)["tasks"]]
    assert states == ["failed", "completed", "failed"] + ["cancelled"] * 3
    assert "over maxFailedIndexes" in posted.lines(2)[-1]

    pods = template(container("[ $JOB_COMPLETION_INDEX = 0 ] || exit 4; sleep 300"))
    limits |= {"maxFailedIndexes": 0, "parallelism": 2}
    posted = Posted(stack, job(pods, completions=2, completionMode="Indexed", **limits))
    stack.acme.job(posted.id).reaches("failed")
    stack.audit()


def test_a_gpu_job_gets_the_driver_or_fails_at_once(fresh):
    stack = offer_containers(fresh).up()
    look = ("--image", IMAGE, "--gres=gpu:t4:1", "--wrap=ls /.singularity.d/libs")
    assert output_of(stack, *look) == ["libcuda.so.1"]
    (stack.dir / "driver/ldconfig").write_text("#!/bin/sh\n")
    assert stack.acme.attempt("submit", "-W", *look).returncode == 125
    assert "has no GPU driver" in stack.acme("logs", "2")
    assert output_of(stack, "--image", IMAGE, "--wrap=echo none needed") == ["none needed"]


def test_a_translation_runs_through_submit_and_under_plain_sbatch(fresh):
    stack = offer_pulls(fresh).up()
    registry = Registry(stack)
    registry.push("1", text="pulled")
    pods = replicated("a", "cat /etc/image", 2)
    pods["template"]["spec"]["template"]["spec"]["containers"][0][
        "image"
    ] = f"{registry.repository}:1"
    script = stack.dir / "job.sh"
    nothing = {"SPILLWAY_LEDGER": "", "SPILLWAY_KEY": ""}
    script.write_text(stack.acme("translate", saved(stack, job_set(pods)), env=nothing))
    assert "\n#SBATCH --nodes=2\n" in script.read_text()
    assert output_of(stack, script) == ["pulled"] * 2

    stack.daemon.stop()  # It would cancel a job that did not come through the market.
    site = f". {stack.config['site']['setup_script']}; export HOME=$PWD"
    sbatch = f"{site}; sbatch --wait -oout {script}"
    stack.lab("sh", "-c", sbatch, cwd=stack.marks, user=USERS["acme"])
    assert (stack.marks / "out").read_text().splitlines()[1:] == ["pulled"] * 2
