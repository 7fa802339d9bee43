"""A site as it really is: root squashed, accounting on, cgroups, and two nodes."""

import json
import re

from machines import Job, check_books, complains, head, tenant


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
