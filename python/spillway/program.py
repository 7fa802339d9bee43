"""Runs the program that the wheel carries, so that signing and pricing exist only there."""

from __future__ import annotations

import json
import logging
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from .errors import SpillwayError

log = logging.getLogger("spillway")

PATHS = ("SPILLWAY_KEY", "SPILLWAY_CA_FILE", "XDG_CONFIG_HOME", "HOME")
SETTINGS = (*PATHS, "SPILLWAY_LEDGER", "SPILLWAY_PROFILE", "SPILLWAY_SITE", "SPILLWAY_PROJECT")


@cache
def path_of_program() -> str:
    listed = (each for each in metadata.files("spillway") or () if each.name == "spillway")
    # With --target, pip moves it from where its own list says that it is.
    for path in (
        Path(__file__).parent.parent / "bin/spillway",
        *(each.locate() for each in listed),
    ):
        if os.path.isfile(path):
            return str(path)
    raise SpillwayError(
        "not_found", "this package has lost its program", "install the wheel again, with pip"
    )


def error_in(line: str) -> SpillwayError | None:
    try:
        fields = json.loads(line)
        return SpillwayError(fields["reason"], fields["cause"], fields.get("fix", ""))
    except (ValueError, KeyError, TypeError):
        return None


def failure_of(status: int, last_line: str) -> SpillwayError:
    return error_in(last_line) or SpillwayError(
        "internal", f"spillway ended with status {status}: {last_line.strip()}"
    )


@dataclass(frozen=True)
class Program:
    """`options` go to every command, and `variables` stand in for this process's own."""

    options: tuple[str, ...] = ()
    variables: Mapping[str, str] | None = None

    def pinned(self) -> Program:
        """One that stays with today's market, whatever becomes of the variables or the folder."""
        if self.variables is not None:
            return self
        now = {name: os.environ.get(name, "") for name in SETTINGS}
        now.update({name: os.path.abspath(now[name]) for name in PATHS if now[name]})
        return replace(self, variables=now)

    def run(
        self,
        command: str,
        words: Sequence[str] = (),
        *,
        stdin: bytes = b"",
        timeout: float | None = None,
        may_exit_as_job: bool = False,
    ) -> bytes:
        """Returns its output, and logs its notices."""
        done = subprocess.run(
            self._line(command, words),
            env=self._environment(),
            input=stdin,
            capture_output=True,
            timeout=timeout,
            check=False,
            start_new_session=True,  # Ctrl-C is for the main thread alone.
        )
        lines = done.stderr.decode(errors="replace").rstrip("\n").split("\n")
        for line in lines:
            if line and not error_in(line):
                log.info("%s", line.removeprefix("spillway: "))
        if done.returncode != 0 and not (may_exit_as_job and done.stdout):
            raise failure_of(done.returncode, lines[-1])
        return done.stdout

    def json(self, command: str, words: Sequence[str] = (), **how: Any) -> Any:
        return json.loads(self.run(command, ["--json", *words], **how))

    def lines(self, command: str, words: Sequence[str]) -> Iterator[str]:
        """Yields both of its streams as they come."""
        with subprocess.Popen(
            self._line(command, words),
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout
            try:
                # Only the exit status tells our error from a job's line that looks like one.
                held = ""
                for raw in process.stdout:
                    if held:
                        yield held
                    line = raw.decode(errors="replace")
                    held = line if error_in(line[line.rfind('{"reason"') :]) else ""
                    if not held:
                        yield line
                if process.wait() != 0:
                    raise failure_of(process.returncode, held[held.rfind('{"reason"') :])
                if held:
                    yield held
            finally:
                process.kill()

    def _line(self, command: str, words: Sequence[str]) -> list[str]:
        return [path_of_program(), *command.split(), *self.options, *words]

    def _environment(self) -> dict[str, str]:
        return {**os.environ, **(self.variables or {}), "SPILLWAY_JSON_ERRORS": "1"}
