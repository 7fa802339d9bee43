"""Who gets into a job, and what a ledger can do to a stream."""

import json

from harness.market import Party
from harness.relay import Liar, Relay
from harness.streams import Running, interactive, shell_in
from harness.system import wait_for

TOUCH = ("--", "sh", "-c", "echo in >>intruded")


def member_of(stack, name):
    member = Party(stack, name)
    stack.acme("member", "add", name, member.public_key, "--budget=5", "--expires=1h")
    member.name = stack.acme.name  # Its jobs' folders are the tenant's.
    return member


def test_a_site_lets_nobody_in_unless_it_is_interactive(site):
    stack = site.up()
    job = stack.acme.submit().running()
    assert "Interactive: no" in stack.acme("offers")
    for words in (("exec", job.id, *TOUCH), ("forward", job.id, "0:80"), ("top", job.id)):
        assert "does not let tenants into" in stack.acme.refusal(*words)
    interactive(stack).daemon.reload()
    shell = shell_in(job)
    stack.config["site"]["interactive"] = False
    stack.daemon.reload()
    shell.ends(255)
    assert not (job.folder / "intruded").exists() and job.state == "running"


def test_only_the_tenant_and_the_member_who_posted_it_get_in(site):
    liar = Liar(site)
    stack = interactive(site).up()
    ana, ben = member_of(stack, "ana"), member_of(stack, "ben")
    job = ana.submit().running()
    shown = json.dumps(job.show()).encode()
    liar.lie = lambda path, _: shown if path == f"/v1/jobs/{job.id}" else None
    for stranger, why in ((ben, "no job of member ben"), (stack.zenith, "not running")):
        for words in (("exec", job.id, *TOUCH), ("top", job.id), ("signal", job.id, "TERM")):
            assert "no job" in stranger.refusal(*words)
            assert why in stranger.refusal(*words, env={"SPILLWAY_LEDGER": liar.url})

    anas, tenants = shell_in(job), shell_in(job, stack.acme)
    stack.acme("member", "revoke", "ana")
    assert "revoked" in anas.ends(255)
    assert ana.refusal("exec", job.id, *TOUCH)
    tenants.type("echo $((7 * 7))\n").says("49")
    stack.acme("key", "rotate", stack.acme.key)
    tenants.ends(255)
    assert not (job.folder / "intruded").exists()
    assert [each["by"] for each in stack.daemon.audit("stream_opened")] == [
        "member ana",
        "the tenant",
    ]


def test_a_ledger_can_neither_read_nor_alter_nor_repeat_a_stream(site):
    to_site, to_tenant = Relay(site), Relay(site)
    site.config["ledger"]["url"] = to_site.url
    stack = interactive(site).up()
    stack.client_env["SPILLWAY_LEDGER"] = to_tenant.url
    job = stack.acme.submit().running()
    to_site.sent, to_tenant.sent, passed = bytearray(), bytearray(), []
    to_site.forge = to_tenant.forge = lambda data: passed.append(data) or data
    assert stack.acme("exec", job.id, "--", "echo", "hunter2") == "hunter2\n"
    assert passed and b"hunter2" not in b"".join([to_site.sent, to_tenant.sent, *passed])

    def flipped(data):
        return data[:-1] + bytes([data[-1] ^ 1])

    def honest(data):
        return data

    for forgery in (flipped, lambda data: data * 2):
        to_site.forge = to_tenant.forge = honest
        shell = shell_in(job)
        to_tenant.forge = forgery
        assert "changed, repeated or cut" in shell.type("echo more\n").ends(255)
        to_tenant.forge = honest
        shell = shell_in(job)
        to_site.forge = forgery
        shell.type("echo once >>typed\n").ends(255)
    typed = job.folder / "typed"
    assert not typed.exists() or typed.read_text() == "once\n"

    recorded = []
    to_site.forge = lambda data: recorded.append(data) or data
    stack.acme("exec", job.id, "--", "sh", "-c", "echo once >>ran")
    wait_for("its end", lambda: len(stack.daemon.audit("stream_closed")) == 6)
    to_site.forge = lambda _: b"".join(recorded)
    Running(stack.acme, "exec", job.id, *TOUCH).ends(255)
    assert (job.folder / "ran").read_text() == "once\n" and not (job.folder / "intruded").exists()
    job.completes()


def test_a_ledger_that_swaps_the_sites_key_gets_no_stream(site):
    liar = Liar(site)
    site.client_env["HOME"] = str(site.dir / "home")
    stack = interactive(site).up()
    job = stack.acme.submit().running()
    shell_in(job)
    stack.acme(
        "member", "add", "mallory", Party(stack, "mallory").public_key, "--budget=1", "--expires=1h"
    )
    false_key = stack.acme.json("member", "list")[0]["key"]

    def lie(path, reply):
        if path == "/v1/offers":
            offers = json.loads(reply)
            offers["items"][0]["key"] = false_key
            return json.dumps(offers).encode()

    liar.lie = lie
    said = stack.acme.refusal("exec", job.id, *TOUCH, env={"SPILLWAY_LEDGER": liar.url})
    assert "has changed" in said and len(stack.daemon.audit("stream_opened")) == 1
