"""An installation to measure, and the instruments."""

import atexit
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness.stack import USERS, Stack  # noqa: E402
from harness.system import BUILD, Process, run, wait_for  # noqa: E402

PATIENCE = 3600
SUBMITTED = r"_slurm_rpc_submit_batch_job: JobId=(\d+)"
COMPLETED = r"_job_complete: JobId=(\d+) done"


@dataclass
class Figure:
    what: str
    value: float
    target: float | None
    basis: str
    unit: str = "×"
    at_least: bool = False

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.value >= self.target if self.at_least else self.value <= self.target

    def __str__(self) -> str:
        sign = "≥" if self.at_least else "≤"
        target = "none" if self.target is None else f"{sign} {self.target:g}{self.unit}"
        value = f"{self.value:.3g}{self.unit}{'' if self.met else ' (short)'}"
        return f"| {self.what} | {target} | {value} | {self.basis} |"


def ms(seconds: float) -> str:
    return f"{1000 * seconds:.1f} ms"


def seconds_for(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    return statistics.median(seconds_for(work) for _ in range(rounds))


def tool(name: str, *words: object, env: dict[str, str] | None = None) -> list[list[float]]:
    done = run(BUILD / f"tests/bench-{name}", *words, env=env, timeout=PATIENCE)
    return [[float(word) for word in line.split()] for line in done.stdout.splitlines()]


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in tasks) / 1e9


def mib(pid: int, field: str) -> float:
    return int(Process(pid).status[field][0]) / 1024


class Rig(Stack):
    def __init__(self) -> None:
        super().__init__()
        self.config["limits"]["max_jobs"] = 50_000
        self.credit[self.acme] = 1_000_000

    def remove_folder(self) -> None:
        """No row should pay for the one before: for minutes, ext4 searches past freed inodes."""
        atexit.register(super().remove_folder)

    def shut_partition(self) -> "Rig":
        """Slurm still takes jobs, and starts none."""
        self.lab.update("PartitionName=batch", "State=DOWN")
        return self

    def load(self, how: str, count: int, figure: int) -> list[list[float]]:
        return tool("load", how, self.ledger.url, self.acme.key, count, figure)

    def post(self, count: int, clients: int = 32) -> list[float]:
        """When it began and ended."""
        return self.load("post", count, clients)[0]

    def bare_rate(self, count: int) -> float:
        lab = {"SLURM_CONF": str(self.lab.conf), "SLURM_LAB_DIR": str(self.lab.dir)}
        return count / tool("floor", count, env=lab)[0][0]

    def sbatch_loop(self, count: int, pause: float = 0) -> list[float]:
        """The seconds of each call, by a shell's clock, so that Python adds nothing."""
        call = "a=$EPOCHREALTIME; sbatch -Q -t1 --wrap=true || exit; echo $a $EPOCHREALTIME"
        loop = f"for ((i = 0; i < {count}; ++i)); do {call}{f'; sleep {pause}' * bool(pause)}; done"
        how = {"user": USERS["zenith"], "cwd": self.marks, "timeout": PATIENCE}
        lines = self.lab("bash", "-c", loop, **how).splitlines()
        return [float(end) - float(start) for start, end in map(str.split, lines)]

    def sbatch_seconds(self) -> float:
        return statistics.median(self.sbatch_loop(50, pause=0.02))

    def logged(self, pattern: str) -> dict[int, float]:
        """When the controller logged it, by job. It cuts times off at the millisecond."""
        log = (self.lab.dir / "log/slurmctld.log").read_text()
        found = re.findall(rf"^\[(\S+)\] {pattern}", log, re.MULTILINE)
        return {int(job): datetime.fromisoformat(at).timestamp() + 0.0005 for at, job in found}

    def await_logged(self, pattern: str, count: int) -> list[float]:
        """The times of the first so many."""

        def is_logged() -> bool:
            log = self.lab.dir / "log/slurmctld.log"
            return int(run("grep", "-cP", pattern, log, check=False).stdout) >= count

        wait_for("the controller's log", is_logged, PATIENCE)
        return sorted(self.logged(pattern).values())[:count]

    def await_settled(self) -> None:
        wait_for("settlement", lambda: self.acme.balance()[1] == 0, PATIENCE)

    def processes(self) -> list[int]:
        return [self.daemon.process.pid, *(child.pid for child in self.daemon.children())]

    def write_records(self, count: int, ledger: str = "bench") -> Path:
        file: Path = self.dir / "records.jws"
        with open(file, "w") as out:
            words = [BUILD / "tests/bench-records", "write", self.site.key, str(count), ledger]
            subprocess.run(words, stdout=out, check=True)
        return file


def controllers_calls(site: Rig, kinds: str = r"\w+") -> tuple[Counter[str], float]:
    """By kind, how many it has had and the seconds that they took."""
    pattern = rf"(REQUEST_{kinds}) +\( *\d+\) count:(\d+) +ave_time:\d+ +total_time:(\d+)"
    found = [each for each in re.findall(pattern, site.lab("sdiag")) if "STATS" not in each[0]]
    calls = Counter({kind: int(count) for kind, count, _ in found})
    return calls, sum(int(micros) for _, _, micros in found) / 1e6


@contextmanager
def rig() -> Iterator[Rig]:
    os.sync()
    made = Rig()
    try:
        yield made
    finally:
        made.close()
