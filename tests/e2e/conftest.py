"""Each test has an installation of its own: a lab starts in a second or two."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.stack import Stack  # noqa: E402
from harness.system import BUILD, run  # noqa: E402

os.umask(0o022)


@pytest.fixture
def fresh():
    """An installation of which nothing has been started."""
    stack = Stack()
    yield stack
    stack.close()


@pytest.fixture
def stack(fresh):
    """A running installation, with munge and no accounting."""
    return fresh.up()


@pytest.fixture
def prefix():
    """The programs, installed where every user can run them."""
    folder = Path(tempfile.mkdtemp(prefix="spillway-prefix.", dir="/tmp"))
    folder.chmod(0o755)
    run("cmake", "--install", BUILD, "--prefix", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item):
    yield
    item.stack = item.funcargs.get("fresh")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and getattr(item, "stack", None):
        report.sections += item.stack.log_tails().items()


def pytest_collection_modifyitems(items):
    """xdist deals tests out in pairs, so each slow one goes first with a quick one behind it."""
    slow = [item for item in items if item.get_closest_marker("slow")]
    quick = [item for item in items if item not in slow]
    items[:] = [item for pair in zip(slow, quick) for item in pair]
    items += slow[len(quick) :] + quick[len(slow) :]
