"""The rows for files: many small ones into a job, and a large one to the site and back."""

import filecmp
import os
import time
from collections.abc import Iterator
from statistics import median

from rig import PATIENCE, SUBMITTED, Figure, Rig, mib, rig, seconds_for
from harness.system import run  # rig has put it on the path.

ROUNDS = 3


def small_files_seconds(site: Rig, count: int, name: str) -> tuple[float, float]:
    """Until the job is in Slurm's queue, and for a local copy."""
    desk = site.acme.cwd
    for number in range(count):
        file = desk / name / str(number % 40) / str(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.urandom(2000))
    os.sync()
    copy = seconds_for(lambda: run("sh", "-c", f"cp -r {name} {name}.copy && sync", cwd=desk))
    job = site.acme.prepare("true")
    earlier, began = len(site.logged(SUBMITTED)), time.time()
    job.submit(f"--send={name}")
    return site.await_logged(SUBMITTED, earlier + 1)[-1] - began, copy


def small_files(part: float) -> Iterator[Figure]:
    count = int(4000 * part)
    with rig() as site:
        site.up().shut_partition().acme.work_in({})
        rounds = [small_files_seconds(site, count, f"tree{each}") for each in range(ROUNDS)]
    ours, copy = (median(each[side] for each in rounds) for side in (0, 1))
    basis = f"{ours:.2f} s; `cp -r` and `sync` {copy:.2f} s"
    yield Figure(f"{count:,} small files into a job", ours / copy, 3, basis)


def large_file(part: float) -> Iterator[Figure]:
    size = int(1024 * part)
    with rig() as site:
        desk = site.up().acme.work_in({})
        run("sh", "-c", f"head -c {size}M /dev/urandom >large; sync", cwd=desk)
        copy = "tee plain <large | sha256sum; rm plain"
        baseline = seconds_for(lambda: run("sh", "-c", copy, cwd=desk))
        env = {"SPILLWAY_LEDGER": site.ledger.url, "SPILLWAY_KEY": str(site.acme.key)}
        for what, words in (
            (f"{size:,} MiB up, to a copy through `sha256sum`", ["put", "large"]),
            ("The same file again", ["put", "large"]),
            ("The same file down", ["get", "large", "copy"]),
        ):
            os.sync()
            timed = ("/usr/bin/time", "-f", "%e %M", site.bin / "spillway", "files", *words)
            done = run(*timed, "--quiet", env=env, cwd=desk, timeout=PATIENCE)
            seconds, kib = map(float, done.stderr.split()[-2:])
            others = max(mib(pid, "VmHWM") for pid in (*site.processes(), site.ledger.process.pid))
            basis = (
                f"{seconds:.1f} s; the copy {baseline:.1f} s; peaks of {kib / 1024:.0f} MiB in the"
                f" client and {others:.0f} MiB elsewhere"
            )
            yield Figure(what, seconds / baseline, 1.2, basis)
        assert filecmp.cmp(desk / "large", desk / "copy", shallow=False)
