"""Works charges out from Slurm's records and the published rules, with none of Spillway's code."""

import base64
import json
import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from fractions import Fraction

from .system import eventually

FREE_STATES = ("NODE_FAIL", "BOOT_FAIL")
UNSTARTED = ("213:0", "214:0", "0:53")  # The wrapper gave up, or Slurm could not open its log.


def micros(amount):
    return int(Fraction(amount) * 1_000_000)


def unix_time(text):
    return int(datetime.fromisoformat(text).timestamp())


def from_base64url(text):
    return base64.urlsafe_b64decode(text + "==")


def payload_of(compact):
    return json.loads(from_base64url(compact.split(".")[1]))


def job_of(run):
    """The id of the job whose folder the run was given."""
    match = re.search(r"/jobs/((?:JOB-)?\d+)-[0-9a-f]{8}$", run.work_dir)
    return match and match[1]


def in_own_folder(run, reruns):
    """A rerun works in its first job's folder, so only its attempt's name tells whose it is."""
    for job in reruns:
        if job["request"] in run.attempt:
            return replace(run, work_dir=f"/jobs/{job['id']}-{job['request'][:8]}")
    return run


def cost_of(run, terms, seconds):
    gpu_hour = terms.get("gpu_hour", {})
    hourly = (
        run.cpus * Fraction(terms.get("cpu_hour", 0))
        + Fraction(run.memory_mib, 1024) * Fraction(terms.get("memory_gib_hour", 0))
        + sum(count * Fraction(gpu_hour.get(kind, 0)) for kind, count in run.gpus.items())
    )
    return int(hourly * seconds * 1_000_000 / 3600 + Fraction(1, 2))


def charge_of(run, partitions):
    terms = partitions[run.partition]
    if run.state in FREE_STATES or (run.state == "PREEMPTED" and not terms.get("preemptible")):
        return 0
    return cost_of(run, terms, min(run.seconds, run.limit_seconds))


def task_charges(runs, partitions):
    """Millionths by job id and task. Of a task's attempts, the one that ran longest is billed."""
    tasks = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if job_of(run) and run.seconds > (5 if run.exit in UNSTARTED else 0):
            tasks[job_of(run), run.task][run.attempt].append(run)
    totals = defaultdict(int)
    for key, attempts in tasks.items():
        longest = max(attempts.values(), key=lambda each: sum(run.seconds for run in each))
        totals[key] = sum(charge_of(run, partitions) for run in longest)
    return totals


def charges(runs, partitions):
    """Millionths by job id."""
    totals = defaultdict(int)
    for (job, _), amount in task_charges(runs, partitions).items():
        totals[job] += amount
    return totals


def reconciles(stack):
    """Waits until the site's own comparison with Slurm's accounting finds no difference."""
    slurm = {"SLURM_CONF": str(stack.lab.conf)}
    eventually(
        lambda: stack.site("usage", "reconcile", "--config", stack.daemon.file, env=slurm), 30
    )
