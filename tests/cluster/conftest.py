"""All tests share one cluster, on which the operator's page is followed once."""

import os
import re

import pytest

pytest.register_assert_rewrite("harness", "machines")

from harness.manual import commands_of_the_manual  # noqa: E402
from machines import CONFIG, MARKS_ON_SERVER, await_health, await_idle_nodes  # noqa: E402
from machines import head, in_background, machines  # noqa: E402


def as_operator(command):
    command = command.removeprefix("sudo ").replace("apt install", "apt --yes install")
    return head(f"export SUDO_USER=alice; {command}")


@pytest.fixture(scope="session", autouse=True)
def installation():
    """What `init` printed, and what the first job's `submit --wait` did."""
    machines("copy", "head", os.environ["SPILLWAY_PACKAGE"])
    *as_root, submit = commands_of_the_manual()
    init = "".join(map(as_operator, as_root))
    with in_background("alice@head", submit) as waiting:
        said = waiting.stdout.readline() + waiting.stdout.readline()
        head(re.search(r"on the file server head: (.*)", init)[1])
        said += waiting.stdout.read()
    head(f"install -d -m 1777 {MARKS_ON_SERVER}")
    head(f"sed -i 's/^max_cpus = .*/max_cpus = 4/' {CONFIG}")
    head(f"printf '[metrics]\\nlisten = \"127.0.0.1:9742\"\\n' >>{CONFIG}")
    head("systemctl restart spillwayd")
    return {"init": init, "said": said, "exit": waiting.returncode}


@pytest.fixture(autouse=True)
def sound_cluster(installation):
    await_idle_nodes()
    await_health()
