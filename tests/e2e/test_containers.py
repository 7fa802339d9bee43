"""A script with --image runs in that image, under a real Apptainer."""

import pwd

import pytest

from harness.images import IMAGE, apptainer, offer_containers
from harness.stack import USERS
from harness.system import wait_for


def test_a_script_runs_in_its_image_as_the_tenant_with_its_files_and_gpus(fresh):
    stack = offer_containers(fresh).up()
    acme = stack.acme
    assert IMAGE in acme("offers")
    script = """#!/bin/sh
cat /etc/image input.txt
id -u
echo "$FROM_IMAGE|$1|$PLAIN|$TOKEN|$CUDA_VISIBLE_DEVICES"
echo result >result.txt
echo kept >"$SPILLWAY_HOME/kept"
sleep 1
exit 3
"""
    desk = acme.work_in({"job.sh": script, "input.txt": "input\n"})
    odd = "$(id) `id` \"a\" 'b', c\\"
    options = ("--image", IMAGE, "--send=input.txt", "--export=PLAIN", "--secret=TOKEN")
    env = {"PLAIN": odd, "TOKEN": "s3cret"}
    done = acme.attempt("submit", "-W", "--gres=gpu:t4:2", *options, "job.sh", odd, env=env)
    assert done.returncode == 3, done.stderr
    job = done.stdout.strip()
    uid = pwd.getpwnam(USERS["acme"]).pw_uid
    assert acme("logs", job) == f"the test's image\ninput\n{uid}\nyes|{odd}|{odd}|s3cret|0,1\n"
    acme("get", job, "out")
    assert (desk / "out/result.txt").read_text() == "result\n"
    assert (stack.workspace / "acme/home/kept").read_text() == "kept\n"
    stack.audit()


def test_an_image_is_refused_where_it_cannot_run(fresh):
    stack = fresh.up()
    wrap = ("submit", "--wrap=true", "--image")
    assert "runs no containers" in stack.acme.refusal(*wrap, IMAGE)
    assert "not an image's name" in stack.acme.refusal(*wrap, "/images/box.sif")
    stack.daemon.stop()
    offer_containers(stack).start_site()
    wait_for("the new offer", lambda: IMAGE in stack.acme("offers"))
    refusal = stack.acme.refusal(*wrap, "registry.test/lab/other")
    assert "does not allow" in refusal and IMAGE in refusal
    assert stack.jobs() == {}


def test_another_runtime_is_started_from_its_templates(fresh):
    def template(verb):
        start = ["env", "APPTAINERENV_BY=template", apptainer(), "--silent", verb, "--cleanenv"]
        return start + ["--pwd={workdir}", "{mounts}", "{variables}", "{image}", "{arguments}"]

    runtime = {
        "exec": template("exec"),
        "run": template("run"),
        "mount": ["--bind", "{source}:{target}:{mode}"],
        "variable": ["--env", "{name}={value}"],
    }
    stack = offer_containers(fresh, runtime=runtime).up()
    command = '--wrap=cat /etc/image; echo "$BY $WORD"'
    job = stack.acme("submit", "-W", "--image", IMAGE, "--export=WORD={image}", command).strip()
    assert stack.acme("logs", job) == "the test's image\ntemplate {image}\n"


def test_a_variable_that_a_runtime_takes_by_name_stays_text_and_does_not_steer_it(fresh):
    show = 'BEGIN { print ENVIRON["OPTIND"] "|" ENVIRON["XDG_DATA_HOME"]; '
    show += "for (at = 1; at < ARGC; at++) if (ARGV[at] ~ /^(OPTIND|XDG)/) print ARGV[at] }"
    start = ["awk", show, "{workdir}", "{mounts}", "{variables}", "{image}", "{arguments}"]
    runtime = {"exec": start, "run": start, "mount": ["{source}:{target}"], "variable": ["{name}"]}
    stack = offer_containers(fresh, runtime=runtime).up()
    export = "--export=OPTIND=a[$(echo 0)],XDG_DATA_HOME=/app"
    job = stack.acme("submit", "-W", "--image", IMAGE, export, "--wrap=true")
    assert stack.acme("logs", job.strip()) == "a[$(echo 0)]|\nOPTIND\nXDG_DATA_HOME=/app\n"


def test_a_node_without_the_runtime_says_so(fresh):
    stack = offer_containers(fresh, apptainer=fresh.dir / "missing").up()
    done = stack.acme.attempt("submit", "-W", "--image", IMAGE, "--wrap=true")
    assert done.returncode == 125
    assert "lacks the container runtime" in stack.acme("logs", done.stdout.strip())


@pytest.mark.parametrize(
    "table, message",
    [
        ({"allow": ["registry.test"]}, "names no images"),
        ({"apptainer": "bin/apptainer"}, "relative path"),
        ({"runtime": dict.fromkeys(("exec", "run", "mount", "variable"), ["x"])}, "lacks {"),
    ],
)
def test_a_wrong_table_stops_the_daemon(fresh, table, message):
    fresh.config |= {"containers": table, "ledger": {"url": fresh.ledger.url}}
    assert message in fresh.daemon.refusal()
