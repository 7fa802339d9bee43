"""Caps on a program's memory and CPU time. Unlike a stopwatch, they hold on a busy machine."""

import os
import re

from .system import BUILD

KIB, MIB = 1 << 10, 1 << 20
SANITIZED = re.search(r"^SPILLWAY_SANITIZE:\w+=.", (BUILD / "CMakeCache.txt").read_text(), re.M)


def capped(mib=256, seconds=10):
    """The words that go before a command. Passing either cap kills it or fails an allocation."""
    if SANITIZED:
        # A sanitizer maps terabytes at the start, so it has to watch the memory itself.
        options = (f"{name}_OPTIONS=hard_rss_limit_mb={8 * mib}" for name in ("ASAN", "TSAN"))
        return "env", *options, "prlimit", "--core=0", f"--cpu={20 * seconds}"
    stacks = 8 * os.cpu_count()  # Of a program that starts a thread on each core.
    return "prlimit", "--core=0", f"--cpu={seconds}", f"--data={(mib + stacks) * MIB}"
