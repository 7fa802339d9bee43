"""Short jobs that know how they should end, and write down what they really did."""

from dataclasses import dataclass
from random import Random

from harness.stack import Stack
from harness.system import eventually

SHAPES = ("-n1", "-n1", "-c4 --mem=700M", "-p gpu --gres=gpu:t4:1", "-p gpu --gres=gpu:a100:1")


@dataclass
class Trace:
    """A task's own account of its run. `end` is None if it was cut short."""

    slurm_id: int
    start: int
    end: int | None = None


class Order:
    def __init__(self, stack: Stack, rng: Random, index: int, count: int) -> None:
        self.index = index
        self.options = rng.choice(SHAPES).split()
        tasks = rng.randint(2, 4) if rng.random() < 0.15 else 1
        if tasks > 1:
            self.options.append(f"--array=0-{tasks - 1}" + rng.choice(("", "%2")))
        self.codes = [rng.choice((0, 0, 0, rng.randint(1, 9))) for _ in range(tasks)]
        self.seconds = rng.choice((0, 1, 1, 2, 4))
        later = min(index + rng.randint(0, 20), count - 1)
        self.cancel_at = later if rng.random() < 0.1 else None

        self.trace_file = stack.marks / f"trace{index}"
        note = f'echo "$task $SLURM_JOB_ID $(date +%s)" >>{self.trace_file}'
        self.job = rng.choice((stack.acme, stack.zenith)).prepare(
            f"task=${{SLURM_ARRAY_TASK_ID:-0}}; set -- {' '.join(map(str, self.codes))}\n"
            f"shift $task; {note}; sleep {self.seconds} || exit; {note}; exit $1"
        )

    def submit(self) -> None:
        """Tries until the ledger answers, as a tenant's script would."""
        eventually(lambda: self.job.submit(f"--request-id=order-{self.index}", *self.options))

    def cancel(self) -> None:
        def ask() -> None:
            done = self.job.tenant.attempt("cancel", self.job.id)
            assert done.returncode == 0 or self.job.show()["ended_at"], done.stderr

        eventually(ask)

    def traces(self) -> dict[int, Trace]:
        traces: dict[int, Trace] = {}
        lines = self.trace_file.read_text().splitlines() if self.trace_file.exists() else []
        for task, slurm_id, at in (map(int, line.split()) for line in lines):
            if task in traces:
                traces[task].end = at
            else:
                traces[task] = Trace(slurm_id, at)
        return traces
