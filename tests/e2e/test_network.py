"""The way to the ledger: TLS, proxies, and calls that get lost."""

import json

import pytest

from harness.relay import Relay
from harness.system import stays, wait_for

REPORT = "POST /v1/site/reports"
FEED = "GET /v1/site/feed"


@pytest.fixture
def relay(fresh):
    """It carries the daemon's calls."""
    relay = Relay(fresh)
    fresh.config["ledger"]["url"] = relay.url
    return relay


def test_a_private_ca_is_trusted_only_when_named(secure):
    ca = secure.config["ledger"].pop("ca_file")
    secure.daemon.start()
    secure.daemon.complains("certificate")
    secure.daemon.stop()
    assert "certificate" in secure.acme.refusal("balance", env={"SPILLWAY_CA_FILE": ""})
    by_address = {"SPILLWAY_LEDGER": f"https://127.0.0.1:{secure.ledger.port}"}
    assert "certificate" in secure.acme.refusal("balance", env=by_address)

    secure.config["ledger"]["ca_file"] = ca
    secure.start_site().acme.submit().completes()
    secure.audit()


@pytest.mark.parametrize("no_proxy", ["", "localhost"])
def test_https_proxy_and_no_proxy_are_honoured(secure, no_proxy):
    of_daemon, of_client = Relay(secure), Relay(secure)
    secure.daemon.env |= {"https_proxy": of_daemon.url, "no_proxy": no_proxy}
    secure.client_env |= {"https_proxy": of_client.url, "no_proxy": no_proxy}
    secure.start_site().acme.submit().completes()
    expected = set() if no_proxy else {f"localhost:{secure.ledger.port}"}
    assert set(of_daemon.tunnels) == set(of_client.tunnels) == expected


def test_the_daemon_survives_cut_long_polls(relay, stack):
    for _ in range(3):
        polls = wait_for("a long poll", lambda: relay.count(FEED))
        relay.cut()
        wait_for("another long poll", lambda: relay.count(FEED) > polls)
    stack.acme.submit().completes()
    stack.daemon.healthy()
    stack.audit()


def test_wait_survives_cut_long_polls(stack):
    job, relay = stack.acme.submit("linger; exit 4").running(), Relay(stack)

    def lose_three_then_release(request):
        if f"/jobs/{job.id}" in request and "wait" in request and len(relay.mishaps) < 3:
            return "lose request"
        if len(relay.mishaps) == 3:
            job.release()

    relay.fate = lose_three_then_release
    assert stack.acme.attempt("wait", job.id, env={"SPILLWAY_LEDGER": relay.url}).returncode == 4


def test_a_submit_whose_reply_is_lost_makes_one_job(stack):
    job, relay = stack.acme.prepare("sleep 1"), Relay(stack)
    relay.fate = lambda line: "lose reply" if "POST" in line and not relay.mishaps else None
    printed = stack.acme("submit", job.script, env={"SPILLWAY_LEDGER": relay.url})
    assert relay.mishaps and list(stack.jobs()) == [printed.strip()]
    stack.audit()


@pytest.mark.parametrize("fate", ["lose reply", "lose request"])
def test_reports_and_feed_pages_that_get_lost_settle_each_job_once(fresh, relay, fate):
    fresh.config["metering"]["interval"] = "1s"
    stack = fresh.up()

    def lose_every_third(request):
        kind = next((start for start in (REPORT, FEED) if request.startswith(start)), None)
        return fate if kind and relay.count(kind) % 3 == 0 else None

    relay.fate = lose_every_third
    for job in [stack.acme.submit("sleep 3") for _ in range(6)]:
        job.completes()
    assert any(request.startswith(REPORT) for request in relay.mishaps)
    stack.audit()


def test_a_slow_ledger_holds_up_no_job(relay, stack):
    relay.fate = lambda request: "stall reply" if request.startswith(REPORT) else None
    first = stack.acme.submit("sleep 1")
    wait_for("a stalled report", lambda: relay.mishaps)
    second = stack.acme.submit("sleep 1")
    wait_for("both to run", lambda: first.starts and second.starts and not stack.lab.queue())
    assert stack.daemon.status()["markets"][0]["unsent"] > 0
    relay.unstalled.set()
    stack.audit()


def test_a_report_refused_as_out_of_sequence_is_sent_again(relay, stack):
    problem = {"status": 409, "reason": "out_of_sequence", "cause": "not next", "fix": ""}
    body = json.dumps(problem)
    reply = (
        "HTTP/1.1 409 Conflict\r\nContent-Type: application/problem+json\r\n"
        f"Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    job = stack.acme.submit().running()
    relay.fate = lambda line: reply if line.startswith(REPORT) and not relay.mishaps else None
    job.completes()
    assert len(relay.mishaps) == 1
    stack.acme.submit().completes()
    stack.audit()


def test_a_vanished_site_returns_its_escrow_and_stops_the_job_when_it_is_back(fresh, relay):
    fresh.ledger.options = ["--site-timeout", "5s"]
    stack = fresh.up()
    running = stack.acme.submit().running()
    relay.fate = lambda request: "lose request"
    relay.cut()
    posted = stack.acme.submit()
    jobs = stack.final_jobs()
    assert (jobs[running.id]["state"], jobs[running.id]["reason_code"]) == ("lost", "site_timeout")
    assert stack.acme.balance() == (1000_000_000, 0)

    relay.fate = lambda request: None
    wait_for("the closed job to be stopped", lambda: not stack.lab.queue())
    (record,) = wait_for("its usage", running.records)
    wait_for("an empty outbox", lambda: stack.daemon.status()["markets"][0]["unsent"] == 0)
    stays("nothing more starts", lambda: not posted.starts, 2)
    assert running.state == "lost" and stack.acme.balance() == (1000_000_000, 0)
    books = stack.admin.json("ledger", "balances")["trial_balance"]
    assert books["balanced"] and books["unpaid"] == record["amount"]
