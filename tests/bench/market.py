"""The rows for a ledger on PostgreSQL, which is on the same machine and has no standby."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from rig import PATIENCE, SUBMITTED, Figure, Rig, ms, rig, tool
from history import add_past_jobs
from harness.postgres import Cluster  # rig has put it on the path.
from harness.system import BUILD, run, wait_for


@contextmanager
def offering_site(on_postgres: bool) -> Iterator[Rig]:
    with rig() as site:
        if on_postgres:
            site.ledger.use(Cluster(site.cleanup))
        yield site.up().shut_partition()


def postgresql_takeover(part: float) -> Iterator[Figure]:
    with rig() as site:
        serving, waiting = site.use_postgres(Cluster(site.cleanup))
        site.start_market()
        pauses = []
        for _ in range(max(int(10 * part), 1)):
            waiting.start()
            time.sleep(1)
            began = time.monotonic()
            serving.kill()
            while site.acme.attempt("balance").returncode:
                pass
            pauses.append(time.monotonic() - began)
            serving, waiting = waiting, serving
    basis = f"the longest of {len(pauses)}; the median {median(pauses):.2f} s"
    yield Figure(
        "PostgreSQL: a killed ledger to the next call served", max(pauses), 10, basis, " s"
    )


def postgresql_posting(part: float) -> Iterator[Figure]:
    count = int(10_000 * part)

    def rate(on_postgres: bool) -> float:
        with offering_site(on_postgres) as site:
            site.daemon.stop()
            began, ended = site.post(count)
            return count / (ended - began)

    sqlite, ours = rate(False), rate(True)
    basis = f"{ours:,.0f} a second; SQLite {sqlite:,.0f}"
    yield Figure("PostgreSQL: posting from 32 clients", ours / sqlite, 0.5, basis, at_least=True)


def call_seconds(past: int) -> list[float]:
    with offering_site(False) as site:
        site.daemon.stop()
        site.ledger.stop()
        add_past_jobs(site, past)
        cluster = Cluster(site.cleanup)
        run(*site.ledger.command("--move-to", cluster.url), env=cluster.env, timeout=PATIENCE)
        cluster.primary.sql("VACUUM ANALYZE", "CHECKPOINT")  # As years of use would have.
        site.ledger.use(cluster).start()
        rounds = tool("load", "calls", site.ledger.url, site.acme.key, 201, 0)
    return [median(column) for column in zip(*rounds)]


def postgresql_past(part: float) -> Iterator[Figure]:
    count = int(1_000_000 * part)
    few, many = call_seconds(1000), call_seconds(count)
    for what, small, large in zip(("a page of jobs", "a balance", "a post"), few, many):
        basis = f"{ms(large)}; {ms(small)} with 1,000"
        yield Figure(f"PostgreSQL, {count:,} past jobs: {what}", large / small, 2, basis)


def fetch_seconds(site: Rig, count: int) -> float:
    """From the call that posts a job until the daemon has got it into Slurm."""
    earlier = len(site.logged(SUBMITTED))
    posts = site.load("trickle", count, 100)
    arrivals = site.await_logged(SUBMITTED, earlier + count)[earlier:]
    return median(arrival - post[3] for arrival, post in zip(arrivals, posts))


def postgresql_many_sites(part: float) -> Iterator[Figure]:
    count = int(1000 * part)
    with offering_site(True) as site:
        alone = fetch_seconds(site, 200)
        words = [
            BUILD / "tests/bench-load",
            "sites",
            site.ledger.url,
            site.admin.key,
            str(count),
            "0",
        ]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as others:
            assert others.stdout and others.stdout.readline() == b"polling\n"
            connections = ("ss", "-Htn", f"sport = :{site.ledger.port}")
            wait_for("their polls", lambda: run(*connections).stdout.count("\n") >= 2 * count)
            crowded = fetch_seconds(site, 300)
            assert others.poll() is None
    basis = f"{ms(crowded)}; {ms(alone)} alone"
    yield Figure(
        f"PostgreSQL, {count:,} sites long-polling: post to Slurm", crowded / alone, 2, basis
    )
