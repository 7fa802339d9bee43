"""The site bears its own outage: a cancel stops the charge, and frees the escrow, without it."""

import signal
import time
from contextlib import contextmanager

import pytest

from harness import bills
from harness.feed import serve_once
from harness.relay import Relay
from harness.system import stays, wait_for

LATE = 36  # Seconds between a cancel and the end of the outage.


@contextmanager
def daemon_down(stack, relay):
    stack.daemon.kill()
    yield
    stack.daemon.start()


@contextmanager
def daemon_frozen(stack, relay):
    stack.daemon.signal(signal.SIGSTOP)
    yield
    stack.daemon.signal(signal.SIGCONT)


@contextmanager
def token_expired(stack, relay):
    stack.use_token(stack.lab.token(1))
    stack.daemon.complains("jwt", "token")
    yield
    stack.use_token(stack.lab.token(3600))


@contextmanager
def network_down(stack, relay):
    relay.fate = lambda request: "lose request"
    relay.cut()
    yield
    relay.fate = lambda request: None


def relayed(fresh):
    relay = Relay(fresh)
    fresh.config["ledger"]["url"] = relay.url
    fresh.config["partitions"]["batch"] = {"cpu_hour": "3.6"}
    return relay


def paid_until(job):
    """The time of day up to which the job's cost pays for its one run."""
    (run,) = job.runs()
    return run.start + bills.micros(job.show()["cost"]) / (1000 * run.cpus)


@pytest.mark.slow
@pytest.mark.parametrize("outage", [daemon_down, daemon_frozen, token_expired, network_down])
def test_the_charge_stops_within_half_a_minute_of_the_cancel(fresh, outage):
    relay = relayed(fresh)
    fresh.config["metering"]["interval"] = "5s"
    stack = fresh.start_slurm()
    stack.use_token(stack.lab.token(3600))
    stack.start_market().start_site()
    stopped, finishing, other = (stack.acme.submit().running() for _ in range(3))
    with outage(stack, relay):
        before = time.time()
        stopped.cancel()
        finishing.cancel()
        after = time.time()
        stays("they run on", lambda: stopped.state == "running", LATE)
        finishing.release()
        wait_for("it to end", lambda: finishing.runs()[0].state == "COMPLETED")

    stopped.reaches("cancelled")
    finishing.reaches("completed")
    for job in (stopped, finishing):
        assert before <= paid_until(job) <= after + 30 < job.runs()[0].end
        assert "late" in job.records()[-1]["credit"]["reason"]
    other.completes()
    assert paid_until(other) == other.runs()[0].end
    stack.check_books()


@pytest.mark.slow
def test_a_ledger_cannot_date_a_cancel_before_the_sites_last_read(fresh):
    relay = relayed(fresh)
    stack = fresh.up()
    job = stack.acme.submit().running()
    stays("it runs", lambda: job.state == "running", LATE)
    shown = job.show()
    entry = {"kind": "cancel", "job": job.id, "request": shown["request"]}
    entry["cancelled_at"] = shown["posted_at"]
    serve_once(relay, [entry])
    job.reaches("cancelled")
    assert paid_until(job) == job.runs()[0].end
    stack.audit()


def test_a_site_whose_slurm_is_dead_says_so_and_holds_no_escrow_for_ever(fresh):
    fresh.ledger.options = ["--site-timeout", "8s"]
    stack = fresh.up()
    job = stack.acme.submit().running()

    def trouble():
        (offer,) = stack.acme.json("offers")
        return not offer["online"] and "Slurm" in offer.get("trouble", "")

    with stack.lab.without("slurmctld", signal.SIGTERM):
        wait_for("the offer to show it", trouble)
        assert "hilltop is not working" in stack.acme("offers")
        notices = stack.acme.attempt("submit", "--dry-run", job.script, check=True).stderr
        assert "not working" in notices
        job.cancel()
        job.ends("lost", "site_timeout")
        assert stack.acme.balance()[1] == 0
    wait_for("the site to work again", lambda: stack.acme.json("offers")[0]["online"])
    stack.check_starts()

    stack.daemon.stop()
    with stack.lab.without("slurmctld", signal.SIGTERM):
        stack.daemon.start()
        wait_for("a new daemon's offer to show it", trouble)
