"""What deploy/portable has built, and virtual environments for it."""

import os

from .system import DIST, run

TOOLCHAIN = DIST.parent / "toolchain"


def built(pattern):
    found = sorted(DIST.glob(pattern))
    assert found, f"{DIST} has no {pattern}: run deploy/portable"
    return found[-1]


def with_pip(**more):
    """pip must reach its index as it does outside the tests."""
    return {k: v for k, v in os.environ.items() if not k.startswith("SPILLWAY_")} | more


def venv_with(folder, *requirement):
    """It also sees Debian's pandas."""
    run("/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", folder)
    pip = (folder / "bin/python", "-m", "pip", "install", "--ignore-installed")
    run(*pip, *requirement, env=with_pip(), timeout=1800)
    return folder / "bin"
