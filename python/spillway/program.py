"""Runs the program that the wheel carries, so that signing and pricing exist only there."""

from __future__ import annotations

import json
import logging
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

from .errors import SpillwayError

log = logging.getLogger("spillway")


@cache
def path_of_program() -> str:
    for file in metadata.files("spillway") or ():
        if file.parts[-2:] == ("bin", "spillway") and os.path.exists(file.locate()):
            return str(file.locate())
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
    """`options` go to every command."""

    options: tuple[str, ...] = ()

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

    @staticmethod
    def _environment() -> dict[str, str]:
        return {**os.environ, "SPILLWAY_JSON_ERRORS": "1"}
