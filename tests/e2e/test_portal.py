"""The portal in headless Chromium. The browser's side of each test is in tests/portal."""

import subprocess

import pytest

from harness.bills import unix_time
from harness.clock import Clock
from harness.market import Party
from harness.portal import browser_env, play
from harness.system import CHECKOUT, eventually, wait_for

GPU = ("-p", "gpu", "--gres=gpu:t4:1")
MONTH_END = unix_time("2030-04-01T00:00:00Z")


@pytest.mark.slow
def test_a_tenant_follows_fetches_and_cancels_jobs_whose_markup_stays_text(stack):
    def release(id):
        next(job for job in stack.scripts if job.id == id).release()

    play(stack, "tenant", submit=lambda *words: stack.acme.submit(*words).id, release=release)
    stack.audit()


@pytest.mark.slow
def test_charts_statements_and_downloads_agree_with_the_command_line(fresh):
    clock = Clock(fresh)
    clock.set(MONTH_END - 30 * 3600)
    for env in (fresh.lab.env, fresh.daemon.env, fresh.ledger.env, fresh.client_env):
        env |= clock.env
    fresh.config["tenants"]["acme"]["legal_name"] = "Acme & <i>Co</i>"
    fresh.config["billing"] = {"tax": [{"rate": "7.7%", "name": "VAT", "tenants": ["acme"]}]}
    stack = fresh.up("SlurmdTimeout=0")
    stack.zenith("billing", "--name", "Zenith <b>Labs", "--address", "1 Quay\nCork", "--country=IE")
    clerk, own = Party(stack, "clerk"), Party(stack, "zenith-books")
    stack.admin("ledger", "add-finance", clerk.name, clerk.public_key)
    stack.admin("ledger", "add-finance", own.name, own.public_key, "--for", "zenith")

    for start in (MONTH_END - 29 * 3600, MONTH_END + 3600):
        clock.set(start)
        jobs = [
            stack.acme.submit("linger", "--time=4:00:00", "--job-name==1+1 é", *GPU),
            stack.zenith.submit("linger", "--time=4:00:00", "-c2"),
            stack.acme.submit("linger", "--time=4:00:00"),
        ]
        for job in jobs:
            job.running()
        clock.set(start + 3 * 3600)
        for job in jobs:
            job.completes()
        stack.daemon.site("credit", jobs[0].id, "0.25", "--reason", "slow <disk>")
    eventually(lambda: stack.daemon.site("close", "2030-03"))
    wait_for("the statements", lambda: len(stack.site.json("statements")) == 3)
    saved = stack.dir / "statements"
    stack.site("statements", "--save", saved)

    actions = {
        "saved": lambda name: (saved / name).read_text(),
        "site_key": stack.site.public_key.read_text,
    }
    play(stack, "books", clerk, own, **actions)

    def credit_in_april(job, amount):
        records = len(stack.site.usage())
        stack.daemon.site("credit", job, amount, "--reason", "a bad node")
        wait_for("the credit", lambda: len(stack.site.usage()) > records)

    def close_april():
        clock.set(MONTH_END + 31 * 86400)
        eventually(lambda: stack.daemon.site("close", "2030-04"))
        wait_for("the statements", lambda: len(stack.site.json("statements")) == 6)
        stack.site("invoices", "--save", saved)

    play(stack, "month", credit_in_april=credit_in_april, close_april=close_april, **actions)


@pytest.mark.slow
def test_two_sites_long_logs_runs_and_a_site_that_falls_silent(tmp_path):
    """The sites are stand-ins, which reach at once what would take a real one minutes."""
    script = CHECKOUT / "tests/portal/two_sites.mjs"
    assert subprocess.run(["node", script], env=browser_env(tmp_path)).returncode == 0


def test_members_and_the_jobs_of_a_workflow(fresh, prefix):
    fresh.bin = prefix / "bin"
    stack = fresh.up()
    ci = Party(stack, "ci")
    stack.acme("member", "add", ci.name, ci.public_key, "--budget=50", "--expires=1d")
    head = ci.submit("sbatch --wait -J step -t 1 --wrap 'sleep 1'", "--workflow", "--budget=5")
    head.reaches("completed")
    stack.acme.submit("true").completes()
    play(stack, "team")


def test_links_sessions_other_sites_and_outages(fresh):
    fresh.config["site"]["description"] = "<marquee>Fast</marquee>"
    fresh.config["limits"]["max_cpus"] = 24
    fresh.config["maintenance"] = [{"start": "2099-03-01T06:00:00Z", "end": "2099-03-01T18:00:00Z"}]
    stack = fresh.up()
    job = stack.acme.submit("linger", *GPU).running()
    play(stack, "guards", stop_ledger=stack.ledger.stop, start_ledger=stack.ledger.start)
    job.completes()
