"""The faults, and the operator who puts things right again."""

import signal
import subprocess
import threading
import time
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from harness.stack import Stack

OURS = ("daemon", "worker", "ledger")
SLURMS = ("slurmctld", "slurmdbd", "munged")

Kills = list[tuple[float, float]]  # When each happened, and when the controller was back.


@dataclass
class Fault:
    part: str
    action: str
    seconds: float

    def __str__(self) -> str:
        return f"{self.action} {self.part} for {self.seconds:.1f} s"


def plan_faults(rng: Random, count: int) -> list[Fault]:
    """Each twelve faults kill and freeze every part once. Most freezes outlast a timeout."""
    kinds = [(part, action) for part in OURS + SLURMS for action in ("kill", "freeze")]
    plan: list[tuple[str, str]] = []
    while len(plan) < count:
        plan += rng.sample(kinds, len(kinds))
    longest = {"kill": 3, "freeze": 9}
    return [Fault(part, action, rng.uniform(0, longest[action])) for part, action in plan[:count]]


class Mayhem:
    """Faults overlap, but at most one each strikes the site's programs, the ledger and Slurm."""

    def __init__(self, stack: Stack, threads: Executor) -> None:
        self.stack = stack
        self.threads = threads
        self.underway: dict[str, Future[None]] = {}
        self.controller_kills: Kills = []
        self.done = threading.Event()

    def __enter__(self) -> "Mayhem":
        self.operator = self.threads.submit(self.resume_nodes)
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.operator.result()

    def resume_nodes(self) -> None:
        """A job id that is used again drains its node."""
        while not self.done.wait(3):
            with suppress(AssertionError, subprocess.TimeoutExpired):
                nodes = self.stack.lab("sinfo", "-hN", "--states=drain,down", "-o%N").split()
                if nodes:
                    self.stack.lab.update("NodeName=" + ",".join(nodes), "State=RESUME")
                    print("          resumed", *nodes, flush=True)

    def inflict(self, fault: Fault) -> None:
        area = "slurm" if fault.part in SLURMS else "ledger" if fault.part == "ledger" else "site"
        if area in self.underway:
            self.underway[area].result()
        strike = self.strike_slurm if area == "slurm" else self.strike_ours
        self.underway[area] = self.threads.submit(strike, fault)

    def finish(self) -> None:
        for fault in self.underway.values():
            fault.result()

    def strike_slurm(self, fault: Fault) -> None:
        lab, began = self.stack.lab, time.time()
        with (lab.without if fault.action == "kill" else lab.frozen)(fault.part):
            time.sleep(fault.seconds)
        if (fault.part, fault.action) == ("slurmctld", "kill"):
            self.controller_kills.append((began, time.time()))

    def strike_ours(self, fault: Fault) -> None:
        program = self.stack.ledger if fault.part == "ledger" else self.stack.daemon
        assert program.running, f"the {fault.part} ended by itself"
        victims = self.stack.daemon.workers() if fault.part == "worker" else [program]
        if fault.action == "freeze":
            for number in (signal.SIGSTOP, signal.SIGCONT):
                for victim in victims:
                    victim.signal(number)
                time.sleep(fault.seconds if number == signal.SIGSTOP else 0)
        elif fault.part == "worker":
            for victim in victims:
                victim.signal(signal.SIGKILL)
        else:
            program.kill()
            time.sleep(fault.seconds)
            program.start()
