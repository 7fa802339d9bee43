"""Each test has an installation of its own: a lab starts in a second or two."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from .stack import Stack
from .system import BUILD, run

os.umask(0o022)


@pytest.fixture
def fresh():
    """An installation of which nothing has been started."""
    stack = Stack()
    yield stack
    stack.close()


@pytest.fixture
def prefix():
    """The programs, installed where every user can run them."""
    folder = Path(tempfile.mkdtemp(prefix="spillway-prefix.", dir="/tmp"))
    folder.chmod(0o755)
    run("cmake", "--install", BUILD, "--prefix", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def site(fresh):
    """Nothing has been started, and the tenants' users can run the programs, as a head must."""
    return fresh.with_own_programs()
