"""Signed usage, as an accountant with only the site's public key checks it."""

import csv
import hashlib
import io
import json
import re

import pytest

from harness.bills import from_base64url, micros, payload_of
from harness.system import CHECKOUT, run, wait_for


@pytest.fixture
def settled(stack):
    """Two tenants have taken turns to run two jobs each."""
    for tenant in (stack.acme, stack.zenith) * 2:
        tenant.submit("sleep 1", "-p", "gpu", "--gres=gpu:t4:1", "--project=atlas").completes()
    stack.audit()
    return stack


def verify(stack, lines, key=None):
    file = stack.dir / "checked.jws"
    file.write_text("".join(line + "\n" for line in lines))
    offline = {"SPILLWAY_LEDGER": "", "SPILLWAY_KEY": ""}
    key = key or stack.site.public_key
    return stack.acme.attempt("usage", "verify", file, "--key", key, env=offline)


def openssl_accepts(stack, compact, key):
    signed, _, signature = compact.rpartition(".")
    (stack.dir / "signed").write_text(signed)
    (stack.dir / "signature").write_bytes(from_base64url(signature))
    files = ("-in", stack.dir / "signed", "-sigfile", stack.dir / "signature")
    command = ("openssl", "pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", key, *files)
    return run(*command, check=False).returncode == 0


def test_openssl_and_jose_verify_the_records_and_the_chain_is_as_documented(settled):
    lines = settled.site.usage()
    assert len(lines) == 4
    previous = ""
    for seq, line in enumerate(lines, 1):
        assert openssl_accepts(settled, line, settled.site.public_key)
        assert not openssl_accepts(settled, line, settled.acme.public_key)
        assert (payload_of(line)["seq"], payload_of(line)["prev"]) == (seq, previous)
        previous = hashlib.sha256(line.encode()).hexdigest()

    jose = ("node", CHECKOUT / "tests/node/verify-usage.mjs", settled.dir / "usage.jws")
    assert run(*jose, settled.site.public_key).stdout == "4\n"
    assert run(*jose, settled.acme.public_key, check=False).returncode != 0


def test_verify_names_the_first_changed_missing_or_repeated_record(settled):
    one, two, three, four = lines = settled.site.usage()
    settled.ledger.stop()
    assert verify(settled, lines).returncode == 0
    header, _, signature = three.split(".")
    changed = ".".join((header, two.split(".")[1], signature))
    for damaged in ([one, two, changed, four], [one, two, four], [one, two, two, three, four]):
        done = verify(settled, damaged)
        assert done.returncode == 1 and ", line 3" in done.stderr, done.stderr
    assert verify(settled, lines, settled.acme.public_key).returncode == 1


def test_a_tenant_exports_and_verifies_its_own_records_alone(settled):
    lines = settled.acme.usage()
    assert lines == settled.site.usage()[::2]
    assert verify(settled, lines).returncode == 0
    assert verify(settled, lines[1:]).returncode == 1

    rows = list(csv.DictReader(io.StringIO(settled.acme("usage", "export", "--format", "csv"))))
    assert [(row["job"], row["project"], micros(row["amount"])) for row in rows] == [
        (record["job"], "atlas", micros(record["amount"])) for record in map(payload_of, lines)
    ]


def test_a_signed_head_proves_an_open_month_whole(settled):
    head, file = settled.dir / "head.jws", settled.dir / "export.jws"
    month = payload_of(settled.site.usage()[0])["period"]

    def verdict(lines, *proof):
        file.write_text("".join(line + "\n" for line in lines))
        command = ("usage", "verify", file, "--key", settled.site.public_key, *proof)
        found = json.loads(settled.acme.attempt(*command, "--json").stdout)
        words = settled.acme.attempt(*command).stdout
        assert bool(re.search("Complete +yes", words)) == found["complete"]
        return found["valid"], found["complete"]

    from_journal = ("--config", settled.daemon.file, "--tenant=zenith")
    for party, source in ((settled.site, ()), (settled.site, from_journal), (settled.acme, ())):
        lines = party("usage", "export", "--head", head, *source).splitlines()
        assert lines == party("usage", "export", *source).splitlines()
        assert verdict(lines[:-1]) == (True, False)
        for proof in (("--head", head), ("--head", head, "--period", month)):
            assert verdict(lines, *proof) == (True, True)
            assert verdict(lines[:-1], *proof) == verdict([], *proof) == (False, False)

    assert openssl_accepts(settled, head.read_text().strip(), settled.site.public_key)
    settled.acme.submit("sleep 1").completes()
    assert verdict(settled.acme.usage(), "--head", head) == (True, False)


def test_a_credit_after_a_payout_cannot_be_withdrawn_until_the_site_has_earned_it(stack):
    job = stack.acme.submit("sleep 1", "-p", "gpu", "--gres=gpu:t4:1")
    cost = job.completes()["cost"]
    stack.admin("ledger", "payout", "hilltop", cost, "--reference=payout")
    stack.daemon.site("credit", job.id, "--reason=slow")
    wait_for("the credit", lambda: stack.acme.json("balance").get("owed") == cost)
    assert stack.site.json("balance")["owed"] == stack.acme.json("account")[-1]["credits"] == cost
    assert "owe" in stack.acme("balance") and "owes" in stack.site("balance")
    refund = ("ledger", "refund", "acme", "1000", "--reference=refund")
    assert "only" in stack.admin.refusal(*refund)

    stack.zenith.submit("sleep 3", "-p", "gpu", "--gres=gpu:a100:2").completes()
    stack.admin(*refund)
    assert "owed" not in stack.site.json("balance")
    assert stack.admin.json("ledger", "balances")["trial_balance"]["balanced"]
