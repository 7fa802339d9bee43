"""What a site does with a retired key, a newer ledger and a second daemon."""

import base64
import copy
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import bills
from harness.feed import serve_once
from harness.market import Party
from harness.relay import Relay
from harness.stack import Daemon
from harness.system import run, stays, wait_for


@pytest.fixture
def relay(fresh):
    relay = Relay(fresh)
    fresh.config["ledger"]["url"] = relay.url
    return relay


def signed_request(job):
    with closing(sqlite3.connect(job.stack.ledger.data / "ledger.db")) as books:
        return books.execute("SELECT signed FROM requests WHERE job = ?", [job.id]).fetchone()[0]


def signed_anew(compact, key, **changes):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    payload = json.dumps(bills.payload_of(compact) | changes).encode()
    message, signature = key.with_suffix(".message"), key.with_suffix(".signature")
    message.write_text(compact.split(".")[0] + "." + encoded(payload))
    run("openssl", "pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", message, "-out", signature)
    return message.read_text() + "." + encoded(signature.read_bytes())


def request_entry(id, compact, **more):
    entry = {"kind": "request", "job": id, "request": "", "tenant": "acme"}
    return entry | {"signed_request": compact} | more


def refusals(stack, count):
    wait_for("the refusals", lambda: len(stack.daemon.audit("refused")) == count)
    return {entry["job"]: entry["detail"] for entry in stack.daemon.audit("refused")}


def test_a_site_takes_nothing_new_from_a_retired_key_and_members_carry_over(relay, fresh):
    pinned = shutil.copy(fresh.acme.public_key, fresh.dir / "pinned.pub")
    fresh.config["tenants"]["acme"]["key"] = pinned
    stack = fresh.up()
    ana = Party(stack, "ana")
    stack.acme("member", "add", "ana", ana.public_key, "--budget=5", "--expires=30d")
    own, members = stack.acme.submit("true"), ana.submit("true")
    templates = [signed_request(job) for job in (own, members)]
    for job in (own, members):
        job.completes()
    old_key = stack.dir / "old.key"
    shutil.copy(stack.acme.key, old_key)

    stack.daemon.stop()
    earlier = stack.acme.submit("true")
    assert "member ana" in stack.acme("key", "rotate", stack.acme.key)
    stack.daemon.start()
    earlier.completes()
    assert len(stack.daemon.audit("key_handed_over")) == 1
    stack.daemon.kill()
    stack.daemon.start()

    stolen = [
        request_entry("900", signed_anew(templates[0], old_key, request_id="stolen")),
        request_entry("901", signed_anew(templates[1], ana.key, request_id="old grant")),
    ]
    serve_once(relay, stolen)
    assert all("handed over" in why for why in refusals(stack, 2).values())
    for party in (stack.acme, ana):
        party.submit("true").completes()
    assert ana.json("files", "ls") == []
    stack.audit()


def test_what_a_newer_ledger_sends_is_set_aside_or_rejected_and_the_rest_flows_on(relay, stack):
    first = stack.acme.submit().running()
    template = signed_request(first)
    key = stack.acme.key
    serve_once(
        relay,
        [
            {"kind": "amendment", "job": first.id, "request": first.show()["request"]},
            request_entry("900", signed_anew(template, key, request_id="a", teleport=True)),
            request_entry("901", signed_anew(template, key, request_id="b"), precedents=["dozing"]),
            {"kind": "cancel", "job": first.id, "request": first.show()["request"], "new": 1},
        ],
    )
    first.reaches("cancelled")
    why = refusals(stack, 2)
    assert "teleport" in why["900"] and "upgrade" in why["900"] and "precedents" in why["901"]
    (aside,) = stack.daemon.status()["set_aside"]
    assert f"job '{first.id}'" in aside and aside in stack.daemon.site("status").stdout
    stack.acme.submit("true").completes()
    stack.daemon.healthy()
    stack.audit()


def other_daemon(stack):
    elsewhere = copy.copy(stack)
    elsewhere.dir = stack.dir / "elsewhere"
    elsewhere.dir.mkdir()
    elsewhere.config = copy.deepcopy(stack.config)
    elsewhere.config["site"]["state_dir"] = elsewhere.dir / "state"
    daemon = Daemon(elsewhere)
    stack.cleanup.callback(daemon.close)
    return daemon


@pytest.mark.slow
@pytest.mark.parametrize("journal", ["new", "copied"])
def test_a_second_daemon_is_refused_and_a_site_can_still_move(stack, journal):
    running = stack.acme.submit().running()
    second = other_daemon(stack)
    state = second.stack.config["site"]["state_dir"]
    if journal == "copied":
        stack.daemon.stop()
        run("cp", "-a", stack.state, state)
        stack.daemon.start()
        stack.daemon.healthy()
    second.start()
    second.complains("another daemon")
    stack.acme.work_in({"data": "x"})
    for _ in range(3):
        stack.acme.submit("test -e data", "--send=data").completes()
    stack.daemon.kill()
    stack.daemon.start()
    stack.daemon.healthy()
    stays("the second stays out", lambda: not second.status()["markets"][0]["connected"], 12)
    assert running.state == "running"
    if journal == "new":
        stays("the second gives up", lambda: not second.status()["markets"][0]["connected"], 50)
        stack.daemon.stop()
        stays("it does not step in", lambda: not second.status()["markets"][0]["connected"], 15)
        stack.daemon.start()
        stack.daemon.healthy()

    stack.daemon.stop()
    second.stop()
    second.start()
    second.healthy()
    running.completes()
    stack.acme.submit("sleep 1").completes()
    stack.audit()
