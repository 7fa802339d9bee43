"""Apps on a block of workers: one fails, one is retried, and the block is cancelled at the end."""

import parsl
from parsl.config import Config
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def square(number):
    return number * number


@parsl.bash_app
def shell(command):
    return command


provider = SlurmProvider(
    "batch", clusters="home", exclusive=False, cores_per_node=2, launcher=SrunLauncher()
)
executor = HighThroughputExecutor(address="127.0.0.1", provider=provider, max_workers_per_node=1)
with parsl.load(Config([executor], retries=1, usage_tracking=0)):
    print("squares:", [square(number).result() for number in (3, 4)])
    print("failure:", shell("exit 3").exception().exitcode)
    print("retry:", shell("[ -e tried ] || { touch tried; exit 1; }").result())
    print("block:", *(status.state.name for status in provider.status(list(provider.resources))))
