"""The rows for a busy site: a long queue, many dependencies, large scripts and many tenants."""

import ctypes
import http.client
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

from history import opened
from rig import COMPLETED, PATIENCE, Figure, Rig, controllers_calls, cpu_seconds, mib, ms, rig
from rig import seconds_for

from harness.market import Party  # rig has put it on the path.
from harness.system import run, wait_for

ROUNDS = 9
QUERIES = r"\w+_INFO"
NEW_MOUNT_NAMESPACE = 0x20000


def queue_local_jobs(site: Rig, count: int) -> None:
    """A change to some of an array's tasks makes each a record, far sooner than a submit would."""
    for _ in range(count // 1000):
        array = site.lab("sbatch", "--parsable", "--hold", "--array=0-1000", "--wrap=true").strip()
        site.lab.update(f"JobId={array}_[0-999]", "Comment=local")


def cancel_seconds(site: Rig) -> float:
    job = site.acme.submit().running()
    time.sleep(1)
    return seconds_for(lambda: (job.cancel(), site.acme.attempt("wait", job.id)))


def settling_seconds(site: Rig) -> float:
    earlier = len(site.logged(COMPLETED))
    jobs = site.load("follow", ROUNDS, 1000)
    ends = site.await_logged(COMPLETED, earlier + ROUNDS)[earlier:]
    return median(settled - end for end, (_, _, settled) in zip(ends, jobs))


def link_seconds(site: Rig) -> float:
    last = first = site.acme.submit("true", "--hold")
    for _ in range(ROUNDS):
        last = site.acme.submit("true", f"--dependency=afterok:{last.id}")
    site.acme("release", first.id)
    site.acme("wait", first.id)
    return seconds_for(lambda: site.acme("wait", last.id)) / ROUNDS


def delays(site: Rig) -> dict[str, float]:
    return {
        "cancel to final": median(cancel_seconds(site) for _ in range(ROUNDS)),
        "end to settled": settling_seconds(site),
        "one link of a chain": link_seconds(site),
    }


def until_next_census(site: Rig, work: Callable[[], object]) -> None:
    censuses = site.lab.calls()["REQUEST_JOB_INFO"]
    while site.lab.calls()["REQUEST_JOB_INFO"] == censuses:
        work()


def noticing_seconds(site: Rig) -> float:
    """Until a market job is told to yield, from just after the daemon has read the queue."""
    site.config["site"]["local_jobs"] = "yield"
    site.daemon.reload()
    site.acme.submit("linger", "-pbatch", "-N2", "--exclusive").running()
    until_next_census(site, lambda: time.sleep(0.2))
    site.lab("sbatch", "-o/dev/null", "--wrap=true")
    return seconds_for(lambda: wait_for("the yield", lambda: site.daemon.audit("yielded"), 300))


def local_queue(part: float) -> Iterator[Figure]:
    count = int(50_000 * part)
    with rig() as site:
        empty = delays(site.up())
        queue_local_jobs(site, count)
        assert len(site.lab("squeue", "-ho%i", "--array").split()) >= count
        time.sleep(10)
        # The time is counted over whole periods of the census, and all of it is busy.
        until_next_census(site, lambda: cancel_seconds(site))
        before, own_before = controllers_calls(site)[1], controllers_calls(site, QUERIES)[1]
        began = time.perf_counter()
        busy = delays(site)
        until_next_census(site, lambda: cancel_seconds(site))
        seconds = time.perf_counter() - began
        after, own_after = controllers_calls(site)[1], controllers_calls(site, QUERIES)[1]
        worker = max(mib(each.pid, "VmHWM") for each in site.daemon.workers())
        noticing = noticing_seconds(site)
    for what, each in busy.items():
        basis = f"{ms(each)}; {ms(empty[what])} on an empty queue"
        yield Figure(f"{count:,} local jobs: {what}", each / empty[what], 2, basis)
    basis = f"the largest worker peaked at {worker:.0f} MiB"
    share = 100 * (own_after - own_before) / seconds
    yield Figure("The same: controller's time for the daemon's queries", share, 2, basis, "%")
    basis = "with the jobs' own submits, cancels and ends"
    yield Figure("The same: for all calls", 100 * (after - before) / seconds, 2, basis, "%")
    yield Figure("The same: a local job's need is noticed", noticing, 30, "at the worst", " s")


def cpu_for_jobs(count: int, has_dependent: bool) -> float:
    with rig() as site:
        site.up().daemon.stop()
        site.post(count)
        ids = ":".join(str(id) for id in range(1, count + 1))
        last = site.acme.submit("true", *[f"--dependency=afterok:{ids}"] * has_dependent)
        site.daemon.start()
        site.acme.attempt("wait", last.id, check=True, timeout=PATIENCE)
        site.await_settled()
        return cpu_seconds(site.daemon.process.pid)


def dependencies(part: float) -> Iterator[Figure]:
    count = int(1000 * part)
    plain, awaited = cpu_for_jobs(count, False), cpu_for_jobs(count, True)
    basis = f"{awaited:.1f} s; {plain:.1f} s with no dependency"
    yield Figure(f"A job that depends on {count:,}: daemon's CPU", awaited / plain, 1.5, basis)


def large_scripts(part: float) -> Iterator[Figure]:
    count = int(40 * part)
    with rig() as site:
        pid = site.up().shut_partition().daemon.process.pid
        idle = mib(pid, "VmRSS")
        body = ("#" * 1023 + "\n") * 4090
        jobs = [site.acme.submit(body, "--hold") for _ in range(count)]
        for job in jobs:
            site.acme("release", job.id)
        for job in jobs:
            job.reaches("pending")
        time.sleep(3)
        basis = f"its peak; {mib(pid, 'VmRSS'):.0f} MiB after, and {idle:.0f} MiB before"
        yield Figure(
            f"{count} jobs with 4 MiB scripts: daemon", mib(pid, "VmHWM"), 100, basis, " MiB"
        )


def add_unix_users(site: Rig, names: list[str]) -> None:
    """Only this process and its children see them."""
    if ctypes.CDLL(None, use_errno=True).unshare(NEW_MOUNT_NAMESPACE) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a mount namespace")
    run("mount", "--make-rprivate", "/")
    users = (f"{name}:x:{uid}:100::/:/bin/sh\n" for uid, name in enumerate(names, 40_000))
    (site.dir / "passwd").write_text(Path("/etc/passwd").read_text() + "".join(users))
    run("mount", "--bind", site.dir / "passwd", "/etc/passwd")
    site.cleanup.callback(run, "umount", "/etc/passwd")


def many_tenants(part: float) -> Iterator[Figure]:
    names = [f"tenant{number}" for number in range(int(1000 * part))]
    with rig() as site:
        add_unix_users(site, names)
        tenants = [Party(site, name) for name in names]
        for tenant in tenants:
            site.credit[tenant] = 10
            site.config["tenants"][tenant.name] = {"key": tenant.public_key, "user": tenant.name}
        site.up().daemon.stop()
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(lambda tenant: str(tenant("submit", "-t1", "--wrap=true")), tenants))
        site.daemon.start()
        most = 0

        def is_done() -> bool:
            nonlocal most
            most = max(most, len(site.daemon.children()))
            return not site.daemon.status()["jobs"]["active"] and len(
                site.logged(COMPLETED)
            ) == len(names)

        seconds = seconds_for(lambda: wait_for("the jobs", is_done, PATIENCE))
        assert all(tenant.json("jobs")[0]["state"] == "completed" for tenant in tenants)
    basis = f"their jobs all completed in {seconds:.0f} s"
    yield Figure(f"{len(names):,} tenants at once: child processes", most, 65, basis, "")


def slowest_percent(site: Rig, beside: Callable[[], object]) -> float:
    """The p99 of small calls, one each millisecond, for as long as `beside` runs."""
    other = threading.Thread(target=beside)
    other.start()
    times = []
    with closing(http.client.HTTPConnection(site.ledger.url.removeprefix("http://"))) as ledger:
        due = time.perf_counter()
        while other.is_alive():
            ledger.request("GET", "/v1/info")
            ledger.getresponse().read()
            # A call that was held up has held up those that were due meanwhile.
            now = time.perf_counter()
            while due < now:
                times.append(now - due)
                due += 0.001
            time.sleep(due - now)
    return quantiles(times, n=100)[98]


def balances(part: float) -> Iterator[Figure]:
    count = int(1_000_000 * part)
    with rig() as site:
        site.start_market().ledger.stop()
        with opened(site.ledger.data / "ledger.db") as books:
            accounts = ("available/acme", "available/zenith")
            books.executemany(
                "INSERT INTO transfers (at, period, heading, purpose, source, destination, amount)"
                " VALUES (0, '2026-01', 'hold', 'hold', ?, ?, 1)",
                [accounts, accounts[::-1]] * (count // 2),
            )
        site.ledger.start()

        def for_five_seconds(*words: str) -> None:
            until = time.monotonic() + 5
            while time.monotonic() < until:
                site.admin(*words)

        quiet = slowest_percent(site, lambda: for_five_seconds("offers"))
        loaded = slowest_percent(site, lambda: for_five_seconds("ledger", "balances"))
    what = f"`ledger balances` on {count:,} transfers: other calls' p99"
    yield Figure(what, loaded / quiet, 2, f"{ms(loaded)}; {ms(quiet)} beside `offers`")
