"""The rows of docs/contributor/performance.md. `part` is the fraction of the full size."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median, quantiles

from busy import balances, dependencies, large_scripts, local_queue, many_tenants
from history import add_history
from local_users import local_users
from market import postgresql_many_sites, postgresql_past, postgresql_posting, postgresql_takeover
from rig import COMPLETED, PATIENCE, SUBMITTED, Figure, Rig, cpu_seconds, median_seconds, mib
from rig import controllers_calls, ms, rig, seconds_for, tool

from streams import streams
from transfers import large_file, small_files
from harness.system import BUILD, run, wait_for  # rig has put it on the path.

POLL_SECONDS = 0.5  # The daemon's interval while it has jobs and the controller is quick.


def dispatch_delays(site: Rig, count: int) -> list[float]:
    earlier = len(site.logged(SUBMITTED))
    posts = site.load("trickle", count, 100)
    arrivals = site.await_logged(SUBMITTED, earlier + count)[earlier:]
    return [arrival - acknowledged for arrival, (_, acknowledged, *_) in zip(arrivals, posts)]


def dispatch(part: float) -> Iterator[Figure]:
    with rig() as site:
        sbatch = site.up().shut_partition().sbatch_seconds()
        delays = dispatch_delays(site, int(300 * part))
        middle, tail = median(delays), quantiles(delays, n=100, method="inclusive")[98]
        what = "Ledger's acknowledgement to job in Slurm"
        yield Figure(f"{what}, median", middle / sbatch, 1, f"{ms(middle)}; `sbatch` {ms(sbatch)}")
        yield Figure(f"{what}, p99", tail / sbatch, 5, ms(tail))

        words = [BUILD / "tests/bench-load", "sites", site.ledger.url, site.admin.key, "200", "0"]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as others:
            assert others.stdout and others.stdout.readline() == b"polling\n"
            time.sleep(2)
            crowded = median(dispatch_delays(site, int(300 * part)))
            assert others.poll() is None
        yield Figure("The same median, 200 sites long-polling", crowded / middle, 2, ms(crowded))


def settling(part: float) -> Iterator[Figure]:
    with rig() as site:
        jobs = site.up().load("follow", int(40 * part), 600)
        ends = site.await_logged(COMPLETED, len(jobs))
        lag = median(settled - end for end, (_, _, settled, _) in zip(ends, jobs))
        allowed = POLL_SECONDS + 5 * site.shut_partition().sbatch_seconds()
        basis = f"{ms(lag)}; one poll and five `sbatch` {ms(allowed)}"
        yield Figure("A job's end in Slurm to settled, median", lag / allowed, 1, basis)


def bare_rate(count: int) -> float:
    with rig() as site:
        site.start_slurm()
        return site.shut_partition().bare_rate(count)


def watching(site: Rig, count: int, seconds: float) -> Figure:
    time.sleep(seconds / 3)
    calls, busy = controllers_calls(site)
    time.sleep(seconds)
    later_calls, later_busy = controllers_calls(site)
    calls = later_calls - calls
    cycles = calls["REQUEST_BUILD_INFO"] - calls["REQUEST_NODE_INFO"]  # Less the surveys.
    basis = f"{cycles} cycles in {seconds:.0f} s, and {calls.total()} calls in all"
    return Figure(
        f"Watching {count:,} jobs: controller's time",
        100 * (later_busy - busy) / seconds,
        2,
        basis,
        "%",
    )


def backlog(part: float) -> Iterator[Figure]:
    count = int(10_000 * part)
    bare = bare_rate(count)
    with rig() as site:
        loop = count / sum(site.start_slurm().shut_partition().sbatch_loop(count))
    with rig() as site:
        site.up().shut_partition().daemon.stop()
        began, ended = site.post(count)
        posting = count / (ended - began)
        basis = f"{posting:,.0f} a second; libslurm {bare:,.0f}"
        yield Figure(
            "Posting from 32 clients, to libslurm", posting / bare, 5, basis, at_least=True
        )

        began = time.time()
        site.daemon.launch(*site.daemon.command())
        first, *_, last = site.await_logged(SUBMITTED, count)
        rate = count / (last - began)
        what = f"A backlog of {count:,} into Slurm"
        basis = f"{rate:,.0f} a second; {count / (last - first):,.0f} from the first submit on"
        yield Figure(f"{what}, to libslurm", rate / bare, 1, basis, at_least=True)
        basis = f"the loop {loop:,.0f} a second"
        yield Figure(f"{what}, to an `sbatch` loop", rate / loop, 5, basis, at_least=True)
        if part == 1:
            yield watching(site, count, 60)


def short_jobs(part: float) -> Iterator[Figure]:
    count = int(500 * part)
    with rig() as site:
        site.start_slurm()
        began = time.time()
        site.sbatch_loop(count)
        direct = site.await_logged(COMPLETED, count)[-1] - began
    with rig() as site:
        began, _ = site.up().post(count, clients=1)
        site.await_logged(COMPLETED, count - 8)
        for id in range(count, count - 20, -1):
            site.acme("wait", id)
        site.await_settled()
        ours = time.time() - began
        assert {job["state"] for job in site.jobs().values()} == {"completed"}
    basis = f"{ours:.1f} s; directly {direct:.1f} s"
    yield Figure(f"{count} short jobs from post to settled", ours / direct, 1.15, basis)


def idle(part: float) -> Iterator[Figure]:
    with rig() as site:
        site.up().load("follow", 3, 0)
        time.sleep(45 * part)
        before = {pid: cpu_seconds(pid) for pid in site.processes()}
        seconds = seconds_for(lambda: time.sleep(60 * part))
        pids = site.processes()
        used = sum(cpu_seconds(pid) - before.get(pid, 0) for pid in pids)
        rollups = "".join(open(f"/proc/{pid}/smaps_rollup").read() for pid in pids)
        memory = sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.MULTILINE))) / 1024
        yield Figure("Idle daemon: of a core", 100 * used / seconds, 0.5, "with its children", "%")
        basis = f"PSS of all {len(pids)} processes; `spillwayd` has an RSS of"
        yield Figure(
            "Idle daemon: memory", memory, 30, f"{basis} {mib(pids[0], 'VmRSS'):.0f} MiB", " MiB"
        )


def under_load(waiting: int, records: int) -> tuple[dict[str, float], float]:
    """The seconds for each task, and the daemon's peak in MiB."""
    with rig() as site:
        site.config["limits"]["max_jobs"] = 1
        site.up().shut_partition()
        if records:
            site.daemon.stop()
            site.ledger.stop()
            add_history(site, records)
            site.ledger.start()
            site.daemon.start()
        site.post(waiting + 1)

        def is_quiet() -> bool:
            status = site.daemon.status()
            return status["jobs"]["waiting"] == waiting and not status["markets"][0]["unsent"]

        wait_for("the backlog to reach the site", is_quiet, PATIENCE)
        peak = mib(site.daemon.process.pid, "VmHWM")
        times = {"a page of `jobs`": median_seconds(lambda: site.acme("jobs"), 21)}

        def admit(total: int, start: Callable[[], object]) -> float:
            site.config["limits"]["max_jobs"] = total
            began = time.time()
            start()
            return site.await_logged(SUBMITTED, total)[-1] - began

        def restart(total: int) -> float:
            site.daemon.stop()
            return admit(total, lambda: site.daemon.launch(*site.daemon.command()))

        times["a restart to the next submit"] = median(restart(total) for total in range(2, 7))
        batch = waiting // 200 if records else waiting // 20
        times[f"admitting {batch}"] = admit(6 + batch, site.daemon.reload)
        return times, max(peak, mib(site.daemon.process.pid, "VmHWM"))


def scale(part: float) -> Iterator[Figure]:
    waiting, records = int(100_000 * part), int(1_000_000 * part)
    small, _ = under_load(waiting // 10, 0)
    large, peak = under_load(waiting, records)
    yield Figure(f"{waiting:,} waiting, {records:,} records: daemon", peak, 256, "its peak", " MiB")
    for task, seconds in large.items():
        basis = f"{ms(seconds)}; {ms(small[task])} with a tenth of the backlog and no past"
        yield Figure(f"The same: {task}", seconds / small[task], 2, basis)


def verifying(part: float) -> Iterator[Figure]:
    with rig() as site:

        def verify(count: int) -> tuple[Path, float, float]:
            file = site.write_records(count)
            words = (site.bin / "spillway", "usage", "verify", file, "--key", site.site.public_key)
            done = run("/usr/bin/time", "-f", "%e %M", *words, timeout=PATIENCE)
            seconds, kib = map(float, done.stderr.split()[-2:])
            return file, seconds, kib / 1024

        count = int(1_000_000 * part)
        _, _, small = verify(count // 10)
        file, seconds, large = verify(count)
        bare = tool("records", "floor", site.site.key, file)[0][0]
    basis = f"{count / seconds:,.0f} a second; libsodium {count / bare:,.0f}"
    yield Figure(f"`usage verify`, {count:,} records", bare / seconds, 0.7, basis, at_least=True)
    basis = f"{large:.0f} MiB; {small:.0f} MiB for a tenth"
    yield Figure("The same: memory", large / small, 1.1, basis)


ROWS = {
    row.__name__: row
    for row in (dispatch, settling, backlog, short_jobs, idle, scale, verifying)
    + (local_queue, dependencies, large_scripts, many_tenants, balances)
    + (small_files, large_file, streams, local_users)
    + (postgresql_takeover, postgresql_posting, postgresql_past, postgresql_many_sites)
}
