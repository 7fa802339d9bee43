"""Restored backups, full disks, a hung workspace and a clock that steps."""

import shutil
import signal
import subprocess

import pytest

from harness.bills import unix_time
from harness.clock import Clock
from harness.system import run, stays, wait_for


def work_around_a_backup(stack, back_up):
    """Of these jobs the backup shows one finished, one running and one waiting, and lacks two."""
    stack.acme.submit().completes()
    running = stack.acme.submit().running()
    pending = stack.acme.submit("sleep 1", "-N2", "--exclusive")
    pending.reaches("pending")
    back_up()
    for job in (running, pending, stack.zenith.submit()):
        job.completes()
    return stack.acme.submit().running()


def test_a_restored_journal_runs_and_signs_nothing_twice(stack):
    backup = stack.marks / "journal.backup"
    unknown = work_around_a_backup(stack, lambda: stack.daemon.site("backup", backup))
    signed = stack.site.usage()
    assert stack.daemon.site("restore", backup, check=False).returncode > 0
    stack.daemon.kill()
    stack.daemon.site("restore", backup)
    stack.daemon.start()
    unknown.completes()
    stack.acme.submit().completes()
    assert stack.site.usage()[: len(signed)] == signed
    stack.daemon.healthy()
    stack.audit()


@pytest.mark.parametrize("journal", ["copied back", "deleted"])
def test_a_journal_that_went_back_unannounced_is_noticed(stack, journal):
    copy = stack.dir / "state.copy"

    def back_up():
        stack.daemon.stop()
        run("cp", "-a", stack.state, copy)
        stack.daemon.start()

    unknown = work_around_a_backup(stack, back_up)
    stack.daemon.kill()
    shutil.rmtree(stack.state)
    if journal == "copied back":
        copy.rename(stack.state)
    stack.daemon.start()
    unknown.completes()
    stack.acme.submit().completes()
    stack.audit()


def test_a_lost_journal_takes_back_a_job_that_runs_at_prices_no_longer_offered(stack):
    stack.acme.submit().completes()
    job = stack.acme.submit("sleep 1; linger", "--expires=10s").running()
    stack.daemon.kill()
    shutil.rmtree(stack.state)
    signed_prices = dict(stack.config["partitions"]["batch"])
    stack.config["partitions"]["batch"]["cpu_hour"] = "9"
    stays("the job runs past its expiry", lambda: job.state == "running", 10)
    stack.daemon.start()
    stack.daemon.healthy()
    stack.acme.submit("true", "-pgpu").completes()
    job.completes()
    stack.config["partitions"]["batch"] = signed_prices
    stack.audit()


@pytest.mark.parametrize("books", ["replaced", "lost", "copied back"])
def test_a_restored_ledger_gets_every_job_back_and_reuses_no_id(stack, books):
    backup = stack.dir / "ledger.backup"
    forgotten = work_around_a_backup(stack, lambda: run(*stack.ledger.command("--backup", backup)))
    follower = stack.acme.submit("sleep 1", f"--dependency=afterok:{forgotten.id}")
    follower.waits_for("dependency")
    signed, before = stack.site.usage(), stack.jobs()
    stack.daemon.signal(signal.SIGSTOP)
    stack.ledger.kill()
    if books != "replaced":
        shutil.rmtree(stack.ledger.data)
    if books == "copied back":
        stack.ledger.data.mkdir()
        shutil.copy(backup, stack.ledger.data / "ledger.db")
    else:
        run(*stack.ledger.command("--restore", backup))
    stack.ledger.start()
    # Only --restore can tell the ledger that ids are taken before the site does.
    early = [stack.acme.submit("sleep 1")] if books != "copied back" else []
    stack.daemon.signal(signal.SIGCONT)

    def told(jobs):
        return {id: [jobs.get(id, {}).get(key) for key in ("request", "state")] for id in before}

    wait_for("the lost jobs", lambda: told(stack.jobs()) == told(before))
    assert stack.site.usage()[: len(signed)] == signed
    for job in (forgotten, follower, *early, stack.acme.submit("sleep 1")):
        job.completes()
    assert len(stack.jobs()) == len(before) + len(early) + 1
    assert stack.admin.json("ledger", "balances")["trial_balance"]["unpaid"] == "0.000000"
    stack.daemon.healthy()
    stack.audit()


def test_a_full_disk_under_the_journal_delays_jobs(fresh):
    disk = fresh.dir / "disk"
    fresh.mount_small_disk(disk)
    fresh.config["site"]["state_dir"] = disk / "state"
    stack = fresh.up()
    running = stack.acme.submit().running()
    with stack.full(disk):
        # The journal may still have room that it was given before.
        jobs = [stack.acme.submit("# " + "x" * 1_000_000) for _ in range(3)]
        running.release()
        stack.daemon.complains("journal", "disk")
        stays("the daemon lives", lambda: stack.daemon.running)
    for job in (running, *jobs):
        job.completes()
    stack.daemon.healthy()
    stack.audit()


def test_a_full_disk_under_the_ledger_refuses_new_jobs_and_loses_no_report(fresh):
    disk = fresh.dir / "disk"
    fresh.mount_small_disk(disk)
    fresh.ledger.data = disk / "ledger"
    stack = fresh.up()
    running, refused = stack.acme.submit().running(), stack.acme.prepare()
    with stack.full(disk):
        running.release()
        assert "database" in stack.acme.refusal("submit", refused.script)
        assert "disk is full" in stack.ledger.log
        stack.daemon.complains("ledger")
        assert running.state == "running"
    running.completes()
    assert list(stack.jobs()) == [running.id]
    refused.submit().completes()
    stack.audit()


def test_a_full_workspace_delays_new_jobs_and_settles_old_ones(fresh):
    fresh.mount_small_disk(fresh.workspace)
    stack = fresh.up()
    running = stack.acme.submit().running()
    with stack.full(stack.workspace):
        delayed = stack.acme.submit()
        stack.daemon.complains("no space")
        running.completes()
        assert not delayed.starts
    delayed.completes()
    stack.daemon.healthy()
    stack.audit()


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", ["goes on", "gives up", "is cancelled"])
def test_a_run_does_not_pay_for_waiting_on_a_stalled_workspace(fresh, wrapper):
    share = fresh.dir / "share"
    for folder in (share, fresh.workspace):
        folder.mkdir(exist_ok=True)
    options = "attr_timeout=0,entry_timeout=0"
    server = subprocess.Popen(["bindfs", "-f", "-o", options, share, fresh.workspace])
    try:
        wait_for("the mount", fresh.workspace.is_mount)
        stack = fresh.up()
        stack.lab.update("PartitionName=batch", "State=DOWN")
        # A short script can end by itself before Slurm's cancel reaches a run that is starting.
        job = stack.acme.submit("sleep 50" if wrapper == "is cancelled" else "sleep 2")
        job.reaches("pending")
        (control,) = share.glob("acme/control/*")
        server.send_signal(signal.SIGSTOP)
        stack.lab.update("PartitionName=batch", "State=UP")
        wait_for("the wait", lambda: any(run.seconds >= 15 for run in job.runs()))
        if wrapper == "gives up":
            (control / "owner").unlink()
        if wrapper == "is cancelled":
            stack.acme("cancel", job.id)
            wait_for("the cancel", lambda: stack.lab.job(job.slurm_id)["JobState"] != "RUNNING")
        server.send_signal(signal.SIGCONT)
        job.reaches("cancelled") if wrapper == "is cancelled" else job.completes()
        least = 0 if wrapper == "is cancelled" else 2
        assert least <= sum(record["seconds"] for record in job.records()) <= least + 6
        stack.check_books()
    finally:
        server.send_signal(signal.SIGCONT)
        run("umount", "--lazy", fresh.workspace, check=False)
        server.terminate()
        server.wait()


@pytest.mark.slow
def test_a_hung_workspace_stops_neither_metering_nor_other_tenants(fresh):
    fresh.config["metering"]["interval"] = "2s"
    stack = fresh.up()
    running = stack.acme.submit().running()

    def while_hung(condition):
        def check():
            for child in stack.daemon.file_children("acme"):
                child.signal(signal.SIGSTOP)
            return condition()

        wait_for("progress despite the hang", check)

    while_hung(lambda: stack.daemon.file_children("acme"))
    delayed, other = stack.acme.submit(), stack.zenith.submit("sleep 1")
    records = len(running.records())
    while_hung(lambda: len(running.records()) >= records + 2 and other.state == "completed")
    assert not delayed.starts
    running.release()
    while_hung(lambda: running.state == "completed")
    delayed.completes()
    stack.audit()


@pytest.mark.parametrize("program", ["daemon", "ledger"])
def test_a_clock_that_steps_changes_no_charge(fresh, program):
    clock = Clock(fresh)
    getattr(fresh, program).env |= clock.env
    fresh.config["metering"]["interval"] = "1s"
    stack = fresh.up()
    job = stack.acme.submit().running()
    for hours in (3, -3, 0):
        clock.offset_by(3600 * hours)
        stack.acme.submit("sleep 1").completes()
        records = len(job.records())
        wait_for("metering to go on", lambda: len(job.records()) > records)
    job.completes()
    stack.audit()

    stamps = {
        "daemon": [line.split()[0] for line in stack.daemon.log.splitlines()],
        "ledger": [job["posted_at"] for job in stack.jobs().values()],
    }
    times = [unix_time(stamp) for stamp in stamps[program]]
    assert max(times) - min(times) > 2 * 3600, "the clock did not step"
