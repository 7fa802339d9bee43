"""What travels to the site with a function, and what comes back."""

from __future__ import annotations

import pickle
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from .errors import RemoteError

FOLDER = "spillway-call"
RESULTS = f"{FOLDER}/results"

Call = tuple[tuple[Any, ...], dict[str, Any]]


def pack(parent: Path, function: Callable[..., Any], tasks: Sequence[Sequence[Call]]) -> Path:
    folder = parent / FOLDER
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(cloudpickle.__file__).parent, folder / "cloudpickle", ignore=ignore)
    shutil.copy(Path(__file__).with_name("runner.py"), folder)
    (folder / "results").mkdir()
    (folder / "calls").mkdir()
    (folder / "function").write_bytes(cloudpickle.dumps(function))
    for index, calls in enumerate(tasks):
        (folder / "calls" / str(index)).write_bytes(cloudpickle.dumps(calls))
    return folder


def script(python: str | None, setup: str) -> str:
    version = "{}.{}".format(*sys.version_info)
    # After `setup`, python3 is the one that it has chosen.
    usual = "python3" if setup else f'"$(command -v python{version} || echo python3)"'
    program = shlex.quote(python) if python else usual
    lines = ["#!/bin/bash", "set -e", f"runner=$PWD/{FOLDER}/runner.py", setup]
    return "\n".join([*lines, f'exec {program} -u "$runner" {version}\n'])


def unpack(file: Path) -> list[Any]:
    """Returns the values of a task's calls, or raises what they raised. This trusts the site."""
    trace, content = pickle.loads(file.read_bytes())
    if not trace:
        return list(pickle.loads(content))
    remote = RemoteError(f"\n{trace}")
    try:
        error = pickle.loads(content)
    except Exception:
        raise remote from None
    raise error from remote
