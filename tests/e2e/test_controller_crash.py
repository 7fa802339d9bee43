"""A killed controller forgets what it had not saved: jobs, their starts and their ends."""

import os
import signal

import pytest

from harness.bills import micros
from harness.stack import USERS
from harness.system import is_alive, wait_for


def test_a_forgotten_pending_job_is_submitted_again_and_its_reused_id_is_not_ours(stack):
    stack.lab.hold_batch()
    with stack.lab.unsaved():
        job = stack.acme.submit()
        forgotten = job.slurm_id
        stack.daemon.kill()
    local = ("sbatch", "--parsable", "-pgpu", "-t5", "--output=/dev/null", "--wrap=sleep 300")
    assert int(stack.lab(*local, user=USERS["zenith"])) == forgotten
    stack.daemon.start()
    stack.lab.open_batch(check=False)
    assert job.completes()["slurm_job_id"] != forgotten
    assert stack.lab.job(forgotten)["JobState"] == "RUNNING"
    stack.audit()


def test_a_job_that_its_node_cancels_over_a_reused_id_is_submitted_again(stack):
    lab, forgotten = stack.lab, stack.acme.prepare("linger")
    node_log = lab.dir / "log/slurmd-c1.log"
    with lab.unsaved():
        lab("sbatch", "-wc1", "--output=/dev/null", forgotten.script, user=USERS["acme"])
        wait_for("the local job to start", lambda: forgotten.starts)
        os.kill(lab.pid("slurmctld"), signal.SIGSTOP)
        forgotten.release()
        # Its node then keeps it for 15 s more, in which the next job gets its id.
        wait_for("its end to go unheard", lambda: "Retrying job complete" in node_log.read_text())
    job = stack.acme.submit()
    job.completes()
    assert "Could not launch job" in node_log.read_text()
    assert [run.state for run in job.runs()] == ["CANCELLED", "COMPLETED"]
    stack.audit()


@pytest.mark.parametrize("watched", [True, False])
def test_a_finished_job_that_slurm_runs_again_starts_once_and_keeps_its_result(stack, watched):
    stack.lab.hold_batch()
    job = stack.acme.submit("echo result; sleep 2; exit 5")
    number = job.slurm_id
    with stack.lab.unsaved():
        if not watched:
            stack.daemon.kill()
        stack.lab.open_batch(check=False)
        wait_for("the first run", lambda: job.starts and not stack.lab.queue())
        if watched:
            job.reaches("failed")
    assert stack.lab.job(number)["JobState"] == "PENDING"
    stack.lab.open_batch(check=False)
    wait_for("Slurm to be done with it", lambda: not stack.lab.queue())
    if not watched:
        stack.daemon.start()
    assert job.reaches("failed")["exit_code"] == 5
    assert job.logs() == "result\n" and job.starts == {0: 1}
    assert sum(record["last"] for record in job.records()) <= 1
    stack.check_books()


@pytest.mark.slow
def test_a_forgotten_running_job_is_never_started_again(stack):
    with stack.lab.unsaved():
        job = stack.acme.submit().running()
    # The controller kills a run that it does not know once the node reports it.
    stack.lab("scontrol", "reconfigure")
    wait_for("the run to be killed", lambda: not is_alive(job.pid))
    ended = stack.final_jobs()[job.id]
    assert ended["state"] in ("lost", "failed") and ended["reason"]
    stack.check_books()
    stack.check_starts()


def test_an_arrays_forgotten_tasks_run_but_not_those_that_had(stack):
    with stack.lab.unsaved():
        job = stack.acme.submit("true", "--array=0-3")
        job.completes()
        partial = stack.acme.submit("linger", "--array=0-3%1").running()
        stack.lab.hold_batch()
        partial.release()
        wait_for("one task to end", lambda: any(r.state == "COMPLETED" for r in partial.runs()))
        assert partial.starts == {0: 1}
    partial.completes()
    assert job.starts == partial.starts == {0: 1, 1: 1, 2: 1, 3: 1}
    stack.check_books()


def up_under(fresh, auth):
    """Under JWT the daemon cannot ask the nodes."""
    fresh.start_slurm()
    if auth == "jwt":
        fresh.use_token(fresh.lab.token(3600))
    return fresh.start_market().start_site()


@pytest.mark.parametrize("auth", ["munge", "jwt"])
@pytest.mark.parametrize("note", [True, False])
def test_a_run_shown_as_running_whose_process_is_gone_is_not_billed_on(fresh, note, auth):
    stack = up_under(fresh, auth)
    job = stack.acme.submit().running()
    with stack.lab.unsaved():
        stack.daemon.kill()
        job.release() if note else job.vanish()
        wait_for("the run to end", lambda: not stack.lab.queue())
    (shown,) = job.runs()
    assert shown.state == "RUNNING"
    stack.daemon.start()

    ended = job.reaches("completed" if note else "lost")
    assert job.records()[-1]["relief"] == "process_gone"
    assert sum(record["seconds"] for record in job.records()) <= shown.seconds
    assert micros(ended["cost"]) < micros(ended["ceiling"]) / 10
    stack.check_books()
    stack.check_starts()


@pytest.mark.parametrize("auth", ["munge", "jwt"])
def test_a_run_that_outlives_a_killed_controller_is_billed_in_full(fresh, auth):
    fresh.config["metering"] |= {"interval": "2s", "lost_after": "20s"}
    stack = up_under(fresh, auth)
    job = stack.acme.submit("trap 'exit 9' WINCH; linger").running()
    with stack.lab.unsaved():
        pass
    (shown,) = job.runs()
    wait_for(
        "a charge for time after the crash",
        lambda: sum(record["seconds"] for record in job.records()) > shown.seconds,
    )
    job.completes()
    assert job.records()[-1]["relief"] is None
    stack.audit()


@pytest.mark.slow
def test_a_backup_that_takes_over_is_doubted_like_a_restarted_controller(fresh):
    fresh.lab.options = ["--backup"]
    stack = fresh.up()
    lab = stack.lab
    dead, alive = stack.acme.submit().running(), stack.acme.submit().running()
    # A controller saves as it stops, and its backup then takes over.
    lab.kill("slurmctld", signal.SIGTERM)
    dead.vanish(with_slurmstepd=True)
    wait_for("the takeover", lambda: "RUNNING" in lab("squeue", "-ho%T", check=False))
    shown = dead.runs()[0]

    dead.reaches("lost")
    assert dead.records()[-1]["relief"] == "process_gone"
    assert sum(record["seconds"] for record in dead.records()) <= shown.seconds
    alive.completes()
    assert alive.records()[-1]["relief"] is None
    stack.check_books()
