"""Snakemake 9 and its plugin for Slurm, unchanged, as a workflow's head."""

from collections import Counter

import pytest

from harness.system import wait_for
from harness.workflows import HEAD, check_bill, children_of, work_as_outsider

SNAKEFILE = """
rule all:
    input: "total.txt", "broken.txt", "slow.txt"
rule total:
    input: "numbers"
    output: "total.txt"
    retries: 1
    resources: slurm_account="lab", clusters="home"
    shell:
        "[ -s first ] || echo $SLURM_JOB_ID >first; [ $(cat first) != $SLURM_JOB_ID ];"
        "awk '{{ sum += $1 }} END {{ print sum }}' {input} >{output}"
rule broken:
    output: "broken.txt"
    shell: "exit 3"
rule slow:
    output: "slow.txt"
    resources: slurm_partition="normal"
    shell: "sleep 900"
"""

# Snakemake cancels its jobs when it is interrupted.
SCRIPT = """#!/bin/bash
export PYTHONPATH=/opt/spillway-snakemake
set -m
/usr/bin/python3 -m snakemake --executor slurm --jobs 4 --keep-going \\
    --seconds-between-status-checks 2 --slurm-init-seconds-before-status-checks 2 \\
    --default-resources runtime=15 mem_mb=500 2>log &
until grep -q 'Finished jobid.*total' log && grep -q 'Error in rule broken' log; do
    kill -0 $! || break
    sleep 1
done
kill -INT $!
wait
cat log
"""


@pytest.mark.slow
def test_snakemake_retries_a_step_reports_a_failure_and_cancels_the_rest(site):
    site.config["partitions"]["batch"]["aliases"] = ["normal"]
    files = {"Snakefile": SNAKEFILE, "numbers": "9\n16\n", "head.sh": SCRIPT}
    desk = work_as_outsider(site.up(), site.acme, files)
    sending = ("--send", "Snakefile", "--send", "numbers")
    head = site.acme("submit", *HEAD, "--time=15", *sending, "head.sh").strip()
    wait_for("the head", lambda: site.acme.job(head).show()["ended_at"], 900)
    log = site.acme("logs", head)
    assert "Error in rule broken" in log and "SLURM status is: 'FAILED'" in log, log
    check_bill(site, head)
    states = Counter(job["state"] for job in children_of(site, head))
    assert states == {"completed": 1, "failed": 2, "cancelled": 1}, log
    site.acme("get", head, "results")
    assert (desk / "results/total.txt").read_text() == "25\n"
    assert site.workspace.joinpath("acme").stat().st_mode & 0o077 == 0
