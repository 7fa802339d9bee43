"""Today's programs take over the files that each release wrote, in tests/released/."""

import json
import re
import shutil
import sqlite3
import stat
from collections import Counter
from contextlib import closing

import pytest

from harness.bills import micros
from harness.postgres import Cluster
from harness.released import RELEASED, Installation
from harness.system import eventually, run

# The Slurm that had the running and pending jobs is gone, so their claims tell what became of them.
ENDS = {
    "ends-unseen": "completed",
    "vanishes": "lost",
    "array": "completed",
    "pending": "completed",
    "dependent": "completed",
    "held": "completed",
    "held-head": "completed",
    "late-child": "completed",
    "held-of-old-key": "completed",
    "posted": "completed",
    "posted-and-cancelled": "cancelled",
}


@pytest.fixture(params=sorted(file.parent.name for file in RELEASED.glob("*/files.tar.xz")))
def site(request, fresh, prefix):
    fresh.bin = prefix / "bin"
    run("tar", "-xf", RELEASED / request.param / "files.tar.xz", cwd=fresh.dir)
    for launcher in fresh.workspace.glob("*/control/*/container"):  # It names the image's folder.
        launcher.write_text(
            re.sub(r"/tmp/spillway-test\.\w+", str(fresh.dir), launcher.read_text())
        )
    facts = json.loads((fresh.dir / "facts.json").read_text())
    site = Installation(fresh, facts["written_at"] + 60)
    site.facts = facts
    site.rotate_as_before()
    site.chain.control("load", **facts["chain"], aheadSeconds=site.clock.offset)
    fresh.config["ledger"]["url"] = fresh.ledger.url
    return site


def within(now, then):
    """`now` without the fields that an answer has gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [within(*pair) for pair in zip(now, then)]
    return now


def check_same(now, then):
    assert within(now, then) == then


def version_of(file):
    with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def databases(stack):
    return [*stack.state.glob("*.db"), *stack.ledger.data.glob("*.db")]


def check_statements(stack):
    stack.site("statements", "--save", stack.dir / "statements")
    for party, suffix in ((stack.site, ""), (stack.acme, "-acme"), (stack.zenith, "-zenith")):
        export = stack.dir / "march.jws"
        export.write_text(party("usage", "export", "--format=jws", "--period=2030-03"))
        statement = stack.dir / f"statements/hilltop-2030-03{suffix}.jws"
        party("usage", "verify", export, "--key", stack.site.public_key, "--statement", statement)


def finish_ledgers_jobs(site):
    stack, before = site.stack, site.facts["ledger"]["jobs"]
    owners = {"held": stack.acme, "held-head": site.ana, "held-of-old-key": stack.zenith}
    for name, owner in owners.items():
        owner("release", before[name]["id"])
    after = {job["name"]: job for job in stack.final_jobs().values()}
    assert {name: job["state"] for name, job in after.items()} == {
        name: job["state"] for name, job in before.items()
    } | ENDS
    for name, job in before.items():
        assert micros(after[name]["cost"]) >= micros(job["cost"] or "0")
        assert name in ENDS or after[name]["cost"] == job["cost"]

    starts = Counter(
        line
        for file in stack.workspace.glob("*/home/starts")
        for line in file.read_text().splitlines()
    )
    scripts = set(after) - {"child", "late-child", "rejected", "posted-and-cancelled"}
    assert starts == Counter([f"{name} 0" for name in scripts] + ["array 1", "array 2"])
    logs = {"completed": "sent\nsealed\n", "held": "sent\nsealed\n", "ends-unseen": "ended\n"}
    for name, log in logs.items():
        assert stack.acme("logs", after[name]["id"]) == log
    stack.check_books()
    signed = site.facts["ledger"]["usage"]
    assert stack.site.usage()[: len(signed)] == signed


def finish_chains_jobs(site):
    def check():
        chain = site.chain
        ends = [job["state"] for job in chain.all("jobs")]
        assert ends == ["completed", "failed", "completed", "completed", "completed"]
        assert not any(escrow["balance"] for escrow in chain.all("escrows"))
        assert chain.paid() == chain.signed() and len(chain.paid()) == 4
        assert (len(chain.all("clusters")), len(chain.all("offerings"))) == (1, 2)

    eventually(check, 60)
    starts = site.stack.workspace.glob("acme/home/job*.starts")
    assert [file.read_text() for file in starts] == ["\n"] * 4


@pytest.mark.parametrize("taken_from", ["files", "backups", "postgresql"])
def test_all_is_whole_and_the_open_jobs_run_to_their_end(site, taken_from):
    stack = site.stack
    stack.daemon.command()
    if taken_from == "backups":
        shutil.rmtree(stack.ledger.data)
        run(*stack.ledger.command("--restore", stack.dir / "ledger.backup"))
        stack.daemon.site("restore", stack.dir / "journal.backup")
    found = {file: (version_of(file), file.read_bytes()) for file in databases(stack)}
    assert len(found) == 3
    if taken_from == "files":
        check_same(site.journals_view(), site.facts["journal"])
        stack.daemon.site("backup", stack.dir / "again.backup")
        assert version_of(stack.dir / "again.backup") == version_of(stack.dir / "journal.backup")
        assert all(file.read_bytes() == content for file, (_, content) in found.items())
    if taken_from == "postgresql":
        cluster = Cluster(stack.cleanup, "--fsync=off")
        run(*stack.ledger.command("--move-to", cluster.url), env=cluster.env)
        stack.ledger.use(cluster)
        del found[stack.ledger.data / "ledger.db"]

    stack.ledger.start()
    check_same(site.ledgers_view(), site.facts["ledger"])
    check_statements(stack)
    by_month = "SELECT substr(day, 1, 7), sum(amount) FROM {}daily_use GROUP BY 1 ORDER BY 1"
    if taken_from == "postgresql":
        sums = cluster.primary.sql(by_month.format("spillway."))
    else:
        with closing(sqlite3.connect(stack.ledger.data / "ledger.db")) as books:
            sums = "\n".join("{}|{}".format(*row) for row in books.execute(by_month.format("")))
    report = stack.admin.json("usage", "report", "--by=period")
    assert sums.splitlines() == [f"{x['period']}|{micros(x['amount'])}" for x in report] != []
    site.start_slurm()
    stack.daemon.start()
    finish_ledgers_jobs(site)
    finish_chains_jobs(site)
    desk = stack.acme.work_in({})
    stack.acme("files", "get", "data")
    stack.acme("get", site.facts["ledger"]["jobs"]["completed"]["id"], "results")
    assert (desk / "data/link").read_text() + (
        desk / "results/result"
    ).read_text() == "kept\nsealed\n"
    stack.daemon.healthy()

    stack.daemon.stop()
    stack.ledger.stop()
    for file, (version, _) in found.items():
        copies = list(file.parent.glob(file.name + ".before-*"))
        kept = [(version_of(copy), stat.S_IMODE(copy.stat().st_mode)) for copy in copies]
        assert kept == [(version, 0o600)] * (version_of(file) > version)
