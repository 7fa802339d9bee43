"""An outage of any part of Slurm, or a refusal that will pass, delays jobs and fails none."""

import signal
import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from harness.bills import micros
from harness.stack import USERS
from harness.system import stays, wait_for

PURGE_SOON = "MinJobAge=2"


def purged(stack, job):
    wait_for("the job to be purged", lambda: job.starts and not stack.lab.jobs(), 200)


@pytest.mark.slow
def test_submits_that_time_out_and_land_later_run_once(fresh):
    stack = fresh.up("MessageTimeout=2")
    before = stack.acme.submit().running()
    with stack.lab.frozen("slurmctld"):
        jobs = [stack.acme.submit("sleep 1") for _ in range(3)]
        jobs.append(stack.acme.submit("sleep 1", "--array=0-3"))
        wait_for("a submit", stack.lab.unread_submits)
        stack.daemon.complains("slurm")
        stays("the running job runs", lambda: before.state == "running", 10)
    for job in (before, *jobs):
        job.completes()
    stack.daemon.healthy()
    stack.audit()


@pytest.mark.slow
@pytest.mark.parametrize("daemon", ["slurmctld", "munged"])
def test_a_long_outage_settles_nothing_and_is_logged_once(stack, daemon):
    running = stack.acme.submit().running()
    logged = len(stack.daemon.log)
    with stack.lab.without(daemon, signal.SIGTERM):
        delayed = stack.acme.submit("true")
        stack.daemon.complains("slurm", "munge")
        stays("the job runs, unsettled", lambda: running.state == "running", 20)
        assert not delayed.starts and running.records() == []
        lines = stack.daemon.log[logged:].splitlines()
        alarms = [line for line in lines if line.split()[1] in ("warning", "error")]
        # One for the watch, and at most one for the submit and the offer.
        assert 1 <= len(alarms) <= 3, alarms
    delayed.completes()
    running.completes()
    stack.daemon.healthy()
    stack.audit()


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["frozen", "without"])
def test_a_script_that_ends_while_the_controller_is_silent_pays_for_its_own_time(fresh, outage):
    del fresh.config["metering"]["lost_after"]  # A node tries to report an end only every 15 s.
    stack = fresh.up()
    job = stack.acme.submit().running()
    stack.lab.save_state()
    stack.daemon.healthy()
    time.sleep(3)  # The daemon finds it alive under this controller.
    with getattr(stack.lab, outage)("slurmctld"):
        stack.daemon.complains("slurm")
        job.release()
        wait_for("its note", lambda: (job.control / "exit.0.0").is_symlink())
        ended = (job.control / "exit.0.0").lstat().st_mtime
        time.sleep(12)
    job.completes()
    (run,) = job.runs()
    assert run.end >= ended + 11
    assert abs(sum(record["seconds"] for record in job.records()) - (ended - run.start)) <= 2
    stack.check_books()


def test_a_daemon_starts_while_slurm_is_down(fresh):
    stack = fresh.start_slurm().start_market()
    with stack.lab.without("slurmctld", signal.SIGTERM):
        stack.daemon.start()
        stack.daemon.complains("slurm")
    wait_for("the offer", lambda: stack.acme.json("offers"))
    stack.acme.submit().completes()


def test_an_expired_token_fails_no_job_and_its_replacement_needs_no_restart(fresh):
    stack = fresh.start_slurm()
    stack.use_token(stack.lab.token(3600))
    running = stack.start_market().start_site().acme.submit().running()
    stack.use_token(stack.lab.token(3))
    stack.daemon.complains("jwt", "token")
    delayed = stack.acme.submit("true")
    stays("both jobs live", lambda: running.state == "running" and not delayed.starts)

    token = stack.lab.token(3600)
    stack.use_token(token)
    delayed.completes()
    running.completes()
    stack.daemon.healthy()
    assert token not in stack.daemon.log
    stack.audit()


def test_a_drained_partition_delays_only_its_own_jobs(stack):
    stack.lab.update("PartitionName=batch", "State=DRAIN")
    delayed = stack.acme.submit()
    delayed.waits_for("slurm_deferred", "partition")
    stack.acme.submit("true", "-p", "gpu").completes()
    assert delayed.state == "waiting"
    stack.lab.update("PartitionName=batch", "State=UP")
    delayed.completes()
    stack.audit()


@pytest.mark.slow
def test_a_full_queue_delays_jobs(fresh):
    stack = fresh.up("MaxJobCount=3", "MaxArraySize=2", PURGE_SOON)
    jobs = [stack.acme.submit() for _ in range(5)]
    wait_for("a refused submit", lambda: stack.lab.calls().get("REQUEST_SUBMIT_BATCH_JOB", 0) > 3)
    for job in jobs:
        job.release()
    for job in jobs:
        job.completes(240)
    stack.check_books()
    stack.check_starts()


def test_a_submit_quota_delays_jobs(fresh):
    stack = fresh.start_slurm("AccountingStorageEnforce=limits", accounting=True)
    stack.lab.add_account("market", USERS.values(), "MaxSubmitJobs=3")
    stack.start_market().start_site()
    jobs = [stack.acme.submit() for _ in range(9)]
    wait_for("a refused submit", lambda: stack.lab.calls().get("REQUEST_SUBMIT_BATCH_JOB", 0) > 3)
    stack.zenith.submit().completes()
    assert len(stack.lab.queue()) == 3
    for job in jobs:
        job.release()
    for job in jobs:
        job.completes()
    stack.audit()


def test_a_controller_that_is_busy_at_first_gets_one_job(fresh):
    busy_twice = "tries = (tries or 0) + 1; if tries <= 2 then return 11 end"  # EAGAIN
    stack = fresh.up(job_submit=busy_twice)
    job = stack.acme.submit()
    job.completes()
    assert len(stack.lab.jobs()) == 1 and stack.lab.calls()["REQUEST_SUBMIT_BATCH_JOB"] == 3
    stack.audit()


@pytest.mark.parametrize("outage", ["without", "frozen"])
def test_jobs_are_settled_while_slurmdbd_is_away(fresh, outage):
    stack = fresh.up(accounting=True)
    with getattr(stack.lab, outage)("slurmdbd"):
        assert micros(stack.acme.submit().completes()["cost"]) > 0
        stack.daemon.complains("accounting")
    stack.daemon.healthy()
    stack.audit()


@pytest.mark.slow
@pytest.mark.parametrize("late", [False, True])
def test_a_job_purged_while_the_daemon_was_away_is_settled_from_accounting(fresh, late):
    fresh.config["metering"] |= {"lost_after": "1s", "accounting_wait": "20s"}
    stack = fresh.up(PURGE_SOON, accounting=True)
    job = stack.acme.submit("linger; sleep 2; exit 6", "-p", "gpu", "--gres=gpu:a100:1").running()
    stack.daemon.kill()
    if late:
        stack.lab.kill("slurmdbd", signal.SIGTERM)
    job.release()
    purged(stack, job)
    stack.daemon.start()
    if late:
        stays("nothing is settled on a guess", lambda: job.state == "running", 8)
        stack.lab.start("slurmdbd")
    assert job.reaches("failed")["exit_code"] == 6
    stack.audit()


def slow_down_accounting(stack, seconds):
    """The daemon alone reaches slurmdbd through a proxy, which takes this long to connect."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Delay(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(seconds)
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as slurmdbd:
                threading.Thread(target=pump, args=(self.request, slurmdbd), daemon=True).start()
                pump(slurmdbd, self.request)

    port, proxy = stack.lab.port + 1, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Delay)
    proxy.daemon_threads = True
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    for end in (proxy.server_close, proxy.shutdown):
        stack.cleanup.callback(end)
    conf = stack.config["slurm"]["conf"] = stack.lab.conf.with_name("slow.conf")
    own_port = f"StoragePort={proxy.server_address[1]}"
    conf.write_text(stack.lab.conf.read_text().replace(f"StoragePort={port}", own_port))


@pytest.mark.slow
def test_a_slow_slurmdbd_settles_purged_jobs_with_gpus_that_it_does_not_track(fresh):
    stack = fresh.up(PURGE_SOON, "AccountingStorageTRES=cpu", accounting=True)
    stack.lab.update("NodeName=g[1-2]", "State=DRAIN", "Reason=test")
    jobs = [stack.acme.submit("sleep 2", "-pgpu", ask) for ask in ("--gpus=1", "--exclusive")]
    for job in jobs:
        job.reaches("pending")
    stack.daemon.stop()
    stack.lab.update("NodeName=g1", "State=RESUME")
    purged(stack, jobs[1])
    slow_down_accounting(stack, 4)
    stack.daemon.start()
    for job, gpus in zip(jobs, (1, 2)):
        job.completes()
        (record,) = job.records()
        assert record["seconds"] >= 2 and record["gpu_seconds"] == {
            "a100": gpus * record["seconds"]
        }
    stack.check_books()


@pytest.mark.slow
def test_without_accounting_a_purged_job_ends_with_what_is_known(fresh):
    stack = fresh.up(PURGE_SOON)
    noted, killed = stack.acme.submit("linger; exit 6").running(), stack.acme.submit().running()
    stack.daemon.kill()
    noted.release()
    killed.vanish()
    purged(stack, noted)
    stack.daemon.start()
    assert noted.reaches("failed")["exit_code"] == 6
    killed.ends("lost", "lost_by_slurm")
    stack.check_books()
    stack.check_starts()
