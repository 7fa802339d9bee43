"""A damaged row in the journal, and what a tenant can make the site and the ledger store."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness.system import run, wait_for

DAMAGE = {
    "progress": "UPDATE jobs SET progress = substr(progress, 1, 20) WHERE id = ?",
    "need": "UPDATE jobs SET need = '[' WHERE id = ?",
    "request": "UPDATE requests SET signed = replace(signed, 'a', 'b')"
    " WHERE digest = (SELECT digest FROM jobs WHERE id = ?)",
}


def change(file, sql, *values):
    with closing(sqlite3.connect(file)) as database, database:
        assert database.execute(sql, values).rowcount > 0


def doctors_word(stack):
    found = json.loads(stack.daemon.site("doctor", "--json", "--wait=0s", check=False).stdout)
    return [each for each in found if each["check"] == "journal"]


@pytest.mark.parametrize("part", DAMAGE)
def test_a_damaged_job_is_set_aside_and_every_job_still_runs_and_pays_once(fresh, part):
    fresh.config["metering"]["interval"] = "1s"
    stack = fresh.up()
    ended = stack.acme.submit("sleep 1")
    ended.completes()
    running, sound = stack.acme.submit().running(), stack.zenith.submit().running()
    waiting = stack.acme.submit("sleep 1", f"--dependency=afterok:{running.id}")
    waiting.waits_for("dependency")
    wait_for("a charge", running.records)
    assert [each["grade"] for each in doctors_word(stack)] == ["ok"]

    stack.daemon.stop()
    damaged = (ended, running, waiting)
    for job in damaged:
        change(stack.state / "journal.db", DAMAGE[part], job.id)
    backup = stack.marks / "journal.backup"
    reports = [stack.daemon.site(verb, backup, check=False) for verb in ("backup", "restore")]
    assert [report.returncode for report in reports] == [1, 1]
    findings = [report.stderr for report in reports] + [str(doctors_word(stack))]
    for job in damaged:
        assert all(f"job {job.id} of tenant acme has a damaged row" in each for each in findings)
    assert all(f"job {sound.id} " not in each for each in findings)

    stack.daemon.start()
    sound.completes()
    assert f"job {running.id} of tenant acme" in stack.daemon.site("status").stdout
    running.completes()
    waiting.completes()
    stack.acme.submit("true", f"--dependency=afterany:{ended.id}").completes()
    stack.daemon.healthy()
    assert {each["job"] for each in stack.daemon.audit("set_aside")} == {j.id for j in damaged}
    assert {each["grade"] for each in doctors_word(stack)} == {"warning"}
    stack.audit()


def test_a_job_that_is_damaged_under_a_running_daemon_goes_on(fresh):
    fresh.config["metering"]["interval"] = "1s"
    stack = fresh.up()
    job = stack.acme.submit().running()
    wait_for("a charge", job.records)
    change(stack.state / "journal.db", "UPDATE meters SET meter = 'torn'")
    wait_for("it to be noticed", lambda: stack.daemon.status().get("set_aside"))
    job.completes()
    stack.audit()


def test_posting_and_cancelling_large_scripts_leaves_nothing_of_them(stack):
    stack.daemon.site("drain")

    def post_and_cancel(times):
        for _ in range(times):
            job = stack.acme.submit("#" + "x" * 4_000_000)
            job.reaches("waiting")
            job.cancel()
            job.reaches("cancelled")
            stack.scripts.remove(job)
        copies = [stack.marks / f"{name}-{times}.db" for name in ("journal", "ledger")]
        stack.daemon.site("backup", copies[0])
        run(*stack.ledger.command("--backup", copies[1]))
        return [copy.stat().st_size for copy in copies]

    for first, later in zip(post_and_cancel(1), post_and_cancel(3)):
        assert later < first + 1_000_000


def test_a_large_array_that_never_ran_leaves_no_row_for_each_task(stack):
    stack.daemon.site("drain")
    job = stack.acme.submit("true", "--array=1-900", "--time=1")
    job.reaches("waiting")
    job.cancel()
    job.reaches("cancelled")
    assert job.task(900)["state"] == "cancelled"
    for file in (stack.state / "journal.db", stack.ledger.data / "ledger.db"):
        with closing(sqlite3.connect(file)) as database:
            assert database.execute("SELECT count(*) FROM tasks").fetchone() == (0,)
    stack.daemon.site("resume")
    stack.acme.submit("true", f"--dependency=afterany:{job.id}_900").completes()
