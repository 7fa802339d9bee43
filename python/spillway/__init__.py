"""Run batch jobs and Python functions on a market of Slurm clusters.

    import spillway

    job = spillway.submit(command="hostname", time=5).wait()
    print(job.state, job.cost, job.output())

The functions here use the settings of `spillway setup`. A `Client` can have others.
"""

from .client import Client
from .errors import JobFailed, OverBudget, RemoteError, SpillwayError
from .executor import Executor
from .job import Job

_default = Client()
balance = _default.balance
get_file = _default.get_file
get_job = _default.get_job
jobs = _default.jobs
offers = _default.offers
put_file = _default.put_file
quote = _default.quote
submit = _default.submit
usage = _default.usage
whoami = _default.whoami

__all__ = [
    "Client",
    "Executor",
    "Job",
    "JobFailed",
    "OverBudget",
    "RemoteError",
    "SpillwayError",
    "balance",
    "get_file",
    "get_job",
    "jobs",
    "offers",
    "put_file",
    "quote",
    "submit",
    "usage",
    "whoami",
]
