"""Runs Python functions as jobs of the market."""

from __future__ import annotations

import concurrent.futures
import copy
import itertools
import operator
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any, TypeVar

from . import parcel
from .batch import Batch
from .client import Client
from .errors import OverBudget, SpillwayError
from .job import Job
from .options import Option, PathLike

T = TypeVar("T")

CALLS_MAX, TASKS_MAX = 1_000_000, 100_000  # Of one `map`.
TASKS_USUAL = 1000  # What Slurm takes by default.
PAUSE_LEAST, PAUSE_MOST = 0.25, 5.0  # Seconds between two looks at the market.
OUTAGE_MAX = 3600.0  # Seconds. Then a job's futures fail.
FINAL_REASONS = ("invalid", "unauthenticated", "forbidden", "not_found")


class Executor(concurrent.futures.Executor):
    """Each `submit` is a job, and each `map` one array. Together they cost at most `budget`.

    `options` are those of `Client.submit`, and hold for each job. `setup` is shell code that runs
    first, and `python` names the site's interpreter, whose minor version must be this one's.

    Results are unpickled here, so whoever controls the site or the job can run code as you.
    """

    def __init__(
        self,
        *,
        budget: Decimal | str | int | float,
        client: Client | None = None,
        python: str | None = None,
        setup: str = "",
        send: PathLike | Sequence[PathLike] = (),
        **options: Option,
    ) -> None:
        if ours := {"array", "request_id", "workflow", "chdir"} & options.keys():
            raise TypeError(f"an Executor takes no {min(ours)}=")
        self.budget = Decimal(str(budget))
        self.jobs: list[Job] = []
        self._client = copy.copy(client or Client())
        self._client.program = self._client.program.pinned()
        self._script = parcel.script(python, setup)
        self._send = [send] if isinstance(send, (str, os.PathLike)) else list(send)
        self._options: dict[str, Option] = {"job_name": "python", **options}
        self._in_doubt: dict[str, Decimal] = {}  # Ceilings of unanswered posts, by request id.
        self._batches: list[Batch] = []
        self._is_shut = False
        self._watcher: threading.Thread | None = None
        self._news = threading.Event()
        self._lock = threading.Lock()

    @property
    def committed(self) -> Decimal:
        """What its ended jobs have cost, and its open ones still may."""
        held = (job.cost if job.done else Decimal(job.fields["ceiling"]) for job in self.jobs)
        return sum((*held, *self._in_doubt.values()), Decimal(0))

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Posts one job. Raises OverBudget, or another SpillwayError, if it is not posted."""
        return self._post(fn, [[(args, kwargs)]], operator.itemgetter(0), None)[0]

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
    ) -> Iterator[T]:
        """Posts one array, with `chunksize` calls to a task, and yields the results in order."""
        if chunksize < 1:
            raise ValueError("chunksize must be at least 1")
        deadline = None if timeout is None else time.monotonic() + timeout
        calls: list[parcel.Call] = [
            (args, {}) for args in itertools.islice(zip(*iterables), CALLS_MAX + 1)
        ]
        if len(calls) > CALLS_MAX:
            raise ValueError(f"a map takes at most {CALLS_MAX:,} calls; split it")
        tasks = [calls[first : first + chunksize] for first in range(0, len(calls), chunksize)]
        advice = f"chunksize={-(-len(calls) // TASKS_USUAL)} makes it {TASKS_USUAL:,} at most"
        if len(tasks) > TASKS_MAX:
            raise ValueError(f"an array has at most {TASKS_MAX:,} tasks; {advice}")
        try:
            futures = self._post(fn, tasks, list, f"0-{len(tasks) - 1}") if tasks else []
        except SpillwayError as error:
            if error.reason == "not_offered" and len(tasks) > TASKS_USUAL:
                error.fix = f"this map has {len(tasks):,} tasks, and {advice}"
            raise

        def in_order() -> Iterator[T]:
            try:
                for future in futures:
                    yield from future.result(deadline and deadline - time.monotonic())
            finally:
                for future in futures:
                    future.cancel()

        return in_order()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more calls. `cancel_futures` cancels those that have not started."""
        with self._lock:
            self._is_shut = True
            batches, watcher = list(self._batches), self._watcher
        for batch in batches if cancel_futures else ():
            for future in batch.futures:
                future.cancel()
        if wait and watcher:
            watcher.join()

    def __enter__(self) -> Executor:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        """After an exception or Ctrl-C nobody reads the results, so running jobs end too."""
        try:
            if not error:
                self.shutdown()
        finally:
            with self._lock, suppress(SpillwayError):
                self._settle_doubts()
            for batch in list(self._batches):
                with suppress(SpillwayError):
                    batch.job.cancel()
            self.shutdown(wait=False, cancel_futures=True)

    def _post(
        self,
        function: Callable[..., Any],
        tasks: Sequence[Sequence[parcel.Call]],
        pick: Callable[[list[Any]], Any],
        array: str | None,
    ) -> list[Future[Any]]:
        with self._lock, TemporaryDirectory(prefix="spillway-call.") as scratch:
            if self._is_shut:
                raise RuntimeError("cannot schedule new futures after shutdown")
            send = [*self._send, parcel.pack(Path(scratch), function, tasks)]
            self._settle_doubts()
            job = self._post_within_budget({**self._options, "array": array, "send": send})
            batch = self._follow(job, len(tasks), pick)
        for future in batch.futures:
            future.add_done_callback(lambda _: self._news.set())
        return batch.futures

    def _follow(self, job: Job, count: int, pick: Callable[[list[Any]], Any]) -> Batch:
        batch = Batch(self._client.program, job, count, pick)
        self.jobs.append(job)
        self._batches.append(batch)
        if not self._watcher:
            self._watcher = threading.Thread(target=self._watch, name="spillway")
            self._watcher.start()
        return batch

    def _settle_doubts(self) -> None:
        """A job that was posted although its call failed has no future, so it is cancelled."""
        for job in self._client.jobs() if self._in_doubt else ():
            if job.fields["request_id"] in self._in_doubt:
                job.cancel()
                self._follow(job, 0, list)
                del self._in_doubt[job.fields["request_id"]]
        self._in_doubt.clear()

    def _post_within_budget(self, options: dict[str, Any]) -> Job:
        quote = self._client.quote(text=self._script, **options)
        ceiling, left = quote["ceiling"], self.budget - self.committed
        if ceiling > left:
            raise OverBudget(
                "over_budget",
                f"the job could cost {ceiling} {quote['currency']}, and only {left} is left",
                "ask for less time, wait for open jobs to end, or raise the budget",
            )
        # The signed ceiling binds even if the site changes its prices just now.
        request_id = uuid.uuid4().hex
        options.update(site=quote["site"], ceiling=ceiling, request_id=request_id)
        self._in_doubt[request_id] = ceiling
        job = self._client.submit(text=self._script, **options)
        del self._in_doubt[request_id]
        return job

    def _watch(self) -> None:
        pause = PAUSE_LEAST
        while batches := self._open_batches():
            pause = PAUSE_LEAST if self._news.wait(pause) else min(pause * 1.25, PAUSE_MOST)
            self._news.clear()
            try:
                states = {job.id: job.state for job in self._client.jobs(open=True)}
            except Exception as error:
                for batch in batches:
                    self._bear(batch, error)
            else:
                for batch in batches:
                    self._look_at(batch, states.get(batch.job.id))

    def _open_batches(self) -> list[Batch]:
        with self._lock:
            if not self._batches:
                self._watcher = None
            return list(self._batches)

    def _look_at(self, batch: Batch, state: str | None) -> None:
        """`state` is from the list of open jobs, which spares a call for each that has no news."""
        try:
            batch.pass_on_cancels()
            if state != batch.job.state or (state == "running" and len(batch.futures) > 1):
                batch.update()
        except Exception as error:
            self._bear(batch, error)
        else:
            batch.answered_at = time.monotonic()
            if batch.is_over:
                self._drop(batch)

    def _bear(self, batch: Batch, error: Exception) -> None:
        is_final = isinstance(error, SpillwayError) and error.reason in FINAL_REASONS
        if is_final or time.monotonic() - batch.answered_at > OUTAGE_MAX:
            batch.give_up(error)
            self._drop(batch)

    def _drop(self, batch: Batch) -> None:
        with self._lock:
            self._batches.remove(batch)
        batch.close()
