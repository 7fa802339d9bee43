"""Our own programs killed, stopped and started twice."""

import signal

import pytest

from harness.bills import micros
from harness.system import is_alive, stays, wait_for


def kill_workers(stack):
    for worker in stack.daemon.workers():
        worker.signal(signal.SIGKILL)


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_restarted_daemon_picks_up_every_job_where_it_was(fresh, end):
    fresh.config["limits"]["max_jobs"] = 3
    stack = fresh.up()
    running = stack.acme.submit("sleep 1; linger", "--exclusive").running()
    ending = stack.acme.submit("sleep 1; linger; exit 9", "--exclusive").running()
    pending, waiting = stack.acme.submit("true", "-N2"), stack.zenith.submit("true")
    pending.reaches("pending")
    waiting.reaches("waiting")
    children = stack.daemon.children()

    getattr(stack.daemon, end)()
    wait_for("its children to end", lambda: not any(is_alive(each.pid) for each in children))
    posted = stack.zenith.submit("true")
    ending.release()
    wait_for("one job to end", lambda: ending.runs()[0].state == "FAILED")
    assert is_alive(running.pid) and posted.state == "posted"

    stack.daemon.start()
    assert ending.reaches("failed")["exit_code"] == 9
    for job in (running, pending, waiting, posted):
        job.completes()
    assert len(stack.lab.jobs()) == 5
    stack.audit()


def test_a_second_daemon_on_the_same_state_folder_is_refused(stack):
    job = stack.acme.submit().running()
    assert str(stack.state) in stack.daemon.refusal()
    stack.daemon.healthy()
    job.completes()
    stack.audit()


def test_a_daemon_killed_between_taking_a_request_and_submitting_it_runs_it_once(stack):
    stack.acme.submit().completes()
    for child in wait_for("the file child", lambda: stack.daemon.file_children("acme")):
        child.signal(signal.SIGSTOP)
    job = stack.acme.submit()
    wait_for("the request to be admitted", lambda: stack.daemon.status()["jobs"]["active"])
    stack.daemon.kill()
    assert job.runs() == []
    stack.daemon.start()
    job.completes()
    stack.audit()


@pytest.mark.parametrize("victim", ["daemon", "worker", "nobody"])
def test_a_job_whose_acceptance_never_came_back_runs_once(fresh, victim):
    """The controller holds the submit until its sender is dead or has given up, then takes it."""
    entered, go_on = fresh.marks / "entered", fresh.marks / "go-on"
    hold = f'os.execute("touch {entered}; until [ -e {go_on} ]; do sleep 0.2; done")'
    stack = fresh.up("MessageTimeout=3", job_submit=hold)
    job = stack.acme.submit()
    wait_for("the submit to arrive", entered.exists)
    if victim == "daemon":
        stack.daemon.kill()
    elif victim == "worker":
        kill_workers(stack)
    else:
        stack.daemon.complains("slurm")
        stays("it is one outage", lambda: "available again" not in stack.daemon.log, seconds=8)
    go_on.touch()
    if victim == "daemon":
        wait_for("the job to start", lambda: job.starts)
        stack.daemon.start()
    job.running().completes()
    assert victim != "daemon" or len(job.runs()) == 1
    stack.audit()


def test_a_tenant_cannot_be_removed_while_its_jobs_are_in_slurm(stack):
    job = stack.acme.submit().running()
    stack.daemon.stop()
    settings = stack.config["tenants"].pop("acme")
    assert "keep [tenants.acme]" in stack.daemon.refusal()
    stack.config["tenants"]["acme"] = settings
    stack.daemon.start()
    job.completes()
    stack.audit()


def test_killed_workers_are_replaced(stack):
    jobs = []
    for _ in range(4):
        jobs.append(stack.acme.submit())
        wait_for("a worker", stack.daemon.workers)
        kill_workers(stack)
    for job in jobs:
        job.completes()
    stack.daemon.healthy()
    stack.audit()


def test_a_result_waits_through_a_dead_ledger_and_a_killed_daemon(stack):
    job = stack.acme.submit("sleep 1; linger; exit 2").running()
    stack.ledger.kill()
    stack.daemon.complains("ledger")
    job.release()
    wait_for("a signed record", lambda: stack.daemon.status()["markets"][0]["usage_seq"] == 1)
    stack.daemon.kill()
    stack.daemon.start()
    assert stack.daemon.status()["markets"][0]["unsent"] > 0
    stack.ledger.start()
    failed = job.reaches("failed")
    assert failed["exit_code"] == 2 and micros(failed["cost"]) > 0
    assert len(job.records()) == 1
    stack.daemon.healthy()
    stack.audit()


def test_what_the_ledger_acknowledged_outlives_its_kill(stack):
    jobs = []
    for _ in range(5):
        jobs.append(stack.acme.submit("sleep 1"))
        stack.ledger.kill()
        stack.ledger.start()
    for job in jobs:
        job.completes()
    stack.audit()


def test_a_restarted_daemon_admits_nothing_until_it_has_reached_the_ledger(fresh):
    fresh.config["limits"]["max_jobs"] = 1
    stack = fresh.up()
    first, second = stack.acme.submit().running(), stack.acme.submit()
    second.reaches("waiting")
    stack.daemon.stop()
    second.cancel()
    stack.ledger.stop()
    first.release()
    stack.daemon.start()
    wait_for("the first job to end", lambda: not stack.lab.queue())
    stays("the cancelled job is not submitted", lambda: len(stack.lab.jobs()) == 1)
    stack.ledger.start()
    second.never_ran("cancelled", "cancelled_by_tenant")
    stack.audit()
