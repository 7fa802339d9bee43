"""Slurm counts a site's prologs as part of a run, but they cost the tenant nothing."""

import pytest

from harness.bills import micros, reconciles
from harness.system import wait_for

KINDS = {
    "node": ["Prolog={}"],
    "node, shown": ["Prolog={}", "PrologFlags=Alloc"],
    "controller": ["PrologSlurmctld={}"],
}

# Each waits until the test tells it how to end. A failure is told only once.
PROLOG = """#!/bin/sh
until [ -e {0}/verdict ]; do /bin/sleep 0.2; done
read -r code <{0}/verdict
echo 0 >{0}/verdict.new && /bin/mv {0}/verdict.new {0}/verdict
exit "$code"
"""


def up_with_prolog(fresh, kind, auth="munge", accounting=False, settings=()):
    prolog = fresh.dir / "prolog"
    prolog.write_text(PROLOG.format(fresh.marks))
    prolog.chmod(0o755)
    settings = [*(each.format(prolog) for each in KINDS[kind]), *settings]
    fresh.start_slurm(*settings, accounting=accounting)
    if auth == "jwt":
        fresh.use_token(fresh.lab.token(3600))
    return fresh.start_market().start_site()


def in_prolog(job, seconds):
    wait_for(
        "the prolog to last",
        lambda: any(run.seconds >= seconds for run in job.stack.lab.controllers_runs()),
    )
    assert not job.starts
    return job


def end_prolog(stack, code=0):
    (stack.marks / "told").write_text(f"{code}\n")
    (stack.marks / "told").rename(stack.marks / "verdict")


def billed_seconds(job):
    return sum(record["seconds"] for record in job.records())


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, auth, accounting",
    [
        ("node", "munge", False),
        ("node", "jwt", True),
        ("node, shown", "jwt", False),
        ("controller", "munge", True),
    ],
)
def test_a_run_whose_prolog_fails_is_free_and_the_job_runs(fresh, kind, auth, accounting):
    stack = up_with_prolog(fresh, kind, auth, accounting)
    job = in_prolog(stack.acme.submit("sleep 2; linger"), 15)
    end_prolog(stack, 1)
    if kind == "controller":  # Slurm would wait two minutes.
        wait_for("the requeue", lambda: stack.lab.job(job.slurm_id)["JobState"] == "PENDING")
        stack.lab.update(f"JobId={job.slurm_id}", "StartTime=now+2")
    wait_for("the script to start", lambda: job.starts)
    assert stack.lab.job(job.slurm_id)["Requeue"] == "0"
    job.completes()
    assert not any(micros(each["amount"]) for each in job.records() if each["run"] == 0)
    assert 2 <= billed_seconds(job) <= job.runs()[-1].seconds
    if accounting:
        reconciles(stack)
    stack.check_books()
    stack.check_starts()


@pytest.mark.parametrize("kind", KINDS)
def test_an_operators_cancel_during_the_prolog_stands_and_is_free(fresh, kind):
    stack = up_with_prolog(fresh, kind)
    job = in_prolog(stack.acme.submit(), 3)
    stack.lab("scancel", job.slurm_id)
    end_prolog(stack)
    job.never_ran("cancelled", "cancelled_in_slurm")
    assert len(stack.lab.jobs()) == 1
    stack.check_books()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_slow_prolog_is_free_and_outlasts_a_restart_of_the_controller(fresh, kind):
    fresh.config["metering"] |= {"lost_after": "1s", "interval": "2s"}
    stack = up_with_prolog(fresh, kind, accounting=True)
    job = in_prolog(stack.acme.submit("sleep 2"), 5)
    if kind == "node":  # The other kinds need their controller.
        stack.lab.save_state()
    in_prolog(job, 20)
    assert job.records() == []
    end_prolog(stack)
    job.completes()
    (run,) = stack.lab.controllers_runs()
    assert 2 <= billed_seconds(job) <= run.seconds - 15
    reconciles(stack)
    stack.check_books()


@pytest.mark.slow
@pytest.mark.parametrize("back", ["while it runs", "after its end"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_prolog_that_ends_while_the_daemon_is_away_is_free(fresh, kind, back):
    fresh.config["metering"]["interval"] = "2s"
    stack = up_with_prolog(fresh, kind, accounting=True)
    job = in_prolog(stack.acme.submit("sleep 2; linger"), 1)
    stack.daemon.kill()
    in_prolog(job, 20)
    end_prolog(stack)
    wait_for("the script to start", lambda: job.starts)
    if back == "after its end":
        job.release()
        wait_for("its end", lambda: not stack.lab.queue())
    stack.daemon.start()
    wait_for("a first record", job.records)
    job.completes()
    (run,) = stack.lab.controllers_runs()
    assert 2 <= billed_seconds(job) <= run.seconds - 19
    assert all(record["seconds"] >= 0 for record in job.records())
    reconciles(stack)
    stack.check_books()


@pytest.mark.slow
@pytest.mark.parametrize("end", ["completed", "cancelled"])
def test_a_prolog_that_only_the_node_sees_is_free_under_jwt(fresh, end):
    stack = up_with_prolog(fresh, "node", "jwt", settings=["BatchStartTimeout=90"])
    job = in_prolog(stack.acme.submit("sleep 2"), 15)
    if end == "cancelled":
        stack.lab("scancel", job.slurm_id)
    end_prolog(stack)
    job.reaches(end)
    (run,) = stack.lab.controllers_runs()
    assert (2 if end == "completed" else 0) <= billed_seconds(job) <= run.seconds - 14
    stack.check_books()


@pytest.mark.slow
@pytest.mark.parametrize("auth, free_seconds", [("munge", 3), ("jwt", 10)])
def test_a_forged_claim_frees_no_time_that_the_site_has_seen(fresh, auth, free_seconds):
    stack = up_with_prolog(fresh, "node", auth)
    end_prolog(stack)
    job = stack.acme.submit(
        'claim=$(echo "$SPILLWAY_JOB_DIR" | sed s,/jobs/,/control/,)/run.0.0\n'
        'value=$(readlink "$claim") && ln -sfn "${value%@*}@4000000000" "$claim" && sleep 25'
    )
    job.reaches("completed")
    assert billed_seconds(job) >= 25 - free_seconds


def test_a_job_that_expires_in_the_controllers_prolog_is_free(fresh):
    stack = up_with_prolog(fresh, "controller")
    job = in_prolog(stack.acme.submit("true", "--expires=15s"), 1)
    job.never_ran("cancelled", "expired")
    stack.check_books()
