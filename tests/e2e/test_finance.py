"""A month is closed on evidence, and keys change hands."""

import json
import shutil
from collections import Counter

import pytest

from harness.accounting import rows_of
from harness.bills import cost_of, job_of, micros, payload_of, unix_time
from harness.clock import Clock
from harness.market import Party
from harness.system import CHECKOUT, eventually, run, wait_for

MONTH_END = unix_time("2030-04-01T00:00:00Z")
MARCH, APRIL = "2030-03", "2030-04"
GPU = ("-p", "gpu", "--gres=gpu:t4:1")


def totals(rows, tenant, amount):
    sums = Counter()
    for row in rows:
        sums[row[tenant]] += micros(row[amount])
    return dict(sums)


def clerk_of(stack, name, *scope):
    clerk = Party(stack, name)
    stack.admin("ledger", "add-finance", name, clerk.public_key, *scope)
    return clerk


def rotate_site_key(stack):
    stack.site("key", "rotate", stack.site.key)
    stack.site.public_key = stack.dir / "hilltop.key.first.pub"
    stack.daemon.stop()
    stack.daemon.start()
    stack.daemon.healthy()


def close(stack, month):
    eventually(lambda: stack.daemon.site("close", month), 60)
    whole = f"hilltop-{month}"
    wait_for(
        "the statements", lambda: whole in [x["number"] for x in stack.site.json("statements")]
    )
    stack.site("statements", "--save", stack.dir / "statements")


def verify(stack, lines, statement):
    file = stack.dir / "checked.jws"
    file.write_text("".join(line + "\n" for line in lines))
    against = ("--key", stack.site.public_key, "--statement", statement)
    offline = {"SPILLWAY_LEDGER": "", "SPILLWAY_KEY": ""}
    return stack.acme.attempt("usage", "verify", file, *against, env=offline)


def accounted(stack, month):
    """Millionths by tenant, from sacct alone."""
    jobs, sums = stack.jobs(), Counter()
    for each in stack.lab.runs():
        terms = stack.config["partitions"][each.partition]
        march = cost_of(each, terms, max(0, min(each.seconds, MONTH_END - each.start)))
        april = cost_of(each, terms, each.seconds) - march
        sums[jobs[job_of(each)]["tenant"]] += march if month == MARCH else april
    return sums


def check_month(stack, clerk, month, credits):
    """The statements, the three exports, sacct and the books all give the same amounts."""
    due = accounted(stack, month)
    due.subtract(credits)
    due = {tenant: amount for tenant, amount in due.items() if amount}
    statements = {x["tenant"]: x for x in clerk.json("statements", "--period", month)}
    assert micros(statements.pop("")["total"]) == sum(due.values())
    assert totals(statements.values(), "tenant", "total") == due
    for each in statements.values():
        assert each["total_cents"] * 10_000 == micros(each["total"]) + micros(each["rounding"])

    def export(form):
        words = ("usage", "export", "--period", month, "--format", form)
        text = clerk(*words)
        without_deposits = "".join(x for x in text.splitlines(True) if ",Purchase," not in x)
        assert without_deposits == stack.site(*words, "--config", stack.daemon.file)
        return text

    assert totals(map(payload_of, export("jws").splitlines()), "tenant", "amount") == due
    assert totals(rows_of(export("csv")), "tenant", "amount") == due
    used = [row for row in rows_of(export("focus")) if row["ChargeCategory"] == "Usage"]
    assert totals(used, "BillingAccountId", "EffectiveCost") == due
    assert totals(clerk.json("usage", "report", "--period", month), "tenant", "amount") == due
    report = rows_of(clerk("usage", "report", "--period", month, "--csv"))
    assert totals(report, "tenant", "amount") == due and report[0]["currency"] == "USD"
    for name, amount in (due | {"hilltop": sum(due.values())}).items():
        (account,) = clerk.json("account", name, "--period", month)
        assert rows_of(clerk("account", name, "--period", month, "--csv")) == [
            account | dict.fromkeys(("owed", "fees", "transfers", "unpaid"), "0.000000")
        ]
        assert micros(account["charges"]) - micros(account["credits"]) == amount

    books = stack.dir / f"books-{month}"
    clerk("ledger", "export", books, "--period", month)
    trial = {row["account"]: row for row in rows_of((books / "trial-balance.csv").read_text())}
    assert trial["total"]["closing_debit"] == trial["total"]["closing_credit"]
    assert micros(trial["earned/hilltop"]["change"]) == sum(due.values())

    (stack.dir / "all.jws").write_text(stack.site("usage", "export"))
    for party in (stack.site, *(each for each in stack.credit if each.name in due)):
        suffix = "" if party is stack.site else f"-{party.name}"
        statement = stack.dir / f"statements/hilltop-{month}{suffix}.jws"
        own = party("usage", "export", "--period", month).splitlines()
        assert verify(stack, own, statement).returncode == 0
        outside = ("node", CHECKOUT / "tests/node/verify-usage.mjs", stack.dir / "all.jws")
        run(*outside, stack.site.public_key, statement)


def check_tampering(stack, lines, statement):
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        header, _, signature = line.split(".")
        changed = ".".join((header, lines[at - 1].split(".")[1], signature))
        cases = [
            (before + [changed] + after, f"line {at + 1} ", "signature"),
            (before + [line, line] + after, f"line {at + 2} ", "repeated"),
            (before + after, "", "missing" if after else "cut off"),
        ]
        if after:
            cases.append((before + [after[0], line] + after[1:], "line", "out of order"))
        for damaged, where, what in cases:
            done = verify(stack, damaged, statement)
            assert done.returncode == 1 and where in done.stderr and what in done.stderr, at


def check_wrong_files(stack, lines, statement):
    focus = stack.site("usage", "export", "--format", "focus").splitlines()
    for records, against, words in (
        (lines, statement.with_suffix(".html"), "a page to print"),
        (lines, stack.dir / "all.jws", "an export of records"),
        (statement.read_text().splitlines(), statement, "this file with --statement"),
        (focus, statement, "CSV"),
    ):
        done = verify(stack, records, against)
        assert done.returncode == 1 and words in done.stderr


@pytest.mark.slow
def test_three_tenants_across_a_month_end_agree_everywhere(fresh):
    clock = Clock(fresh)
    clock.set(MONTH_END - 3600)
    for env in (fresh.lab.env, fresh.daemon.env, fresh.ledger.env, fresh.client_env):
        env |= clock.env
    cleo = fresh.add_tenant("cleo")
    fresh.config["billing"] = {"legal_name": "Hilltop Computing Ltd"}
    fresh.config["tenants"]["acme"] |= {"legal_name": "Acme & Co", "order": "PO-1042"}
    stack = fresh.up("SlurmdTimeout=0", accounting=True)
    clerk = clerk_of(stack, "clerk")

    formula = stack.acme.submit("sleep 2", *GPU, "--job-name==1+1", "--project=atlas")
    requeued = stack.zenith.submit("sleep 1; touch worked; linger", "--requeue").running()
    wait_for("a second of work", (requeued.folder / "worked").exists)
    stack.lab("scontrol", "requeue", requeued.slurm_id)
    requeued.runs_again()
    for job in (formula, requeued, cleo.submit("sleep 1")):
        job.completes()
    for _ in range(2):
        stack.daemon.site("credit", formula.id, "0.000100", "--reason", "slow <disk>")
    rotate_site_key(stack)

    clock.set(MONTH_END - 200)
    straddler = cleo.submit("linger", *GPU).running()
    assert "has not ended" in stack.daemon.site("close", MARCH, check=False).stderr
    clock.set(MONTH_END + 30)
    wait_for("March's part", straddler.records)
    close(stack, MARCH)
    march = stack.site("usage", "export", "--period", MARCH)
    straddler.completes()
    for spelling in ("case-7", "CASE-7 "):
        stack.daemon.site(
            "credit", formula.id, "0.000020", "--reason=late", "--reference", spelling
        )
    stack.acme.submit("sleep 1").completes()
    stack.daemon.site("close", MARCH)
    assert stack.site("usage", "export", "--period", MARCH) == march
    correction = formula.records()[-1]
    assert correction["period"] == APRIL
    assert correction["corrects"]["statement"] == "hilltop-2030-03-acme"

    def reconciled():
        found = stack.site.json("usage", "reconcile", "--config", stack.daemon.file)
        assert found["differences"] == [] and found["runs"] == 6

    stack.client_env["SLURM_CONF"] = str(stack.lab.conf)
    eventually(reconciled, 60)
    check_month(stack, clerk, MARCH, {"acme": 100})
    check_tampering(stack, march.splitlines(), stack.dir / "statements/hilltop-2030-03.jws")
    page = (stack.dir / "statements/hilltop-2030-03-acme.html").read_text()
    assert "Hilltop Computing Ltd" in page and "PO-1042" in page and "<disk>" not in page
    assert rows_of(stack.acme("usage", "export", "--format", "csv"))[0]["name"] == "'=1+1"
    check_wrong_files(stack, march.splitlines(), stack.dir / "statements/hilltop-2030-03.jws")

    clock.set(unix_time("2030-05-01T00:01:00Z"))
    close(stack, APRIL)
    check_month(stack, clerk, APRIL, {"acme": 20})

    # A site that has lost its journal takes its statements back, and the months stay closed.
    stated = stack.site("statements", "--json")
    stack.daemon.stop()
    shutil.rmtree(stack.state)
    stack.daemon.start()
    eventually(lambda: stack.daemon.site("credit", formula.id, "0.000001", "--reason", "later"))
    wait_for("the credit", lambda: formula.records()[-1]["period"] == "2030-05")
    kept = stack.site.json("statements", "--config", stack.daemon.file)
    assert kept[::-1] == json.loads(stated)


def test_finance_reads_its_own_books_and_changes_nothing(stack):
    for tenant in (stack.acme, stack.zenith, stack.acme):
        tenant.submit("sleep 1").completes()
    lines = stack.site.usage()
    of_site = clerk_of(stack, "site-books", "--for", "hilltop")
    of_acme = clerk_of(stack, "acme-books", "--for", "acme")
    assert of_site.usage() == lines and of_acme.usage() == lines[::2]
    assert of_site("usage", "export", "--site", "hilltop", "--after", 1).splitlines() == lines[1:]
    assert of_site("usage", "export", "--after", 1).splitlines() == lines[1:]
    assert "--site" in of_acme.refusal("usage", "export", "--after", 1)
    assert of_site("usage", "export", "--excel").startswith("\ufeffsite,seq,")
    assert of_acme.json("usage", "reconcile") == {
        "records": 2,
        "jobs": 2,
        "runs": None,
        "differences": [],
    }
    for words in (
        ("usage", "export", "--tenant", "zenith"),
        ("account", "zenith"),
        ("ledger", "balances"),
        ("ledger", "credit", "acme", 1),
        ("cancel", 1),
        ("submit", "--wrap", "true"),
    ):
        of_acme.refusal(*words)
    for words in (("account", "acme"), ("ledger", "export", stack.dir / "books")):
        assert "month" in stack.admin.refusal(*words, "--period", "")

    stack.client_env["SLURM_CONF"] = str(stack.lab.conf)
    assert "keeps no accounting" in stack.site("usage", "reconcile", "--config", stack.daemon.file)
    at_site = ("usage", "reconcile", "--config", stack.daemon.file)
    assert "only the books of acme" in stack.site.refusal(*at_site, "--key", of_acme.key)
    assert "0 difference(s) in 2" in stack.site(*at_site, "--key", of_acme.key, "--tenant", "acme")
    assert "holds nothing of valley" in stack.site.refusal(*at_site, "--site", "valley")
    (stack.dir / "books").mkdir()
    (stack.dir / "books/trial-balance.csv").touch()
    stack.admin.refusal("ledger", "export", stack.dir / "books")
    assert [each.name for each in (stack.dir / "books").iterdir()] == ["trial-balance.csv"]

    for spelling in ("wire-1", "wire-1", "WIRE-1", " wire-1\r"):
        stack.admin("ledger", "refund", "zenith", 100, "--reference", spelling)
        stack.admin("ledger", "payout", "hilltop", "0.000002", "--reference", "wire-2")
    assert stack.zenith.json("account")[-1]["payouts"] == "100.000000"
    assert of_site.json("account")[-1]["payouts"] == "0.000002"
    for reference in ("wire-1", "wire-2"):
        stack.admin("ledger", "reverse", reference)
    stack.admin("ledger", "export", stack.dir / "all-books", "--excel")
    entries = rows_of((stack.dir / "all-books/entries.csv").read_text().removeprefix("\ufeff"))
    assert [each["reference"] for each in entries if each["reverses"]] == ["wire-1", "wire-2"]
    stack.audit()

    stack.ledger.stop()
    stack.daemon.stop()
    assert stack.site("usage", "export", "--config", stack.daemon.file).splitlines() == lines


def test_reconcile_lists_what_slurm_and_the_ledger_see_otherwise(fresh):
    stack = fresh.up(accounting=True)
    stack.client_env["SLURM_CONF"] = str(stack.lab.conf)
    backup = stack.dir / "ledger.backup"
    run(*stack.ledger.command("--backup", backup))
    billed = stack.acme.submit("sleep 1")
    billed.completes()
    unbilled = stack.zenith.submit().running()
    number = unbilled.slurm_id
    stack.daemon.stop()

    def under_way():
        seen = [each for each in stack.lab.runs() if each.seconds > 0]
        return len(seen) == 2

    wait_for("accounting to have the running job", under_way)
    stack.site("usage", "reconcile", "--config", stack.daemon.file)
    unbilled.release()
    stack.ledger.stop()
    run(*stack.ledger.command("--restore", backup))
    stack.ledger.start()

    def check():
        done = stack.site.attempt("usage", "reconcile", "--config", stack.daemon.file)
        assert done.returncode == 1
        for words in ("ledger lacks record 1", "books do not have", f"Slurm job {number} of user"):
            assert words in done.stdout

    eventually(check, 60)


def test_a_tenant_rotates_its_key_without_the_site_and_loses_nothing(stack):
    acme = stack.acme
    before = acme.submit("echo kept >result; linger").running()
    shutil.copy(acme.key, stack.dir / "stolen.key")
    pinned = shutil.copy(acme.public_key, stack.dir / "pinned.pub")
    stack.config["tenants"]["acme"]["key"] = pinned
    stack.daemon.reload()
    for _ in range(2):
        acme("key", "rotate", acme.key)
    assert "no longer" in acme.refusal(
        "balance", env={"SPILLWAY_KEY": str(stack.dir / "stolen.key")}
    )
    before.completes()
    desk = acme.work_in({"input": "sent"})
    acme.submit("grep sent input", "--send", "input").completes()
    acme("get", before.id, "out")
    assert (desk / "out/result").read_text() == "kept\n"

    stack.admin("ledger", "revoke-key", "acme")
    acme.refusal("balance")
    replacement = Party(stack, "replacement")
    stack.admin("ledger", "replace-key", "acme", replacement.public_key)
    acme.key = replacement.key
    acme.submit().never_ran("rejected", "bad_signature")  # Until the site's operator trusts it too.
    stack.config["tenants"]["acme"]["key"] = replacement.public_key
    stack.daemon.reload()
    acme.submit("sleep 1").completes()
    stack.audit()
