"""Arrays under a cost bound, finding what failed, and running it again."""

import json
import os
import pty
import re
import subprocess

import pytest

from harness import bills
from harness.market import Party
from harness.system import stays, wait_for

CHECKPOINTED = """
n=$SLURM_ARRAY_TASK_ID
echo "$n of $SLURM_ARRAY_TASK_COUNT, $(cat in) $TOKEN $1 $SLURM_MEM_PER_NODE"
[ $((n % 2)) = 1 ] || [ -e $n.ckpt ] || { touch $n.ckpt; printf 'Error in %s\\n\\n' $n; exit 7; }
"""


def rerun(job, *options, env=None):
    again = job.tenant.prepare()
    again.id = job.tenant("resubmit", job.id, *options, env=env).strip()
    return again


def test_failed_tasks_are_shown_and_run_again_in_their_folder(stack):
    acme = stack.acme
    desk = acme.work_in({"in": "sent"})
    job = acme.prepare(CHECKPOINTED)
    options = (
        "-a1-5",
        "--send=in",
        "--mem=100",
        "--secret=TOKEN",
        "--project=p",
        job.script,
        "a b",
    )
    job.id = acme("submit", *options, env={"TOKEN": "hush"}).strip()
    shown = job.reaches("failed")
    lines = acme("show", job.id).splitlines()
    assert lines[0] == "5 task(s): 3 completed, 2 failed"
    assert [line.split(None, 3) for line in lines[3:5]] == [
        [f"{job.id}_{n}", "failed", "7", f"Error in {n}"] for n in (2, 4)
    ]
    assert [event["state"] for event in shown["timeline"]].count("running") == 1
    posted = acme("show", "--script", job.id)
    assert posted.startswith(job.script.read_text()) and "hush" not in posted
    assert all(each in posted for each in ("--mem=100M", "--array=1-5", "Arguments: 'a b'"))

    for file in (desk / "in", job.script):
        file.unlink()
    again = rerun(job, "--failed", "--mem=200")
    shown = again.reaches("completed")
    assert (shown["array"]["indexes"], shown["project"]) == ("2,4", "p")
    assert acme("logs", f"{again.id}_4") == "4 of 5, sent hush a b 200\n"
    assert job.starts == {1: 1, 2: 2, 3: 1, 4: 2, 5: 1}
    assert "has failed" in acme.refusal("resubmit", again.id, "--failed")

    (desk / "in").write_text("mended")
    third = acme("resubmit", "--wait", "--send=in", f"{again.id}_2").strip()
    assert acme("logs", f"{third}_2") == "2 of 5, mended hush a b 200\n"
    acme("get", third, "out")
    assert {"2.ckpt", "4.ckpt"} < set(os.listdir(desk / "out")) and not (desk / "out/in").exists()
    job.starts_allowed = 3
    stack.audit()


def test_a_rerun_needs_an_ended_job_and_keeps_its_folder(stack):
    acme = stack.acme
    desk = acme.work_in({"in": "sent"})
    job = acme.submit("cat in; linger", "--hold", "--send=in")
    assert "has not ended" in acme.refusal("resubmit", job.id)
    job.cancel()
    job.reaches("cancelled")
    (desk / "in").unlink()
    again = rerun(job)
    wait_for("its input", lambda: again.logs() == "sent")
    assert "has not ended" in acme.refusal("files", "rm", "--job", again.id, "-r", ".")
    job.release()
    again.reaches("completed")

    held = rerun(again, "--hold")
    assert f"job {held.id} has not ended" in acme.refusal(
        "files", "rm", "--job", again.id, "-r", "."
    )
    held.cancel()
    held.reaches("cancelled")
    acme("files", "rm", "--job", again.id, "-r", ".")
    rerun(again).ends("rejected", "inputs_failed", "has been removed")
    assert "no job" in stack.zenith.refusal("resubmit", job.id)
    assert "one job's id" in acme.refusal("resubmit", job.id, "other.sh")


def test_mended_code_does_not_undo_the_first_runs_work(stack):
    acme = stack.acme
    desk = acme.work_in({"state": "0\n", "both": "sent\n", "code": "old\n"})
    job = acme.submit("cat code state both; echo 99 | tee state >both", "--send=.")
    job.completes()
    for name in ("code", "both"):
        (desk / name).write_text("mended\n")
    done = acme.attempt("resubmit", "--wait", job.id, "--send=.", check=True)
    assert acme("logs", done.stdout.strip()) == "mended\n99\n99\n"
    assert "both is not sent" in done.stderr and "state" not in done.stderr
    third = acme("resubmit", "--wait", job.id, "--send=both").strip()
    assert acme("logs", third) == "mended\n99\nmended\n"


def test_a_job_whose_dependency_failed_is_rerun_only_with_another(stack):
    first = stack.acme.submit("false")
    job = stack.acme.submit("true", f"--dependency=afterok:{first.id}")
    job.never_ran("cancelled", "dependency_failed")
    assert "--dependency=" in stack.acme.refusal("resubmit", job.id)
    rerun(job, "--dependency=").reaches("completed")


def test_a_tenant_reruns_a_members_job(stack):
    ana = Party(stack, "ana")
    stack.acme("member", "add", "ana", ana.public_key, "--budget=1", "--expires=1d")
    first = ana("submit", "--wait", "--secret=T", "--wrap=echo $T >>seen; cat seen", env={"T": "x"})
    second = ana("resubmit", "--wait", first.strip()).strip()
    third = stack.acme("resubmit", "--wait", second).strip()
    assert stack.acme("logs", third) == "x\nx\nx\n"


def dear(fresh):
    """A full run of one task, of ten minutes, costs 600 for its core of two CPUs."""
    fresh.config["partitions"] = {"batch": {"cpu_hour": "1800"}}
    fresh.credit[fresh.acme] = 2000
    return fresh.up()


def test_a_cost_bound_holds_only_itself_and_lets_in_what_fits(fresh):
    acme = dear(fresh).acme
    assert "--max-cost" in acme.refusal("submit", "-a1-8", "-t10", "--wrap=true")
    assert "one task could cost" in acme.refusal("submit", "-a1-8", "--max-cost=5", "--wrap=true")
    job = acme.submit("linger", "-a1-8", "--max-cost=1700").running()
    assert acme.balance()[1] <= bills.micros(1700)
    wait_for("two tasks", lambda: len(job.starts) == 2)
    stays("only two run", lambda: len(job.starts) == 2)
    assert job.show()["waiting_tasks"]["reason_code"] == "cost_bound"
    job.completes(120)
    assert len(job.starts) == 8
    fresh.audit()


def test_the_rest_is_cancelled_once_no_task_fits(fresh):
    acme = dear(fresh).acme
    job = acme.submit("sleep 3", "-a1-9", "--max-cost=604")
    done = acme.attempt("wait", job.id)
    assert done.returncode == 1 and "--max-cost of 604" in done.stderr
    codes = [task["reason_code"] for task in job.show()["tasks"]]
    assert codes.count("succeeded") == len(job.starts) in (1, 2)
    assert set(codes) == {"succeeded", "cost_bound_reached"}
    again = rerun(job, "--failed", "--max-cost=1900")
    again.reaches("completed", 120)
    assert job.starts == dict.fromkeys(range(1, 10), 1)
    fresh.audit()


def test_filters_pick_jobs_to_list_cancel_and_wait_for(stack):
    acme = stack.acme
    good = acme.submit("true", "-Jfit-1", "--project=a")
    bad = acme.submit("exit 3", "-Jfit-2", "--project=b")
    held = [acme.submit("true", "--hold", f"-J{name}") for name in ("fit-3", "fit-4", "other")]
    assert acme.attempt("wait", good.id, bad.id).returncode == 3

    def listed(*filters):
        return [each["id"] for each in acme.json("jobs", *filters)]

    assert listed("--state=FAILED,completed") == [good.id, bad.id]
    assert listed("--state=pending", "--name=fit*") == [held[0].id, held[1].id]
    assert listed("--project=b", "--site=hilltop", "--since=1h") == [bad.id]
    assert listed("--name=fit*", "--last=1") == [held[1].id]
    assert listed("--until=2020-01-01") == listed("--site=other") == listed("--name=fit-[1]") == []
    for words in (
        ("jobs", "--state=done"),
        ("jobs", "--since=x"),
        ("cancel",),
        ("cancel", "--name="),
    ):
        acme.refusal(*words)
    assert "no job matches" in acme.refusal("wait", "--name=typo")

    def cancel_on_terminal(answer):
        typing, terminal = pty.openpty()
        os.write(typing, answer)
        command = [stack.bin / "spillway", "cancel", "--name=fit-3"]
        done = subprocess.run(command, env=acme.env(), stdin=terminal, capture_output=True)
        for end in (typing, terminal):
            os.close(end)
        assert b"Cancel 1 job(s)?" in done.stderr
        return held[0].show()["cancel_requested"]

    assert not cancel_on_terminal(b"\n") and cancel_on_terminal(b"y\n")
    acme("cancel", "--name=fit*")
    done = acme.attempt("wait", "--json", "--name=fit*")
    states = [each["state"] for each in json.loads(done.stdout)]
    assert (done.returncode, states) == (3, ["completed", "failed", "cancelled", "cancelled"])
    assert not held[2].show()["cancel_requested"]


@pytest.mark.slow
def test_show_and_sacct_give_what_was_used_and_the_advice_saves(fresh):
    acme = fresh.up("JobAcctGatherFrequency=task=1", accounting=True).acme
    work = "import time; b = b'x' * 150 * 2**20\nwhile time.process_time() < 3: pass\ntime.sleep(5)"
    job = acme.submit(f'python3 -c "{work}"', "-c4", "--mem=2G")
    first = job.completes(120)
    used = first["used"]
    assert 2 <= used["cpu_seconds"] <= 5 and 150 <= used["peak_memory_mib"] <= 250
    shown = acme("show", job.id)
    assert re.search(r"CPU used +0\.\d\d of 4 CPU", shown) and re.search(r"used +\d+M of 2G", shown)
    advice = re.search(r"To save +(.*) would have cost", shown)[1].split()
    assert [each.split("=")[0] for each in advice] == ["--cpus-per-task", "--mem"]
    again = rerun(job, *advice)
    job.starts_allowed = 2
    assert bills.micros(again.reaches("completed", 120)["ceiling"]) < bills.micros(first["ceiling"])

    acme("shims", fresh.dir / "shims")
    command = [fresh.dir / "shims/sacct", "-j", job.id, "-nPX", "-oTotalCPU,MaxRSS"]
    cells = subprocess.check_output(command, env=acme.env(), text=True).strip().split("|")
    assert cells == [f"00:00:0{used['cpu_seconds']}", f"{used['peak_memory_mib'] * 1024}K"]
    fresh.audit()


def test_a_refusals_hint_keeps_to_the_sites_limits(fresh):
    fresh.config["partitions"]["gpu"]["max_gpus"] = 1
    acme = fresh.up().acme
    said = acme.refusal("submit", "-pbatch", "--gpus=2", "--wrap=true")
    assert "-p gpu" not in said and "limited to 1 GPU" in said
    assert "limited to 1 GPU" in acme.refusal("submit", "-pgpu", "--gpus=2", "--wrap=true")
    assert "-p gpu" in acme.refusal("submit", "-pbatch", "--gpus=1", "--wrap=true")
    acme.submit("true", "-pgpu", "--gpus=1").completes()
