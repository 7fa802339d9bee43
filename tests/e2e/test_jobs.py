"""The main job: a posted script runs on Slurm as its tenant, and its usage is settled."""

import json
import pwd
import re
import time
from pathlib import Path

import pytest

from harness.bills import micros
from harness.market import LINGER
from harness.stack import CREDIT, DAEMON_USER, USERS
from harness.system import run, stays, wait_for


@pytest.mark.parametrize("auth", ["munge", "jwt"])
def test_a_posted_job_runs_and_is_settled(fresh, auth):
    stack = fresh.start_slurm()
    if auth == "jwt":
        stack.use_token(stack.lab.token(3600))
    stack.start_market().start_site()
    job = stack.acme.submit(f"echo hello; {LINGER}").running()
    ceiling = micros(job.show()["ceiling"])
    assert stack.acme.balance() == (micros(CREDIT) - ceiling, ceiling)

    done = job.completes()
    assert 0 < micros(done["cost"]) < ceiling
    assert [run.id for run in job.runs()] == [done["slurm_job_id"]]
    assert job.logs() == "hello\n"
    assert stack.acme.attempt("wait", job.id).returncode == 0
    assert re.search(rf"\bjob {job.id}\b.*completed", stack.daemon.log)
    stack.audit()


def test_the_offer_is_read_from_slurm_and_has_only_listed_partitions(fresh):
    stack = fresh.start_slurm("PartitionName=private Nodes=c1").start_market()
    assert stack.acme.json("offers") == []
    (offer,) = stack.start_site().acme.json("offers")
    partitions = {each["name"]: each for each in offer["partitions"]}
    assert set(partitions) == {"batch", "gpu"}
    (shape,) = partitions["batch"]["shapes"]
    assert [shape[key] for key in ("count", "cpus", "core_cpus", "memory_mib")] == [2, 8, 2, 16000]
    assert partitions["batch"]["max_minutes"] == 24 * 60
    assert partitions["gpu"]["prices"]["gpu_hour"] == {"a100": "1.510000", "t4": "0.410000"}
    assert "a100" in stack.acme("offers")


def test_each_job_runs_as_its_tenant_in_its_own_folder_with_a_clean_environment(fresh):
    fresh.daemon.env |= {"SITE_SECRET": "of-the-daemon", "PATH": "/of-the-daemon:/usr/bin:/bin"}
    fresh.client_env["TENANT_SECRET"] = "of-the-client"
    stack = fresh.start_slurm()
    token = stack.lab.token(3600)
    stack.use_token(token)
    stack.start_market().start_site()

    jobs = [tenant.submit("id -u; id -G; pwd; env") for tenant in (stack.acme, stack.zenith)]
    for job in jobs:
        job.completes()
        account = pwd.getpwnam(USERS[job.tenant.name])
        uid, groups, folder, *environment = job.logs().splitlines()
        assert (int(uid), groups, Path(folder)) == (account.pw_uid, str(account.pw_gid), job.folder)
        assert job.folder.stat().st_uid == account.pw_uid
        assert f"USER={account.pw_name}" in environment
        assert not [line for line in environment if "of-the-" in line or token in line]
    assert run("ls", jobs[0].folder, user=USERS["zenith"], check=False).returncode != 0


def test_a_daemon_started_by_root_drops_privilege(stack):
    stack.acme.submit().running()
    account = pwd.getpwnam(DAEMON_USER)
    status = Path(f"/proc/{stack.daemon.process.pid}/status").read_text()
    for line in ("Uid:" + f"\t{account.pw_uid}" * 4, "Gid:" + f"\t{account.pw_gid}" * 4):
        assert line in status.splitlines()
    assert re.search(r"^CapEff:\t0+$", status, re.MULTILINE)
    assert {file.stat().st_uid for file in (stack.state, *stack.state.iterdir())} == {
        account.pw_uid
    }
    assert stack.daemon.file_children("acme")

    for child in stack.daemon.children():
        has_libslurm = "libslurm" in Path(f"/proc/{child.pid}/maps").read_text()
        assert has_libslurm == (child.name == "spillway-worker")
    clients = run("ss", "-Htnp", f"dport = :{stack.ledger.port}").stdout
    assert set(re.findall(r"pid=(\d+)", clients)) == {str(stack.daemon.process.pid)}
    assert f"pid={stack.daemon.process.pid}," not in run("ss", "-Htulnp").stdout


def test_slurm_gets_what_the_script_and_the_options_ask_for(stack):
    job = stack.acme.prepare()
    header = "#SBATCH -J model -p gpu -N 1 -n 2 -c 2 --mem=3G --gres=gpu:t4:2"
    job.script.write_text(job.script.read_text().replace("#SBATCH", header))
    asked = stack.lab.job(job.submit("--time=7").running().slurm_id)
    expected = {
        "JobName": "model",
        "Partition": "gpu",
        "NumNodes": "1",
        "NumTasks": "2",
        "CPUs/Task": "2",
        "MinMemoryNode": "3G",
        "JOB_GRES": "gpu:t4:2",
        "TimeLimit": "00:07:00",
        "Requeue": "0",
    }
    assert {key: asked[key] for key in expected} == expected


def test_a_job_dumps_no_core_unless_it_asks_to(stack):
    job = stack.acme.submit("ulimit -c; srun sh -c 'ulimit -c'; ulimit -S -c 8 && ulimit -c")
    job.completes()
    assert job.logs().split() == ["0", "0", "8"]


def test_srun_starts_tasks_on_two_nodes(stack):
    job = stack.acme.submit("srun printenv SLURMD_NODENAME; sleep 1", "-N2", "--ntasks-per-node=2")
    job.completes()
    assert sorted(job.logs().split()) == ["c1", "c1", "c2", "c2"]
    stack.audit()


def test_directives_after_the_first_command_are_ignored_and_the_tenant_is_told(stack):
    job = stack.acme.prepare("#SBATCH --partition=gpu")
    done = stack.acme.attempt("submit", "--json", job.script, check=True)
    assert json.loads(done.stdout)["partition"] == "batch"
    assert f"{job.script}:5: directives below the first command are ignored" in done.stderr


def test_wait_and_submit_wait_exit_as_the_job_did(stack):
    job = stack.acme.submit("echo no input >&2; exit 3")
    assert stack.acme.attempt("wait", job.id).returncode == 3
    assert (job.state, job.show()["exit_code"], job.logs()) == ("failed", 3, "no input\n")
    for code in (0, 7):
        script = stack.acme.prepare(f"exit {code}").script
        assert stack.acme.attempt("submit", "--wait", script).returncode == code


def test_an_array_is_one_slurm_job_and_ends_as_its_first_failed_task(stack):
    body = "sleep 1; case $SLURM_ARRAY_TASK_ID in 3) exit 5;; 7) exit 6;; esac"
    job = stack.acme.submit(body, "--array=1-7:2%2")
    assert job.reaches("failed")["exit_code"] == 5
    assert job.starts == {1: 1, 3: 1, 5: 1, 7: 1}
    assert sorted(record["task"] for record in job.records()) == [1, 3, 5, 7]
    assert stack.lab.calls()["REQUEST_SUBMIT_BATCH_JOB"] == 1
    stack.audit()


def test_max_jobs_holds_the_rest_at_the_site(fresh):
    fresh.config["limits"]["max_jobs"] = 2
    stack = fresh.up()
    jobs = [stack.acme.submit() for _ in range(4)]
    for job in jobs[:2]:
        job.running()
    for job in jobs[2:]:
        job.waits_for("limit_reached")
    assert stack.daemon.status()["jobs"] == {"waiting": 2, "active": 2, "max": 2}
    assert len(stack.lab.jobs()) == 2

    jobs[0].completes()
    jobs[2].running()
    assert jobs[3].state == "waiting" and len(stack.lab.queue()) == 2
    for job in jobs:
        job.completes()
    stack.audit()


def test_a_repeated_request_id_is_the_same_job(stack):
    job = stack.acme.prepare("sleep 1")
    first = job.submit("--request-id=nightly").id
    assert job.submit("--request-id=nightly").id == first
    job.completes()
    assert job.submit("--request-id=nightly").id == first
    other = stack.acme.prepare("true")
    for changed in ([other.script], ["--time=5", job.script]):
        assert "nightly" in stack.acme.refusal("submit", "--request-id=nightly", *changed)
    assert stack.zenith.submit("true", "--request-id=nightly").id != first
    assert len(stack.acme.json("jobs")) == 1
    stack.audit()


def test_logs_show_a_running_job_and_then_all_of_a_finished_one(stack):
    job = stack.acme.submit("echo first; linger; seq 200000").running()
    wait_for("the first line", lambda: job.logs() == "first\n")
    job.completes()
    assert job.logs() == "first\n" + "".join(f"{number}\n" for number in range(1, 200001))


def test_a_missing_output_folder_is_made(stack):
    job = stack.acme.submit("echo kept", "--output=logs/today/out.txt")
    job.completes()
    assert (job.folder / "logs/today/out.txt").read_text() == job.logs() == "kept\n"


def test_a_tenant_sees_only_its_own_jobs(stack):
    job = stack.acme.submit().running()
    assert stack.zenith.json("jobs") == []
    for command in ("show", "logs", "cancel", "wait"):
        stack.zenith.refusal(command, job.id)
    stack.zenith.refusal("ledger", "credit", "zenith", "5")
    job.completes()
    assert stack.zenith.usage() == []


def test_calls_to_the_controller_do_not_grow_with_jobs_or_with_tenants_asking(stack):
    stack.lab.update("PartitionName=batch", "State=DOWN")

    def calls_per_poll(count):
        script = stack.acme.prepare().script
        for _ in range(count):
            stack.acme("submit", script)
        wait_for("all to pend", lambda: all(j["state"] == "pending" for j in stack.jobs().values()))
        began = time.monotonic()
        stack.lab("sdiag", "--reset")
        wait_for(
            "polls", lambda: stack.jobs() and stack.lab.calls().get("REQUEST_JOB_USER_INFO", 0) > 4
        )
        calls = stack.lab.calls()
        del calls["REQUEST_STATS_INFO"]
        assert "REQUEST_JOB_INFO_SINGLE" not in calls
        # The census of the site's own jobs has a pace of its own, of at most one a second.
        assert calls.pop("REQUEST_JOB_INFO", 0) <= time.monotonic() - began + 1
        return sum(calls.values()) / calls["REQUEST_JOB_USER_INFO"], calls["REQUEST_JOB_USER_INFO"]

    few, many = calls_per_poll(1), calls_per_poll(80)
    # A survey of the nodes, which has a timer of its own, may fall into either count.
    assert many[0] <= few[0] + 1 and many[1] < 80


def test_jobs_that_are_not_ours_are_left_alone(stack):
    local = ("sbatch", "--parsable", "--time=5", "--output=/dev/null", "--wrap=sleep 300")
    number = stack.lab(*local, user=USERS["acme"]).strip()
    stack.acme.submit().running().completes()
    stays("the local job runs", lambda: stack.lab.job(number)["JobState"] == "RUNNING", 2)
    stack.audit()
