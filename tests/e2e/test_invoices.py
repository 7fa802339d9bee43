"""A month goes from its close to invoices and a journal, and has one figure everywhere."""

import json
import re
import shutil

import pytest

from harness.accounting import focus_failures, hledger_balances, rows_of
from harness.bills import micros, unix_time
from harness.clock import Clock
from harness.market import Party
from harness.portal import play
from harness.system import CHECKOUT, eventually, wait_for

MONTH_END = unix_time("2030-04-01T00:00:00Z")
MARCH, APRIL = "2030-03", "2030-04"
TAX = [
    {"countries": ["nl"], "has_tax_id": True, "rate": "0%", "note": "Reverse charge"},
    {"countries": ["DE"], "rate": "19%", "name": "VAT"},
]


def close(stack, month, *options):
    said = eventually(lambda: stack.daemon.site("close", month, *options), 60).stdout
    whole = f"hilltop-{month}"
    wait_for("the close", lambda: whole in [x["number"] for x in stack.site.json("statements")])
    return said


def total(rows, column):
    return sum(micros(row[column]) for row in rows)


def figure_of(stack, tenant, month):
    """What every place gives for the tenant's month, which must be one amount."""
    period = ("--period", month)
    (account,) = tenant.json("account", *period)
    books = stack.dir / f"{tenant.name}-{month}"
    tenant("ledger", "export", books, *period)
    focus = rows_of(tenant("usage", "export", "--format=focus", *period))
    figures = {
        "report": total(tenant.json("usage", "report", *period), "amount"),
        "account": micros(account["billed"]),
        "statement": total(tenant.json("statements", *period), "total"),
        "invoices": total(tenant.json("invoices", *period), "amount"),
        "csv": total(rows_of(tenant("usage", "export", "--format=csv", *period)), "amount"),
        "focus": total(focus, "EffectiveCost"),
        "journal": hledger_balances(books / "books.journal", "-p", month)[
            "expenses:compute:hilltop"
        ],
    }
    play(
        stack,
        "figure",
        tenant,
        wanted=lambda: {"tenant": tenant.name, "period": month},
        found=lambda amount: figures.update(portal=micros(amount)),
    )
    assert set(figures.values()) == {figures["portal"]}, figures
    assert total(focus, "BilledCost") == micros(account["deposits"]) - micros(account["payouts"])
    return figures["report"]


def check_journals(stack, clerk, invoices):
    stack.admin("ledger", "payout", "@market", "0.01", "--reference=fees")
    stack.admin("ledger", "export", stack.dir / "whole")
    whole = hledger_balances(stack.dir / "whole/books.journal")
    assert whole["equity:drawings"] == 10_000
    assert -whole["revenues:fees"] == total(rows_of(stack.site("account", "--csv")), "fees")
    stack.admin("ledger", "export", stack.dir / "market", "--period", APRIL)
    balances = hledger_balances(stack.dir / "market/books.journal")
    names = {"deposits": "assets:bank", "fees": "revenues:fees", "earned": "liabilities:sites:{}"}
    ours = {}
    for row in rows_of((stack.dir / "market/trial-balance.csv").read_text())[:-1]:
        kind, name = row["account"].split("/")
        account = names.get(kind, "liabilities:tenants:{}:" + kind).format(name)
        ours[account] = micros(row["closing_debit"]) - micros(row["closing_credit"])
    assert balances == {account: amount for account, amount in ours.items() if amount}
    assert -balances["liabilities:sites:hilltop"] == micros(stack.site.json("balance")["available"])

    (stack.dir / "accounts.toml").write_text(
        '\ufeffSales = "Erlöse:8400"\r\n"tax_due/acme" = "1410 {name}"\r\n'
    )
    clerk("ledger", "export", stack.dir / "site", "--accounts", stack.dir / "accounts.toml")
    own = hledger_balances(stack.dir / "site/books.journal")
    assert own["assets:market:earned"] == -balances["liabilities:sites:hilltop"]
    assert -own["Erlöse:8400"] == total(invoices, "amount")
    assert (
        own["1410 acme"]
        == -own["liabilities:tax"]
        == 10_000 * sum(x["tax_cents"] for x in invoices)
    )
    clerk("ledger", "export", stack.dir / "april", "--period", APRIL)
    assert (
        hledger_balances(stack.dir / "april/books.journal")["liabilities:tax"]
        == own["liabilities:tax"]
    )
    (stack.dir / "accounts.toml").write_text('sale = "8400"')
    bad = ("ledger", "export", stack.dir / "none", "--accounts", stack.dir / "accounts.toml")
    assert "accounts.toml:1" in clerk.refusal(*bad) and not (stack.dir / "none").exists()


def check_focus(stack):
    export = stack.dir / "focus.csv"
    export.write_text(stack.admin("usage", "export", "--format=focus"))
    rows = rows_of(export.read_text())
    assert {row["ChargeCategory"] for row in rows} == {"Usage", "Purchase"}
    assert {"GPU", "Credit"} <= {row["SkuMeter"] for row in rows if not row["ChargeClass"]}
    assert "Correction" in {row["ChargeClass"] for row in rows}
    assert (rows[0]["SubAccountId"], json.loads(rows[0]["Tags"])) == (
        "-x",
        {"spillway/project": "-x"},
    )
    assert "'-x" in stack.acme("usage", "export", "--format=focus", "--excel")
    failed, passed = focus_failures(export)
    table = re.findall(
        r"`(\w+-[CD])` ([\d, ]+)", (CHECKOUT / "docs/finance/exports.md").read_text()
    )
    explained = {
        f"{rule}-{each}" for rule, numbers in table for each in re.findall(r"\d+", numbers)
    }
    assert {rule[:-2] for rule in failed} == explained and passed > 200

    header, *lines = export.read_text().splitlines()
    export.write_text("\n,".join([f"CommitmentDiscountStatus,{header}", *lines]) + "\n")
    assert not [rule for rule in focus_failures(export)[0] if rule.startswith("Consumed")]


@pytest.mark.slow
def test_a_month_goes_from_its_close_to_invoices_and_a_journal(fresh):
    clock = Clock(fresh)
    clock.set(MONTH_END - 3600)
    for env in (fresh.lab.env, fresh.daemon.env, fresh.ledger.env, fresh.client_env):
        env |= clock.env
    fresh.config["billing"] = {"legal_name": "Hilltop GmbH", "pay_tax": "To IBAN DE00", "tax": TAX}
    fresh.config["tenants"]["acme"] |= {"legal_name": "Acme AG", "country": "DE"}
    fresh.config["pool"] = {"users": ["mail"]}
    for prices in fresh.config["partitions"].values():
        prices["cpu_hour"] = "77.777777"
    stack = fresh.up("SlurmdTimeout=0")
    stack.admin("ledger", "set-fee", "2.5%")
    guest, clerk = Party(stack, "guest"), Party(stack, "clerk")
    stack.admin("ledger", "add-finance", "clerk", clerk.public_key, "--for=hilltop")
    stack.admin("ledger", "add-tenant", "guest", guest.public_key)
    stack.admin("ledger", "credit", "guest", 100, "--reference", "wire; date:2020-01-01")
    stack.admin("ledger", "refund", "guest", 10, "--reference=back")

    assert "DE, GB" in guest.refusal("billing", "--name=Guest", "--country=UK")
    guest("billing", "--name", "<b>Guest</b> BV", "--address", "Kade 1\r\nDelft", "--country=nl")
    guest("billing", "--tax-id=NL0")
    stack.acme("billing", "--name=Acme AG", "--order=PO-1")
    guest("key", "rotate", guest.key)
    short = [
        each.submit("sleep 2", "-t1", "--project=-x") for each in (stack.acme, stack.zenith, guest)
    ]
    for job in short:
        job.completes()
    stack.daemon.site("credit", short[0].id, "0.01", "--reason=slow")

    clock.set(MONTH_END - 200)
    crossing = stack.acme.submit("linger", "-t10", "-p", "gpu", "--gres=gpu:t4:1").running()
    draft = stack.daemon.site("close", MARCH, "--dry-run").stdout
    assert "<b>Guest</b> BV" in draft and "rate for zenith" in draft and not clerk.json("invoices")
    clock.set(MONTH_END + 30)
    wait_for("March's part", crossing.records)
    stack.ledger.stop()
    assert "--offline" in stack.daemon.site("close", MARCH, check=False).stderr
    stack.ledger.start()
    assert close(stack, MARCH) == close(stack, MARCH)
    crossing.completes()
    stack.daemon.site("credit", short[0].id, "0.03", "--reason=late")
    wait_for("the credit", lambda: short[0].records()[-1]["period"] == APRIL)

    # The series goes on from the statements that a lost journal takes back.
    stack.daemon.stop()
    shutil.rmtree(stack.state)
    stack.config["billing"]["tax"] = [{"rate": "21%"}]
    clock.set(unix_time("2030-05-01T00:01:00Z"))
    stack.daemon.start()
    close(stack, APRIL)

    invoices = clerk.json("invoices")
    assert [x["number"] for x in invoices] == [f"hilltop-{n:06}" for n in range(1, 6)]
    march, abroad, untaxed, april, note = invoices
    assert [x["tax"] and x["tax"]["percent"][:2] for x in invoices] == [
        "19",
        "0.",
        None,
        "21",
        "19",
    ]
    assert march["tax_cents"] == (march["net_cents"] * 19 + 50) // 100 > 0
    assert (note["corrects_invoice"], note["gross_cents"]) == (march["number"], -4)
    assert abroad["payer"]["address"] == "Kade 1\nDelft" and untaxed["payer"] == {"name": "zenith"}
    assert rows_of(clerk("invoices", "--csv"))[2]["tax"] == ""

    saved = stack.dir / "saved"
    clerk("invoices", "--save", saved)
    pages = [(saved / f"{x['number']}.html").read_text() for x in invoices]
    assert "is due to Hilltop GmbH" in pages[0] and "To IBAN DE00" in pages[0]
    assert "Reverse charge" in pages[1] and "<b>Guest</b>" not in pages[1]
    assert "has set no tax rate" in pages[2] and "Credit note" in pages[4]
    (saved / "april.jws").write_text(stack.acme("usage", "export", "--period", APRIL))
    against = ("--key", stack.site.public_key, "--statement", saved / f"{april['statement']}.jws")
    assert f"{note['number']} follows" in stack.acme(
        "usage", "verify", saved / "april.jws", *against
    )

    assert figure_of(stack, guest, MARCH) == micros(abroad["amount"])
    parts = [figure_of(stack, stack.acme, month) for month in (MARCH, APRIL)]
    assert sum(parts) == total(short[0].records() + crossing.records(), "amount")
    assert {record["period"] for record in crossing.records()} == {MARCH, APRIL}
    check_journals(stack, clerk, invoices)
    check_focus(stack)

    # All of a job that two invoices billed goes back at the tax of each.
    for _ in range(2):
        stack.daemon.site("credit", crossing.id, "--reason=void", "--reference=void")
    again = ("credit", crossing.id, "0.01", "--reason=void", "--reference=void")
    assert "already credited" in stack.daemon.site(*again, check=False).stderr
    clock.set(unix_time("2030-06-01T00:01:00Z"))
    close(stack, "2030-05")
    notes = clerk.json("invoices", "--period=2030-05")
    assert [(x["corrects_invoice"], x["tax"]) for x in notes] == [
        (x["number"], x["tax"]) for x in (march, april)
    ]
    assert (
        notes[1]["gross_cents"] == -april["gross_cents"]
        and total(crossing.records(), "amount") == 0
    )
    assert figure_of(stack, stack.acme, "2030-05") == total(notes, "amount")
    assert "0 difference(s)" in clerk("usage", "reconcile")
    (saved / "all.jws").write_text(clerk("usage", "export"))
    clerk("usage", "verify", saved / "all.jws", "--key", stack.site.public_key)
