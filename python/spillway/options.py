"""Keywords as the options of a command line."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Union

PathLike = Union[str, "os.PathLike[str]"]
Value = Union[PathLike, int, float, Decimal, timedelta]
Option = Union[Value, bool, None, Sequence[Value]]

# These are given once for each value. Other lists are joined with commas.
REPEATED = ("send", "secret")


def text_of(name: str, value: Value) -> str:
    if isinstance(value, timedelta):
        seconds = math.ceil(value.total_seconds())
        return f"0:{seconds}" if name == "time" else f"{seconds}s"
    if isinstance(value, (float, Decimal)):
        return format(Decimal(str(value)), "f")
    return str(value) if isinstance(value, int) else os.fspath(value)


def words_for(options: Mapping[str, Option]) -> list[str]:
    """cpus_per_task=4 is --cpus-per-task=4, and class_ is --class. None and False say nothing."""
    words = []
    for keyword, value in options.items():
        name = keyword.rstrip("_").replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            words.append(f"--{name}")
        elif isinstance(value, range) and len(value) > 1 and value.step > 0:
            words.append(f"--{name}={value[0]}-{value[-1]}:{value.step}")
        elif isinstance(value, str) or not isinstance(value, Sequence):
            words.append(f"--{name}={text_of(name, value)}")
        elif name in REPEATED:
            words += [f"--{name}={text_of(name, each)}" for each in value]
        else:
            words.append(f"--{name}=" + ",".join(text_of(name, each) for each in value))
    return words


def operand(path: PathLike) -> str:
    """A path that no command takes for an option, or for standard input."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text
