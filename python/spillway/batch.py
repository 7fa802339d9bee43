"""The futures of one job, which has one task or is an array."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import parcel
from .errors import SpillwayError
from .job import Job
from .program import Program

CANCELS_PER_CALL = 1000
LOG_TAIL = 2000  # Characters.


class Batch:
    """Only the executor's thread calls its methods. `pick` makes a result of a task's values."""

    def __init__(
        self, program: Program, job: Job, count: int, pick: Callable[[list[Any]], Any]
    ) -> None:
        self.answered_at = time.monotonic()
        self._program = program
        self.job = job
        self.futures: list[Future[Any]] = [Future() for _ in range(count)]
        self._pick = pick
        self._is_array = bool(job.fields.get("array"))
        self._open = dict(enumerate(self.futures))
        self._results = TemporaryDirectory(prefix="spillway-results.")

    @property
    def is_over(self) -> bool:
        return self.job.done and not self._open

    def pass_on_cancels(self) -> None:
        cancelled = [index for index, future in self._open.items() if future.cancelled()]
        ids = [f"{self.job.id}_{index}" for index in cancelled]
        if cancelled and len(cancelled) == len(self._open):
            ids = [self.job.id]
        for first in range(0, len(ids), CANCELS_PER_CALL):
            self._program.run("cancel", ids[first : first + CANCELS_PER_CALL])
        for index in cancelled:
            self._open.pop(index).set_running_or_notify_cancel()

    def update(self) -> None:
        tasks = self.job.tasks() if self._is_array else [self.job.refresh()]
        ended = {}
        for index, task in enumerate(tasks):
            if index in self._open and (task.done or task.state == "running"):
                if self._start(index) and task.done:
                    ended[index] = task
        if any(task.fields.get("started_at") for task in ended.values()):
            self.job.fetch(self._results.name, parcel.RESULTS)
        for index, task in ended.items():
            self._finish(self._open.pop(index), task, Path(self._results.name, str(index)))

    def give_up(self, error: BaseException) -> None:
        with suppress(SpillwayError, OSError):
            self.job.cancel()
        for index in list(self._open):
            if self._start(index):
                self._open.pop(index).set_exception(error)

    def close(self) -> None:
        self._results.cleanup()

    def _start(self, index: int) -> bool:
        """False if it was cancelled at the last moment."""
        future = self._open[index]
        if future.running() or future.set_running_or_notify_cancel():
            return True
        del self._open[index]
        with suppress(SpillwayError):
            self._program.run(
                "cancel", [f"{self.job.id}_{index}" if self._is_array else self.job.id]
            )
        return False

    def _finish(self, future: Future[Any], task: Job, result: Path) -> None:
        try:
            if not result.exists():
                raise self._failure_of(task)
            value = self._pick(parcel.unpack(result))
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(value)

    @staticmethod
    def _failure_of(task: Job) -> SpillwayError:
        failure = task.failure()
        if task.reason_code == "exit_code":
            with suppress(SpillwayError):
                failure.fix = "its output ends with:\n" + task.output()[-LOG_TAIL:]
        return failure
