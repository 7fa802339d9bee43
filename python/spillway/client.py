"""A tenant's way to one market."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from .job import Job
from .options import Option, PathLike, Value, operand, text_of, words_for
from .program import Program

USAGE_COLUMNS = ("day", "site", "partition", "project", "member", "job", "kind")


def job_words(
    script: PathLike | None,
    args: Sequence[Value],
    command: str | Sequence[Value] | None,
    text: str | None,
    options: dict[str, Option],
) -> list[str]:
    if [script, command, text].count(None) != 2:
        raise TypeError("give exactly one of a script's path, command= and text=")
    if isinstance(args, str) or (args and command is not None):
        raise TypeError("args is a list, and only a script takes it")
    if {"wait", "dry_run", "test_only", "wrap", "help"} & options.keys():
        raise TypeError("use command=, quote() or the job's wait() for that")
    if command is None:
        source = ["-" if script is None else operand(script), *(text_of("", each) for each in args)]
    elif isinstance(command, str):
        source = [f"--wrap={command}"]
    else:
        source = ["--wrap=" + shlex.join(text_of("", each) for each in command)]
    return words_for(options) + source


def usage_row(row: dict[str, Any]) -> dict[str, Any]:
    amount = Decimal(row["amount"])
    gpus = row.get("gpu_seconds", {})
    return {
        **row,
        "gpu_seconds": sum(gpus.values()),
        "gpu_types": ",".join(sorted(gpus)),
        "amount": amount,
        "amount_micros": int(amount.scaleb(6)),
    }


class Client:
    """What is not given here comes from the SPILLWAY_* variables, and then from the profile.

    Each method raises SpillwayError if it fails.
    """

    def __init__(
        self,
        profile: str | None = None,
        *,
        ledger: str | None = None,
        key: PathLike | None = None,
        ca_file: PathLike | None = None,
    ) -> None:
        paths = {"key": key, "ca_file": ca_file}
        whole = {name: os.path.abspath(path) for name, path in paths.items() if path}
        self.program = Program(tuple(words_for({"profile": profile, "ledger": ledger, **whole})))

    def submit(
        self,
        script: PathLike | None = None,
        args: Sequence[Value] = (),
        *,
        command: str | Sequence[Value] | None = None,
        text: str | None = None,
        **options: Option,
    ) -> Job:
        """Posts the file `script`, a `command`, or a script's `text`.

        A command is a line for the shell, or a list of words that no shell expands. The options
        are those of sbatch and `spillway submit`, as in time=30, cpus_per_task=4, send=["data"].
        """
        words = job_words(script, args, command, text, options)
        return Job(self.program, self.program.json("submit", words, stdin=(text or "").encode()))

    def quote(
        self,
        script: PathLike | None = None,
        args: Sequence[Value] = (),
        *,
        command: str | Sequence[Value] | None = None,
        text: str | None = None,
        **options: Option,
    ) -> dict[str, Any]:
        """Posts nothing. "site" is where `submit` would go, and "ceiling" the most it costs."""
        words = ["--dry-run", *job_words(script, args, command, text, options)]
        fields = self.program.json("submit", words, stdin=(text or "").encode())
        return {**fields, "ceiling": Decimal(fields["ceiling"])}

    def get_job(self, id: str | int) -> Job:
        """The job with this id, or a task such as "12_7"."""
        return Job(self.program, self.program.json("show", [operand(str(id))]))

    def jobs(self, *, open: bool = False, last: int | None = None, **filters: Option) -> list[Job]:
        """Your jobs: all, only those that have not ended, or only the newest.

        The filters are those of `spillway jobs`, as in state="failed", since="2d".
        """
        listed = self.program.json("jobs", words_for({"open": open, "last": last, **filters}))
        return [Job(self.program, each) for each in listed]

    def offers(self) -> list[dict[str, Any]]:
        """Each site's prices, limits and free capacity, as `spillway offers --json` has them."""
        return list(self.program.json("offers"))

    def whoami(self) -> dict[str, Any]:
        """Who you are, where each setting comes from, and which sites serve you."""
        return dict(self.program.json("whoami"))

    def balance(self) -> Decimal:
        """The credit that no open job holds."""
        return Decimal(self.program.json("balance")["available"])

    def usage(
        self,
        *,
        by: Sequence[str] = USAGE_COLUMNS,
        period: str | None = None,
        site: str | None = None,
        project: str | None = None,
    ) -> list[dict[str, Any]]:
        """Signed usage as flat rows, which pandas.DataFrame takes. `period` is like "2026-03"."""
        words = words_for({"by": by, "period": period, "site": site, "project": project})
        return [usage_row(row) for row in self.program.json("usage report", words)]

    def put_file(self, local: PathLike, remote: PathLike = "", *, site: str | None = None) -> None:
        """Uploads a file or a folder to your lasting home at a site."""
        paths = [operand(each) for each in (local, remote) if each]
        self.program.run("files put", ["--quiet", *words_for({"site": site}), *paths])

    def get_file(self, remote: PathLike, local: PathLike = "", *, site: str | None = None) -> None:
        """Downloads a file or a folder from there."""
        paths = [operand(each) for each in (remote, local) if each]
        self.program.run("files get", ["--quiet", *words_for({"site": site}), *paths])
