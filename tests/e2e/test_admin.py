"""The admin sees trouble, stops it and settles it."""

import csv
import json
import re
import subprocess
import urllib.request

from harness.bills import micros
from harness.market import Party
from harness.system import CHECKOUT, run, wait_for

RULES = CHECKOUT / "deploy/monitoring/ledger-alerts.yml"


def test_a_suspension_stops_new_jobs_and_no_others(stack):
    admin, acme, ana = stack.admin, stack.acme, Party(stack, "ana")
    acme("member", "add", "ana", ana.public_key, "--budget=1", "--expires=1h")
    job = acme.submit().running()
    listed = {each["name"]: each for each in admin.json("ledger", "parties")}
    assert [listed[name]["open_jobs"] for name in ("acme", "hilltop", "zenith")] == [1, 1, 0]
    assert listed["acme"]["balance"]["held"] == job.show()["ceiling"]
    assert listed["hilltop"]["last_contact"] and not listed["zenith"]["last_contact"]

    assert "not for the tenant" in acme.refusal("ledger", "resume", "acme")
    assert "cannot be a reason" in admin.refusal("ledger", "suspend", "acme", "--reason= ")
    admin("ledger", "suspend", "acme", "--reason=unpaid <b>bill")
    stack.ledger.stop()
    stack.ledger.start()
    for party in (acme, ana):
        assert "unpaid <b>bill" in party.refusal("submit", "--wrap=true")
    assert "unpaid <b>bill" in acme.refusal("update", job.id, "-t20")
    assert "suspended" in acme("whoami") and "suspended" in admin("ledger", "parties")
    stack.zenith.submit("true").completes()
    admin("ledger", "resume", "acme")

    admin("ledger", "suspend", "hilltop", "--reason=false records")
    assert "false records" in acme("offers")
    assert "false records" in acme.refusal("submit", "--wrap=true")
    job.completes()
    admin("ledger", "resume", "hilltop")
    acme.submit("true").completes()
    stack.audit()


def test_a_job_that_its_site_will_not_end_is_closed(stack):
    running = stack.acme.submit().running()
    stack.daemon.stop()
    unfetched = stack.acme.submit()
    for job, state in ((running, "lost"), (unfetched, "cancelled")):
        for _ in range(2):
            assert state in stack.admin("ledger", "close-job", job.id, "--reason=shut down")
        job.ends(state, "closed_by_market", "shut down")
    assert stack.acme.balance() == (micros(1000), 0)
    stack.daemon.start()
    stack.check_starts()
    assert not unfetched.starts
    assert [each["subject"] for each in stack.admin.json("ledger", "audit")[-2:]] == ["1", "2"]


def test_fees_and_transfers_show_in_each_account_and_in_the_audit_log(stack):
    admin, acme, site = stack.admin, stack.acme, stack.site
    assert "like 2.5%" in admin.refusal("ledger", "set-fee", "0.025")
    admin("ledger", "set-fee", "12.5%")
    assert "fee: 12.50%" in acme("offers")
    cost = micros(acme.submit("sleep 2", "-c8").completes()["cost"])
    fee = cost // 8
    assert fee > 0 and site.balance()[0] == cost - fee and acme.balance()[0] == micros(1000) - cost

    why = ("--reference=case-7", '--reason==slow, "very"')
    assert "has only" in admin.refusal("ledger", "transfer", "hilltop", "acme", "1", *why)
    for _ in range(2):
        admin("ledger", "transfer", "hilltop", "acme", "0.00005", *why)
    assert "already" in admin.refusal("ledger", "transfer", "zenith", "acme", "0.00005", *why)
    for party, gain in ((site, "-0.000050"), (acme, "0.000050")):
        assert re.search(rf'transfer \w+ \w+ +{gain} +case-7 +=slow, "very"', party("account"))
    (month,) = csv.DictReader(site("account", "--csv").splitlines())
    figures = [micros(month[key]) for key in ("charges", "fees", "transfers", "closing")]
    assert figures == [cost, fee, -50, cost - fee - 50]
    assert micros(admin.json("account", "@market")[0]["closing"]) == fee

    admin("ledger", "reverse", "case-7")
    admin("ledger", "payout", "@market", "0.000001", "--reference=out")
    trial = admin.json("ledger", "balances")["trial_balance"]
    assert trial["balanced"] and micros(trial["fees"]) == fee - 1
    admin("ledger", "export", stack.dir / "books")
    entries = list(csv.DictReader((stack.dir / "books/entries.csv").open()))
    assert [each["reason"] for each in entries if each["reason"]] == ['\'=slow, "very"'] * 2
    assert [each["act"] for each in admin.json("ledger", "audit")] == [
        *("admin-key", "add-site", "add-tenant", "credit", "add-tenant", "credit"),
        *("set-fee", "transfer", "reverse", "payout"),
    ]


def test_the_metrics_have_all_that_the_alert_rules_ask_for(fresh):
    address = f"127.0.0.1:{fresh.free_port()}"
    fresh.ledger.options = ["--metrics", address]
    stack = fresh.up()
    job = stack.acme.submit().running()

    def scrape():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://{address}/metrics").read().decode()

    text = scrape()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    values = dict(re.findall(r"^spillway_ledger_(\S+) (\S+)$", text, re.MULTILINE))
    assert [values[name] for name in ("serving", "sites_online", "open_jobs", "unpaid")] == [
        *"1110"
    ]
    assert float(values["escrow"]) == float(job.show()["ceiling"])
    assert values['calls_total{method="POST",route="/v1/jobs",status="200"}'] == "1"
    asked = set(re.findall(r"spillway_\w+", RULES.read_text()))
    assert asked and asked <= set(re.findall(r"^spillway_\w+", text, re.MULTILINE))
    job.completes()
    wait_for("the end", lambda: "spillway_ledger_open_jobs 0" in scrape())


def test_each_alert_is_quiet_in_good_times_and_fires_on_its_trouble(tmp_path):
    series = {
        'serving{instance="a"}': "1x85 0x10",
        'calls_total{instance="a",status="503"}': "0x60 0+60x35",
        "takeovers_total": "1x60 1+1x35",
        'call_seconds_bucket{le="0.1"}': "0+9x60 540x35",
        'call_seconds_bucket{le="1"}': "0+9x95",
        'call_seconds_bucket{le="+Inf"}': "0+9x95",
        "disk_free_bytes": "9e9x60 1e9x35",
        "database_bytes": "1e6x95",
        "sites_online": "2x60 1x35",
        "unpaid": "0x60 1x35",
        "reports_set_aside": "0x60 1x35",
    }
    inputs = [
        {"series": f"spillway_ledger_{name}", "values": each} for name, each in series.items()
    ]
    inputs.append({"series": 'up{job="spillway-ledger"}', "values": "1x60 0x35"})
    checks = [
        {"expr": f"count({rule})", "eval_time": at, "exp_samples": [{"value": 1}] * firing}
        for rule in re.findall(r"expr: (.*)", RULES.read_text())
        for at, firing in (("60m", 0), ("90m" if "absent" in rule else "80m", 1))
    ]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    run("promtool", "test", "rules", tmp_path / "test.yml")
