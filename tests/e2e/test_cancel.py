"""Cancels and expiries, wherever on its way they find a job."""

from harness.bills import micros
from harness.system import is_alive, stays, wait_for


def test_a_cancel_ends_a_running_a_pending_and_a_waiting_job(fresh):
    fresh.config["limits"]["max_jobs"] = 2
    stack = fresh.up()
    running = stack.acme.submit("sleep 1; echo working; linger", "-N2", "--exclusive").running()
    pending, waiting = stack.acme.submit(), stack.acme.submit()
    pending.reaches("pending")
    waiting.reaches("waiting")
    for job in (waiting, pending):
        job.cancel()
        job.never_ran("cancelled", "cancelled_by_tenant")

    wait_for("a second of work", running.logs)
    running.cancel()
    assert micros(running.reaches("cancelled")["cost"]) > 0
    assert stack.acme.attempt("wait", running.id).returncode != 0
    stack.audit()
    assert not is_alive(running.pid)


def test_a_job_cancelled_before_the_site_sees_it_never_reaches_slurm(stack):
    stack.daemon.stop()
    job = stack.acme.submit()
    job.cancel()
    stack.daemon.start()
    job.never_ran("cancelled", "cancelled_by_tenant")
    stack.acme.submit().completes()
    assert len(stack.lab.jobs()) == 1
    stack.audit()


def test_a_cancel_that_comes_after_the_end_changes_nothing(stack):
    job = stack.acme.submit().running()
    number = job.slurm_id
    stack.daemon.stop()
    job.release()
    wait_for("the job to end", lambda: stack.lab.job(number)["JobState"] == "COMPLETED")
    job.cancel()
    stack.daemon.start()
    done = job.completes()
    stack.acme.attempt("cancel", job.id)
    assert job.show() == done
    stack.audit()


def test_cancels_that_race_the_submit_and_the_start_leave_true_states(stack):
    jobs = []
    for _ in range(16):
        jobs.append(stack.acme.submit("sleep 1; touch finished"))
        for job in jobs[-1::-3]:
            stack.acme.attempt("cancel", job.id)
    stack.audit()
    for job in jobs:
        assert job.state == "cancelled" or (job.folder / "finished").exists()


def test_a_cancel_beats_a_submit_that_is_stuck_in_a_frozen_controller(fresh):
    stack = fresh.up("MessageTimeout=3")
    with stack.lab.frozen("slurmctld"):
        job = stack.acme.submit()
        wait_for("the submit", stack.lab.unread_submits)
        job.cancel()
        wait_for("the daemon to take its claim", (job.control / "run.0.0").is_symlink)
        stack.daemon.kill()  # So Slurm has all the time to start it.
    wait_for("the late submit to run", lambda: stack.lab.jobs() and not stack.lab.queue())
    stack.daemon.start()
    stack.check_starts()
    # Whatever the late wrapper took to give up is free.
    job.never_ran("cancelled", "cancelled_by_tenant")
    stack.check_books()


def test_cancels_outlast_a_dead_controller_and_a_restart_and_show_only_once_confirmed(stack):
    running = stack.acme.submit("linger", "-N2", "--exclusive").running()
    script = stack.acme.prepare().script
    ids = [running.id] + [stack.acme("submit", script).strip() for _ in range(60)]
    wait_for("all to be in Slurm", lambda: all(j["slurm_job_id"] for j in stack.jobs().values()))
    stack.lab.save_state()
    with stack.lab.without("slurmctld"):
        for id in ids:
            stack.acme("cancel", id)
        stack.daemon.complains("slurm")
        stack.daemon.kill()
        stack.daemon.start()
        stays("the running job is not shown as cancelled", lambda: running.state == "running")
    assert {job["state"] for job in stack.final_jobs().values()} == {"cancelled"}
    stack.check_books()
    wait_for("Slurm's queue to empty", lambda: not stack.lab.queue())
    assert not is_alive(running.pid)


def test_a_request_expires_unless_it_has_started(fresh):
    fresh.config["limits"]["max_jobs"] = 2
    stack = fresh.up()
    started = stack.acme.submit("linger", "-N2", "--exclusive", "--expires=15s").running()
    pending = stack.acme.submit("true", "--expires=15s")
    waiting = stack.acme.submit("true", "--expires=3s")
    for job in (waiting, pending):
        job.never_ran("cancelled", "expired")
    started.completes()
    stack.audit()


def test_a_request_that_expired_while_the_daemon_was_away_never_runs(stack):
    stack.daemon.stop()
    job = stack.acme.submit("true", "--expires=2s")
    stays("nothing runs", lambda: not job.starts, 3)
    stack.daemon.start()
    job.never_ran("cancelled", "expired")
    assert stack.lab.jobs() == []
    stack.audit()
