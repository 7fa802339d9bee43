"""Runs Python functions as jobs of the market."""

from __future__ import annotations

import concurrent.futures
import itertools
import operator
import os
import threading
import time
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

CALLS_MAX = 1_000_000  # Of one `map`.
PAUSE_LEAST, PAUSE_MOST = 0.25, 5.0  # Seconds between two looks at the market.
OUTAGE_MAX = 3600.0  # Seconds. Then the futures fail, and their jobs go on.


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
        self._client = client or Client()
        self._script = parcel.script(python, setup)
        self._send = [send] if isinstance(send, (str, os.PathLike)) else list(send)
        self._options: dict[str, Option] = {"job_name": "python", **options}
        self._in_doubt = Decimal(0)  # The ceilings of posts that got no answer.
        self._batches: list[Batch] = []
        self._is_shut = False
        self._watcher: threading.Thread | None = None
        self._news = threading.Event()
        self._lock = threading.Lock()

    @property
    def committed(self) -> Decimal:
        """What its ended jobs have cost, and its open ones still may."""
        held = (job.cost if job.done else Decimal(job.fields["ceiling"]) for job in self.jobs)
        return sum(held, self._in_doubt)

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
        futures = self._post(fn, tasks, list, f"0-{len(tasks) - 1}") if tasks else []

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
            job = self._post_within_budget({**self._options, "array": array, "send": send})
            batch = Batch(self._client, job, len(tasks), pick)
            self.jobs.append(job)
            self._batches.append(batch)
            if not self._watcher:
                self._watcher = threading.Thread(target=self._watch, name="spillway")
                self._watcher.start()
        for future in batch.futures:
            future.add_done_callback(lambda _: self._news.set())
        return batch.futures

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
        options.update(site=quote["site"], ceiling=ceiling)
        try:
            return self._client.submit(text=self._script, **options)
        except BaseException as error:
            if not isinstance(error, SpillwayError) or error.reason in ("unavailable", "internal"):
                self._in_doubt += ceiling
            raise

    def _watch(self) -> None:
        pause, answered_at = PAUSE_LEAST, time.monotonic()
        while batches := self._open_batches():
            pause = PAUSE_LEAST if self._news.wait(pause) else min(pause * 1.25, PAUSE_MOST)
            self._news.clear()
            try:
                self._look_at(batches)
                answered_at = time.monotonic()
            except Exception as error:
                if not is_outage(error) or time.monotonic() - answered_at > OUTAGE_MAX:
                    for batch in batches:
                        self._drop(batch, error)

    def _open_batches(self) -> list[Batch]:
        with self._lock:
            if not self._batches:
                self._watcher = None
            return list(self._batches)

    def _look_at(self, batches: list[Batch]) -> None:
        states = {job.id: job.state for job in self._client.jobs(open=True)}
        outage = None
        for batch in batches:
            # One list spares a call for each job that has no news.
            is_quiet = states.get(batch.job.id) == batch.job.state and not (
                batch.job.state == "running" and len(batch.futures) > 1
            )
            try:
                batch.pass_on_cancels()
                if not is_quiet:
                    batch.update()
            except Exception as error:
                if is_outage(error):
                    outage = error
                else:
                    self._drop(batch, error)
            else:
                if batch.is_over:
                    self._drop(batch)
        if outage:
            raise outage

    def _drop(self, batch: Batch, error: BaseException | None = None) -> None:
        with self._lock:
            if batch not in self._batches:
                return
            self._batches.remove(batch)
        if error:
            batch.give_up(error)
        batch.close()


def is_outage(error: Exception) -> bool:
    return isinstance(error, SpillwayError) and error.reason == "unavailable"
