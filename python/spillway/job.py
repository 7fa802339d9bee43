"""A job, or one task of an array."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from .errors import JobFailed
from .options import Option, PathLike, operand, words_for
from .program import Program

FINAL_STATES = ("completed", "failed", "timeout", "cancelled", "rejected", "lost")


class Job:
    """A job as it was last seen. `refresh` and `wait` bring it up to date.

    `fields` has all that `spillway show --json` prints.
    """

    def __init__(self, program: Program, fields: dict[str, Any]) -> None:
        self._program = program.pinned()
        self.fields = fields

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.state}>"

    @property
    def id(self) -> str:
        """Such as "12", or "12_7" for a task."""
        return str(self.fields["id"])

    @property
    def state(self) -> str:
        """Such as "pending", "running", "completed" or "failed"."""
        return str(self.fields["state"])

    @property
    def done(self) -> bool:
        """Whether its state is final."""
        return self.state in FINAL_STATES

    @property
    def reason(self) -> str:
        """Why it is in that state, as a sentence."""
        return str(self.fields.get("reason") or "")

    @property
    def reason_code(self) -> str:
        """The same as a stable code."""
        return str(self.fields.get("reason_code") or "")

    @property
    def exit_code(self) -> int | None:
        """That of its script, if that has ended."""
        code = self.fields.get("exit_code")
        return None if code is None else int(code)

    @property
    def cost(self) -> Decimal:
        """What it has cost so far."""
        return Decimal(self.fields.get("cost") or 0)

    def refresh(self) -> Job:
        """Asks the ledger again."""
        self.fields = self._program.json("show", [self.id])
        return self

    def tasks(self) -> list[Job]:
        """The tasks of an array, as they are now."""
        listed = self.refresh().fields.get("tasks", [])
        return [Job(self._program, {**each, "id": f"{self.id}_{each['task']}"}) for each in listed]

    def wait(self, timeout: float | None = None, *, check: bool = False) -> Job:
        """Waits for its end, through outages too.

        After `timeout` seconds it raises TimeoutError, and the job goes on. With `check`, it
        raises JobFailed unless the job has completed.
        """
        try:
            self.fields = self._program.json(
                "wait", [self.id], timeout=timeout, may_exit_as_job=True
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"job {self.id} has not ended after {timeout} s") from None
        if check and self.state != "completed":
            raise self.failure()
        return self

    def failure(self) -> JobFailed:
        """Its end as an exception."""
        cause = f"job {self.id} ended as {self.state}: {self.reason}"
        return JobFailed(self.reason_code, cause, f"`spillway logs {self.id}` prints its output")

    def output(self, tail: int | None = None) -> str:
        """Its standard output so far, which has its errors too unless `error` named a file.

        `tail` asks for only so many of its last lines.
        """
        words = [*words_for({"tail": tail}), self.id]
        return self._program.run("logs", words).decode(errors="replace")

    def follow(self) -> Iterator[str]:
        """Yields each line of its output and its errors as it comes, until it ends."""
        return self._program.lines("logs", ["--follow", self.id])

    def cancel(self) -> None:
        """Asks for its end. What it has used is still charged."""
        self._program.run("cancel", [self.id])

    def update(self, **options: Option) -> Job:
        """Changes its resources, time, partition, class, name or throttle, as in time="+30"."""
        self._program.run("update", [self.id, *words_for(options)])
        return self.refresh()

    def signal(self, signal: int | str) -> None:
        """Sends it a signal, such as "USR1"."""
        self._program.run("signal", [self.id, signal if isinstance(signal, str) else f"{signal:d}"])

    def resubmit(self, *, failed: bool = False, **options: Option) -> Job:
        """Posts it again, or only its unsuccessful tasks. The options replace its own."""
        words = [self.id, *words_for({"failed": failed, **options})]
        return Job(self._program, self._program.json("resubmit", words))

    def fetch(self, into: PathLike, path: PathLike | None = None) -> Path:
        """Copies what it has made or changed to `into`, or else its file or folder `path`."""
        if path is None:
            self._program.run("get", ["--quiet", self.id, operand(into)])
        else:
            words = ["--quiet", f"--job={self.id}", operand(path), operand(into)]
            self._program.run("files get", words)
        return Path(into)
