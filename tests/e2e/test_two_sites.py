"""The choice between sites, moves from one to the other, and the tenant's week on both."""

import os
import re

import pytest

from harness.system import CHECKOUT, run, stays, wait_for


@pytest.fixture
def seaside(stack):
    return stack.add_seaside()


def candidates(tenant, *options):
    return tenant.json("submit", "--dry-run", *options, "--wrap=true")["candidates"]


def fill(stack):
    """One of the site's own users takes every node for hours."""
    options = ("--parsable", "-N2", "--exclusive", "-t4:00:00", "-o/dev/null", "--wrap=sleep 900")
    number = stack.lab("sbatch", *options).strip()
    wait_for(
        "the offer to show it", lambda: candidates(stack.acme, "--site=hilltop")[0]["wait_seconds"]
    )
    return number


def test_a_job_goes_where_it_need_not_wait_unless_its_data_is_elsewhere(stack, seaside):
    acme = stack.acme
    assert [(each["site"], each.get("why_not")) for each in candidates(acme)] == [
        ("hilltop", None),
        ("seaside", "it is dearer"),
    ]
    fill(stack)
    table = acme("submit", "--dry-run", "-t10", "--wrap=true")
    assert re.search(
        r"seaside +[\d.]+ +none +chosen\nhilltop +[\d.]+ +about 0[34]:.* it is full", table
    )
    assert acme.submit("true").completes()["site"] == "seaside"

    acme.work_in({"genome": "ACGT"})
    acme("files", "put", "--site=hilltop", "genome")
    assert candidates(acme, "-t10")[1]["why_not"] == "your home data is at 'hilltop'"
    stack.daemon.kill()
    assert candidates(acme, "-t10")[0]["site"] == "hilltop"


def test_a_job_stays_with_an_earlier_jobs_large_files(stack, seaside):
    stack.acme.work_in({"data": os.urandom(100 * 2**20)})
    seaside.config["partitions"]["batch"] = stack.config["partitions"]["batch"]
    seaside.daemon.reload()
    wait_for("equal prices", lambda: len({each["ceiling"] for each in candidates(stack.acme)}) == 1)
    stack.acme.submit("true", "--site=seaside", "--send=data").completes()
    best, other = candidates(stack.acme, "--send=data")
    assert best["site"] == "seaside" and "of the job's files" in other["why_not"]


def test_a_job_that_waits_too_long_moves_with_its_files_and_secrets(stack, seaside):
    acme = stack.acme
    desk = acme.work_in({"in": "sent"})
    local = fill(stack)
    job = acme.prepare("cat in >out; echo $TOKEN")
    options = ("--site=hilltop", "--move-after=8s", "--send=in", "--secret=TOKEN", "-a1-2")
    job.id = acme("submit", *options, job.script, env={"TOKEN": "hush"}).strip()
    first = job.reaches("pending")
    assert (first["site"], first["next_sites"]) == ("hilltop", ["seaside"])
    shown = job.completes()
    assert (shown["site"], shown["ceiling"]) == ("seaside", first["ceiling"])
    assert acme("logs", f"{job.id}_2") == "hush\n"
    acme("get", job.id, ".")
    assert (desk / "out").read_text() == "sent"
    stack.lab("scancel", local)
    stack.check_starts()
    assert {record["site"] for record in job.records()} == {"seaside"}
    assert acme.balance()[1] == 0
    acme("files", "rm", "--job", job.id, "-r", ".")
    assert not list(stack.workspace.glob("acme/jobs/*"))

    cheap = ("--site=hilltop", "--move-after=1m", "-t10", "--wrap=true")
    ceiling = candidates(acme, "--site=hilltop", "-t10")[0]["ceiling"]
    assert "will not move" in acme.attempt("submit", f"--ceiling={ceiling}", *cheap).stderr
    assert "cannot move" in acme.refusal("submit", f"--dependency=afterok:{job.id}", *cheap)


def test_a_job_never_moves_from_a_site_that_is_merely_silent(stack, seaside):
    acme = stack.acme
    stack.lab.hold_batch()
    job = acme.submit("true", "--site=hilltop", "--move-after=10s")
    job.reaches("pending")
    stack.daemon.kill()
    never_fetched = acme.submit("true", "--site=hilltop", "--move-after=1s")
    assert never_fetched.completes()["site"] == "seaside"
    wait_for("its time to move", lambda: "confirms" in job.show()["timeline"][-1]["reason"])
    stays("it stays", lambda: job.show()["site"] == "hilltop")
    stack.lab.open_batch()
    wait_for("its start", lambda: job.starts)
    stack.daemon.start()
    assert job.completes()["site"] == "hilltop"
    stack.check_starts()


@pytest.mark.slow
def test_the_week_in_the_manual_runs_as_it_stands(stack):
    stack.add_seaside(
        "JobAcctGatherParams=OverMemoryKill",
        "JobAcctGatherFrequency=task=1",
        accounting=True,
    )
    fill(stack)
    page = (CHECKOUT / "docs/tenant/week.md").read_text()
    program, script = re.findall(r"^```(?:python|sh)\n(.*?)^```", page, re.S | re.M)
    files = {"train.py": program, "sweep.sh": script, ".gitignore": ".env\n.venv\n"}
    desk = stack.acme.work_in(files | {".env": "TOKEN=hush", ".venv/bin/python": ""})
    start = (
        "git init -q; git add .; git -c user.name=T -c user.email=t@example.org commit -qm Start"
    )
    commands = re.findall(r"^\$ (.*)", page, re.M)
    env = stack.acme.env() | {"PATH": f"{stack.bin}:/usr/bin:/bin"}
    shell = "\n".join(["exec 2>&1", start, *commands])
    said = run("bash", "-ec", shell, env=env, cwd=desk, timeout=400).stdout

    assert re.search(r"seaside .* chosen\nhilltop .* it is full", said) and "stay home" in said
    assert "60 task(s): 57 completed, 3 failed" in said
    assert re.findall(r"^\d+_(\d+) +failed", said, re.M) == ["17", "34", "51"]
    assert said.endswith("\n60\n M train.py\n?? logs/\n?? results/\n")
    assert (desk / "train.py").read_text() == program + "# Try a smaller step next.\n"
    sweep, rerun = stack.acme.json("jobs")
    assert sweep["ceiling"] == "0.500000" and rerun["array"]["indexes"] == "17,34,51"
    listed = stack.acme.json("files", "ls", "--job", sweep["id"])
    assert {each["path"] for each in listed} == {*files, "logs", "results"}
