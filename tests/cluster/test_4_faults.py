"""Many jobs through one fault after another, and a backup controller's takeover."""

import json
import random
import time

from harness import bills
from harness.market import FINAL
from machines import MARKS_ON_SERVER, Job, await_idle_nodes, check_books, head, on
from machines import powered_off, share_down, soon, tenant, until_released

SLURM_CONF = "/etc/slurm/slurm.conf"


def await_start_on(node):
    """A job that has not started is simply tried again, so a power cut before then proves less."""
    count = f"cat {MARKS_ON_SERVER}/* | grep -cx {node}"
    before = head(count, check=False)
    soon(f"a script to start on {node}", lambda: head(count, check=False) != before)


def test_nothing_starts_twice_through_power_cuts_and_outages_of_the_share():
    choose = random.Random(1)
    codes = [choose.choice((0, 0, 3)) for _ in range(28)]
    jobs = [Job(f"sleep {choose.randint(10, 50)}; exit {code}") for code in codes]
    for seconds, node in ((25, "n2"), (40, "n1")):
        with share_down():
            time.sleep(seconds)
        await_start_on(node)
        with powered_off(node):
            head("systemctl kill --signal=KILL spillwayd")

    def ended():
        head("scontrol update NodeName=n[1-2] State=RESUME", check=False)
        shown = {each["id"]: each for each in json.loads(tenant("jobs --json"))}
        return all(shown[job.id]["state"] in FINAL for job in jobs) and shown

    shown = soon("all jobs to end", ended)
    failed_nodes = [job for job in jobs if shown[job.id]["reason_code"] == "node_failure"]
    assert 2 <= len(failed_nodes) <= 4, shown
    for job, code in zip(jobs, codes):
        if job in failed_nodes:  # The power can go between its claim and its first line.
            assert len(job.starts) <= 1 and bills.micros(shown[job.id]["cost"]) == 0
        else:
            assert len(job.starts) == 1 and shown[job.id]["exit_code"] == code, shown[job.id]
    check_books()


def add_backup_controller():
    """On n2, with the state on the share."""
    head(
        "systemctl stop slurmctld; cp -a /var/lib/slurm/slurmctld /srv/shared/state; "
        "chown -R slurm: /srv/shared/state"
    )
    for guest in ("head", "n1", "n2"):
        on(
            guest,
            "sed -i -e 's,^StateSaveLocation=.*,StateSaveLocation=/shared/state,' "
            f"-e '/^SlurmctldHost/a SlurmctldHost=n2\\nSlurmctldTimeout=30' {SLURM_CONF}",
        )
    on("n2", "rm /etc/systemd/system/slurmctld.service.d/host.conf; systemctl daemon-reload")
    head("systemctl start slurmctld; systemctl restart spillwayd")
    on("n2", "systemctl restart slurmctld slurmd")
    on("n1", "systemctl restart slurmd")
    await_idle_nodes()


def test_jobs_go_on_when_a_backup_controller_takes_over():
    add_backup_controller()
    lasts = Job(until_released("taken")).running()
    ends = Job("sleep 25; exit 3").running()
    time.sleep(6)  # The controller saves its state every five seconds.
    head("systemctl kill --signal=KILL slurmctld")
    late = Job("true")
    late.completes()
    assert "Slurmctld(primary) at head is DOWN" in head("scontrol ping", check=False)
    assert ends.ends("failed", "exit_code")["exit_code"] == 3
    head(f"touch {MARKS_ON_SERVER}/taken")
    lasts.completes()
    assert [len(job.starts) for job in (lasts, ends, late)] == [1, 1, 1]
    assert 23 <= ends.billed_seconds <= 35
    check_books()
