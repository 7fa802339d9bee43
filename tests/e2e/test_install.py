"""The installed programs, an ordinary user's daemon, and the demo."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.stack import USERS
from harness.system import BUILD, CHECKOUT, DEADLINE, PATH, run

DEMO = CHECKOUT / "deploy/demo"
BUILT = {"SPILLWAY_BUILD": str(BUILD)}


def test_the_installed_programs_run_the_main_job_outside_the_checkout(prefix, fresh):
    fresh.bin = prefix / "bin"
    stack = fresh.up()
    job = stack.acme.submit().running()
    workers = {Path(f"/proc/{worker.pid}/exe").resolve() for worker in stack.daemon.workers()}
    assert workers == {prefix / "bin/spillway-worker"}
    job.completes()
    stack.audit()
    programs = [each for each in stack.bin.iterdir() if each.read_bytes().startswith(b"\x7fELF")]
    linked = [each.name for each in programs if "libslurm" in run("ldd", each).stdout]
    assert linked == ["spillway-worker"]
    assert "Health  good" in stack.daemon.site("status").stdout


def test_an_ordinary_users_daemon_serves_only_the_tenants_that_map_to_that_user(prefix, fresh):
    user = USERS["acme"]
    fresh.bin, fresh.daemon.user = prefix / "bin", user
    del fresh.config["site"]["user"]
    fresh.state.mkdir()
    fresh.workspace.mkdir()
    for path in (fresh.site.key, fresh.state, fresh.workspace):
        shutil.chown(path, user)
    stack = fresh.up()
    assert "isolated" in stack.daemon.log
    stack.acme.submit().completes()
    stack.zenith.submit().never_ran("rejected", "tenant_not_served")
    stack.audit()


def folder_of(output):
    return Path(re.search(r"/tmp/spillway-demo\.\w+", output)[0])


def assert_gone(folder):
    assert not folder.exists()
    assert str(folder) not in run("ps", "axeww").stdout


@pytest.mark.parametrize("user", [None, USERS["zenith"]])
def test_the_demo_runs_from_a_private_checkout_and_leaves_nothing_behind(prefix, user):
    shutil.copytree(DEMO.parent, prefix / "deploy")
    shutil.chown(prefix, user or "root")
    prefix.chmod(0o700)
    output = run(prefix / "deploy/demo", env={"SPILLWAY_BUILD": str(prefix)}, user=user).stdout
    assert "ok: each script started exactly once" in output and "ok: the books balance" in output
    assert_gone(folder_of(output))


def test_a_kept_demo_works_as_it_says_until_it_is_stopped():
    output = run(DEMO, "--keep", env=BUILT).stdout
    folder = folder_of(output)
    try:
        advice = [line for line in output.partition("still running")[2].splitlines()[1:]]
        commands = [line for line in advice if line.startswith("  ")]
        assert (
            "Trained" in run("bash", "-ec", "\n".join(commands[:-1]) + "; spillway logs 5").stdout
        )
    finally:
        run(DEMO, "--stop", folder)
    assert commands[-1].split() == [str(DEMO), "--stop", str(folder)]
    assert_gone(folder)


def test_an_interrupted_demo_cleans_up():
    with subprocess.Popen(
        [DEMO], env=PATH | BUILT, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as demo:
        output = ""
        while "job 3:" not in output and demo.poll() is None:
            output += demo.stdout.readline()
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(DEADLINE) == 130
    assert_gone(folder_of(output))
