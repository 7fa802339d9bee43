"""The ledger on PostgreSQL: moving there, several ledgers, and a database that fails."""

import json
import os
import re
import signal
import subprocess

import pytest

from harness.bills import micros
from harness.manual import first_block_of
from harness.postgres import Cluster
from harness.relay import Relay
from harness.system import BUILD, CHECKOUT, PATH, Program, run, stays, wait_for


@pytest.fixture
def cluster(fresh):
    return Cluster(fresh.cleanup, "--fsync=on")


def serves(ledger):
    wait_for("the ledger to serve", lambda: ledger.health() == 200)


def test_the_demos_market_moves_under_a_running_job_by_the_manual(cluster, tmp_path):
    demo = (CHECKOUT / "deploy/demo",)
    output = run(*demo, "--keep", env={"SPILLWAY_BUILD": str(BUILD)}).stdout
    folder = re.search(r"/tmp/spillway-demo\.\w+", output)[0]
    ledger = Program(tmp_path / "ledger.log")

    def shell(script, check=True):
        return run("bash", "-ec", f". {folder}/env; {script}", check=check).stdout.strip()

    try:
        waits = f"until [ -e {folder}/moved ]; do sleep 0.5; done; echo through"
        job = shell(f"spillway submit --time=10 --wrap '{waits}'")
        wait_for("the job", lambda: '"running"' in shell(f"spillway show {job} --json"))
        books = f"spillway ledger balances --key {folder}/keys/admin.key"
        before = shell(books)
        shell(f"kill $(<{folder}/ledger.pid); flock {folder}/ledger true")

        steps = first_block_of("docs/market/postgresql.md", "sh")
        for theirs, ours in (
            ("/var/lib/spillway-ledger", f"{folder}/ledger"),
            ("postgresql://spillway@db1,db2/market", cluster.url),
            ("127.0.0.1:7420", shell("echo ${SPILLWAY_LEDGER#http://}")),
            ("admin.key.pub", f"{folder}/keys/admin.key.pub"),
            ("\nspillway-ledger --database", "\nexec spillway-ledger --database"),
        ):
            assert theirs in steps
            steps = steps.replace(theirs, ours)
        ledger.env = cluster.env
        ledger.launch("bash", "-ec", f". {folder}/env; {steps}")
        ledger.await_ready(lambda: "may not survive a failover" in ledger.log)
        assert "5 rows agree in jobs" in ledger.log and "balance in both" in ledger.log
        assert shell(books) == before

        assert shell(f"touch {folder}/moved; spillway wait {job}; spillway logs {job}") == "through"
        assert "The books balance" in shell(books)
        assert "move" in shell(books.replace("balances", "audit"))
        again = run(BUILD / "bin/spillway-ledger", "--data", f"{folder}/ledger", check=False)
        assert "has moved to PostgreSQL" in again.stderr
    finally:
        ledger.close()
        run(*demo, "--stop", folder)


def test_a_move_changes_nothing_unless_all_is_well_and_no_password_is_shown(fresh, cluster):
    stack = fresh.start_market()

    def attempt(*options, env=cluster.env):
        return run(*stack.ledger.command(*options), env=env, check=False).stderr

    assert "another" in attempt("--move-to", cluster.url)
    stack.ledger.stop()
    for password in ("hunter2", "hunter2/x", "hun%zzter2", "hun@ter2"):
        said = attempt("--move-to", cluster.url.replace("@", f":{password}@"))
        assert "URL" in said and "hun" not in said and "ter2" not in said
    said = attempt("--move-to", cluster.url, env={"PGPASSWORD": "hunter2"})
    assert "password authentication failed" in said and "hunter2" not in said
    assert "--move-to" in attempt("--database", cluster.url)

    other = stack.add_ledger(cluster)
    other.start()
    assert "is serving" in attempt("--move-to", cluster.url)
    other.stop()
    assert "other books" in attempt("--move-to", cluster.url)
    assert cluster.password not in other.log
    stack.ledger.start()
    assert stack.acme.balance() == (micros(1000), 0)


def test_one_ledger_serves_and_another_takes_over_when_it_dies_or_freezes(fresh, cluster):
    first, second = fresh.use_postgres(cluster)
    stack = fresh.up()
    second.start()
    assert (first.health(), second.health()) == (200, 503)
    job = stack.acme.submit().running()
    first.kill()
    stack.acme.submit("true").completes()
    first.start()
    stays("the second serves", lambda: (first.health(), second.health()) == (503, 200), 2)
    assert stack.acme("login").startswith(second.url)

    relay = Relay(stack, second.port)

    def freeze_once(request):
        if "/credits" in request and not relay.count("POST /v1/credits"):
            second.signal(signal.SIGSTOP)

    relay.fate = freeze_once
    credit = ("ledger", "credit", "acme", "5", "--reference=frozen", f"--ledger={relay.url}")
    stuck = stack.admin.in_background(*credit)
    wait_for("the call", lambda: relay.count("POST /v1/credits"))
    serves(first)
    second.signal(signal.SIGCONT)
    assert stuck.wait() == 1 and second.health() == 503
    assert "no longer serving" in second.log
    job.completes()
    stack.audit()


def test_a_commit_whose_answer_is_lost_takes_effect_once(fresh, cluster):
    relay = Relay(fresh, cluster.primary.port)
    fresh.use_postgres(cluster)
    fresh.ledger.database = f"postgresql://spillway@{relay.url.removeprefix('http://')}/market"
    stack = fresh.start_market()
    relay.sent, lost = bytearray(), []

    def lose_the_commit(data):
        if b"once-only" in relay.sent and b"COMMIT" in data and not lost:
            lost.append(data)
            raise ConnectionResetError
        return data

    relay.watch = lose_the_commit
    said = stack.admin.attempt("ledger", "credit", "acme", "5", "--reference=once-only", check=True)
    assert lost and "trying again" in said.stderr
    assert stack.acme.balance() == (micros(1005), 0)
    assert stack.admin("ledger", "audit").count("once-only") == 1


def test_a_database_that_is_down_gives_503_and_a_promoted_standby_has_everything(fresh, cluster):
    ledger, _ = fresh.use_postgres(cluster.replicated())
    stack = fresh.up()
    assert "survives a failover" in ledger.log
    job = stack.acme.submit().running()
    cluster.primary.stop()
    wait_for("the outage", lambda: ledger.health() == 503)
    assert json.loads(stack.acme.refusal("balance", "--json"))["reason"] == "unavailable"
    cluster.primary.start()
    serves(ledger)

    last = stack.acme.submit("true")
    cluster.fail_over()
    cluster.standby.follow(cluster.primary)
    serves(ledger)
    assert int(stack.acme.submit("true").id) > int(last.id)
    last.reaches("completed")
    job.completes()
    stack.audit()


def test_after_a_standby_that_was_not_synchronous_no_id_is_given_out_again(fresh, cluster):
    ledger, _ = fresh.use_postgres(cluster.replicated())
    stack = fresh.up()
    tenants = "SELECT count(*) FROM spillway.offerings"
    wait_for("the standby", lambda: cluster.standby.sql(tenants) == "1")
    cluster.standby.stop()
    cluster.primary.sql("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
    serves(ledger)
    job = stack.acme.submit().running()
    cluster.primary.crash()
    cluster.standby.start()
    cluster.standby.promote()
    wait_for("the takeover", lambda: "as after a restore" in ledger.log)
    wait_for("the job to come back", lambda: stack.acme.attempt("show", job.id).returncode == 0)
    assert int(stack.acme.submit("true").id) > 100_000
    job.completes()
    stack.audit()


def test_a_backup_is_restored_into_postgresql_or_into_a_folder(fresh, cluster):
    ledger, _ = fresh.use_postgres(cluster)
    stack = fresh.up()
    stack.acme.submit("sleep 1; printf 'a\\000\\377'").completes()
    file = stack.dir / "monday.db"

    def manage(*options, check=True):
        return run(*ledger.command(*options), env=cluster.env, check=check)

    def log():
        with stack.acme.in_background("logs", "1") as command:
            return command.stdout.buffer.read()

    assert log() == b"a\0\xff"
    manage("--backup", file)
    assert manage("--backup", file, check=False).returncode == 1
    assert os.stat(file).st_mode & 0o777 == 0o600 and not list(stack.dir.glob("monday.db.*"))
    job = stack.acme.submit().running()
    assert "stop all" in manage("--restore", file, check=False).stderr
    for ledger.database in (cluster.url, None):
        ledger.stop()
        manage("--restore", file)
        ledger.start()
        wait_for("the job to come back", lambda: stack.acme.attempt("show", job.id).returncode == 0)
        assert log() == b"a\0\xff"
    job.completes()
    stack.audit()


@pytest.mark.slow
def test_a_short_run_of_the_markets_faults_keeps_the_promises():
    command = [CHECKOUT / "tests/faults/market", "--jobs=40", "--faults=6"]
    subprocess.run(command, env=PATH | {"SPILLWAY_BUILD": str(BUILD)}, check=True, timeout=900)
