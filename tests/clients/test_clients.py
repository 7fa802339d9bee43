"""Each workload is a workflow's head, and prints what it saw as "NAME: ANSWER"."""

from collections import Counter
from pathlib import Path

from harness.system import wait_for
from harness.workflows import HEAD, answers, check_bill, children_of, work_as_outsider

PYTHON = "PYTHONPATH=/opt/spillway-clients PATH=$PATH:/opt/spillway-clients/bin /usr/bin/python3"


def hurry_requeues(site):
    """Slurm would wait two minutes."""
    for job in site.lab.queue():
        if job["Reason"] == "BeginTime" and job["JobState"] == "PENDING":
            site.lab.update(f"JobId={job['JobId']}", "StartTime=now")


def run_head(site, command, files):
    work_as_outsider(site.up(accounting=True), site.acme, files)
    sending = (f"--send={name}" for name in files)
    head = site.acme("submit", *HEAD, "--mem=2G", *sending, f"--wrap={command}").strip()
    wait_for(
        "the head", lambda: hurry_requeues(site) or site.acme.job(head).show()["ended_at"], 600
    )
    log = site.acme("logs", head)
    print(log)
    check_bill(site, head)
    return log, Counter(job["state"] for job in children_of(site, head))


def run_workload(site, name):
    text = (Path(__file__).parent / "workloads" / name).read_text()
    log, states = run_head(site, f"{PYTHON} -u {name}", {name: text})
    return answers(log), states


def test_submitit(site):
    seen, states = run_workload(site, "with_submitit.py")
    assert seen == {
        "squares": "[9, 16] True",
        "failure": "True",
        "retry": "second try",
        "cancel": "CANCELLED",
        "checkpoint": "2 2",
    }
    assert states == {"completed": 3, "failed": 1, "cancelled": 1}


def test_parsl(site):
    seen, states = run_workload(site, "with_parsl.py")
    assert seen == {"squares": "[9, 16]", "failure": "3", "retry": "0", "block": "RUNNING"}
    assert states == {"cancelled": 1}


def test_dask_jobqueue(site):
    seen, states = run_workload(site, "with_dask.py")
    expected = {"squares": "[9, 16]", "failure": "ValueError", "retry": "second try", "log": "True"}
    assert seen.items() >= expected.items() and states.total() == 1


def test_psij(site):
    seen, states = run_workload(site, "with_psij.py")
    assert seen == {
        "nodes": "COMPLETED 0 ['c1', 'c2']",
        "failure": "FAILED 3",
        "retry": "COMPLETED 0",
        "cancel": "CANCELED",
    }
    assert states == {"completed": 3, "cancelled": 1}


def test_snakemake_7(site):
    rules = 'rule all:\n input: "a", "b"\n'
    rules += 'rule a:\n output: "a"\n resources: runtime=5\n shell: "touch a"\n'
    rules += 'rule b:\n output: "b"\n resources: runtime=5\n shell: "exit 3"\n'
    command = "/usr/bin/snakemake --slurm --jobs 2 --keep-going --default-resources"
    log, states = run_head(site, command, {"Snakefile": rules})
    assert "SLURM status is: 'FAILED'" in log and states == {"completed": 1, "failed": 1}
