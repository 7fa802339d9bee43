"""The rows for the site's own users: one seeded workload, alone and beside the market."""

import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import quantiles

from rig import Figure, Rig, rig

CPUS = 32
LOAD = 0.7
SIZES = {2: 0.55, 4: 0.35, 8: 0.1}  # CPUs, by how common they are.
SHORTEST, LONGEST = 60, 180
GRACE = 5  # As short as the jobs are.
WARM_UP = 20
BACKLOG = 60


@dataclass
class LocalJob:
    arrival: float
    cpus: int
    seconds: int


@dataclass
class Outcome:
    wait: float  # The 95th percentile.
    local: float  # These three are shares of the capacity.
    market: float
    kept_idle: float  # While a local job waited.
    blocked: int  # The longest wait that the site's report lays to the market.


def workload(seconds: float) -> list[LocalJob]:
    """It starts in its steady state: what would have come before arrives at once."""
    seeded = random.Random(17)
    jobs: list[LocalJob] = []
    work = 0.0
    while work < LOAD * CPUS * seconds:
        (cpus,) = seeded.choices(list(SIZES), list(SIZES.values()))
        at = seeded.uniform(-LONGEST, seconds)
        left = round(seeded.uniform(SHORTEST, LONGEST) + min(at, 0))
        if left >= 1:
            jobs.append(LocalJob(max(at, 0), cpus, left))
            work += cpus * min(left, seconds - max(at, 0))
    return sorted(jobs, key=lambda job: job.arrival)


def post_backlog(site: Rig, count: int) -> None:
    """Every other job uses up its grace time."""
    for number in range(count):
        deaf = "trap '' TERM; " * (number % 2)
        script = f"--wrap={deaf}sleep {SHORTEST + number * 37 % (LONGEST - SHORTEST)}"
        site.acme("submit", "-c2", "-t5", "--requeue", "--ceiling=100", script)


def sample_of(site: Rig) -> tuple[int, int, int]:
    """The CPUs of local jobs, those of the market, and the rest if a local job waits."""
    rows = [line.split() for line in site.lab("squeue", "-h", "-o%u %t %C").splitlines()]
    local = sum(int(cpus) for user, state, cpus in rows if (user, state) == ("root", "R"))
    used = sum(int(cpus) for _, state, cpus in rows if state == "R")
    is_awaited = any((user, state) == ("root", "PD") for user, state, _ in rows)
    return local, used - local, CPUS - used if is_awaited else 0


def replay(policy: str | None, jobs: list[LocalJob], seconds: float) -> Outcome:
    with rig() as site:
        site.config["site"] |= {"local_jobs": policy or "equal", "grace": f"{GRACE}s"}
        site.config["partitions"] = {"all": {"cpu_hour": "0.01"}}
        site.config["limits"]["max_jobs"] = BACKLOG
        site.up("PartitionName=all Nodes=c1,c2,g1,g2 MaxTime=1-0", "MinJobAge=3600")
        site.daemon.site("drain")
        post_backlog(site, BACKLOG + int(seconds / 3) if policy else 0)

        def submit(job: LocalJob) -> str:
            options = (f"-c{job.cpus}", f"-t{job.seconds // 30 + 1}", f"--wrap=sleep {job.seconds}")
            return str(site.lab("sbatch", "--parsable", "-pall", "-o/dev/null", *options)).strip()

        for job in jobs:
            if job.arrival == 0:
                submit(job)
        site.daemon.site("resume")
        to_come = [job for job in jobs if job.arrival > 0]
        ids, samples, began = [], [], time.monotonic()
        while (now := time.monotonic() - began) < seconds:
            while to_come and to_come[0].arrival <= now:
                ids.append(submit(to_come.pop(0)))
            if now > WARM_UP:
                samples.append(sample_of(site))
            time.sleep(1 - (time.monotonic() - began) % 1)
        # One that has not started has waited at least until now.
        waits = [
            (time.time() if job["JobState"] == "PENDING" else int(job["StartTime"]))
            - int(job["SubmitTime"])
            for job in site.lab.jobs()
            if job["JobId"] in ids
        ]
        report = json.loads(site.daemon.site("report", "--json").stdout)
    local, market, kept_idle = (sum(each) / (CPUS * len(samples)) for each in zip(*samples))
    blocked = max(day["longest_local_wait_seconds"] for day in report["days"])
    return Outcome(
        quantiles(waits, n=20, method="inclusive")[-1], local, market, kept_idle, blocked
    )


def local_users(part: float) -> Iterator[Figure]:
    seconds = 600 * part
    jobs = workload(seconds)
    policies = (None, "yield", "first", "equal")
    # The jobs only sleep, so the four sites can share the machine.
    with ThreadPoolExecutor(len(policies)) as threads:
        alone, *others = threads.map(lambda policy: replay(policy, jobs, seconds), policies)
    for policy, outcome in zip(policies[1:], others):
        has_target = policy == "yield"
        yield Figure(
            f"`{policy}`: growth of local jobs' p95 wait",
            outcome.wait - alone.wait,
            GRACE + 10 if has_target else None,
            f"{outcome.wait:.0f} s; {alone.wait:.0f} s alone, for {len(jobs)} jobs;"
            f" the longest wait for market jobs alone took {outcome.blocked} s",
            " s",
        )
        yield Figure(
            f"`{policy}`: what the market fills of idle CPUs",
            100 * outcome.market / (1 - alone.local),
            80 if has_target else None,
            f"it holds {outcome.market:.0%}, and local jobs {outcome.local:.0%};"
            f" alone they hold {alone.local:.0%}; {outcome.kept_idle:.0%} idle while one waits",
            "%",
            at_least=True,
        )
