"""A site as it really is: root squashed, accounting on, cgroups, and two nodes."""

import json
import os
import re

from machines import CONFIG, MARKS_ON_SERVER, Job, check_books, complains, head, tenant
from machines import machines, on, until_released


def findings():
    return json.loads(head("spillway site doctor --wait 180s --json", check=False))


def test_the_operators_five_commands_lead_to_a_job(installation):
    assert "install -d -m 1777 /srv/shared/spillway " in installation["init"]
    assert "shared file system is missing" in installation["said"]
    assert installation["exit"] == 0
    assert tenant("logs 1").strip() in ("n1", "n2")


def test_the_doctor_finds_nothing_false():
    before = findings()
    assert [each for each in before if each["grade"] == "failure"] == []
    assert any(each["check"] == "workspace" and each["grade"] == "ok" for each in before)
    assert not [each for each in before if each["check"] == "caching"]
    (account,) = (each for each in before if each["check"] == "accounts")
    assert account["grade"] == "warning"
    head(account["fix"].replace("sacctmgr", "sacctmgr -i"))
    assert [each["grade"] for each in findings() if each["check"] == "accounts"] == ["ok"]


def test_a_job_that_is_killed_for_memory_gets_its_signal_and_its_figures():
    job = Job("exec python3 -c 'x = bytearray(600 << 20)'", "--mem=100M")
    shown = job.ends("failed", "out_of_memory", "100 MiB", "signal 9")
    assert shown["exit_code"] == 137
    assert 95 <= int(re.search(r"used (\d+) MiB", shown["reason"])[1]) <= 101


def test_mpi_runs_across_two_nodes():
    program = "from mpi4py.MPI import *; print(Get_processor_name(), COMM_WORLD.allreduce(1))"
    job = Job(f"srun --mpi=pmix python3 -c '{program}'", "--nodes=2")
    assert job.completes()["allocation"]["nodes"] == 2
    assert sorted(tenant(f"logs {job.id}").splitlines()) == ["n1 2", "n2 2"]
    check_books()


def test_an_outage_of_munged_shows_and_passes():
    head("systemctl stop munge")
    try:
        complains("munged")
        job = Job("true")
    finally:
        head("systemctl start munge")
    job.completes()
    assert len(job.starts) == 1


def test_exec_lands_in_the_jobs_cgroup_on_either_node():
    for node in ("n1", "n2"):
        machines("copy", node, os.environ["SPILLWAY_PACKAGE"])
        on(node, "apt --yes install ./spillway_*.deb")
    head(f"sed -i 's/^#* *interactive = .*//; s/^\\[site\\]/&\\ninteractive = true/' {CONFIG}")
    head("spillway site reload")
    job = Job(until_released("entered"), "--nodes=2").running()
    number = job.until("running", lambda shown: shown["state"] == "running")["slurm_job_id"]
    for index, node in enumerate(("n1", "n2")):
        said = tenant(f"exec {job.id} --node={index} -- sh -c 'hostname; cat /proc/self/cgroup'")
        assert re.fullmatch(rf"{node}\n0::/\S+/job_{number}/step_\d+/user/task_0\n", said)
    hog = "python3 -c 'x = bytearray(600 << 20)'"
    assert tenant(f"exec {job.id} --node=1 -- {hog}; echo $?").strip() in ("137", "255")
    tenant(f"update {job.id} --time=+5")
    head(f"touch {MARKS_ON_SERVER}/entered")
    job.until("final", lambda shown: shown["ended_at"])
    check_books()
