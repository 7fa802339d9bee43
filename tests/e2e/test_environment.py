"""What a script finds at the site: modules, MPI, variables, secrets and its partition's name."""

import json
import os
import pwd
import shutil
import sqlite3

import pytest

from harness.bills import from_base64url
from harness.system import run, wait_for

SUM_RANKS = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
  int rank, size, own = atoi(argv[1]), sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank %d of %d on %s has %d\n", rank, size, getenv("SLURMD_NODENAME"), sum);
  return MPI_Finalize();
}
"""


def offer_module(stack):
    """Installs the module solver/1.0, which brings an MPI program."""
    software = stack.dir / "software"
    (software / "modules/solver").mkdir(parents=True)
    (software / "sum.c").write_text(SUM_RANKS)
    run("mpicc.mpich", software / "sum.c", "-o", software / "sum-ranks")
    (software / "modules/solver/1.0.lua").write_text(
        f'prepend_path("PATH", "{software}")\nsetenv("SOLVER", "1.0")\n'
    )
    (software / "setup.sh").write_text(f"module use {software}/modules\nexport SITE=hilltop\n")
    stack.config["site"]["setup_script"] = software / "setup.sh"


@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/sh", "/bin/bash -l", "/usr/bin/env sh"])
def test_module_load_works_in_the_script_and_under_srun(fresh, shell):
    offer_module(fresh)
    job = fresh.up().acme.prepare(
        "srun bash -c 'module load solver; echo $SOLVER'\n"
        "module load solver/1.0; echo $SOLVER $SITE; srun printenv SOLVER"
    )
    job.script.write_text(job.script.read_text().replace("/bin/sh", shell))
    job.submit().completes()
    assert job.logs() == "1.0\n1.0 hilltop\n1.0\n"


def test_a_broken_setup_script_does_not_pass_for_the_tenants(fresh):
    fresh.config["site"]["setup_script"] = fresh.dir / "missing.sh"
    job = fresh.up().acme.submit("true")
    job.reaches("failed")
    assert not job.starts and "the site could not set up this job" in job.logs()
    assert str(fresh.dir) not in job.logs()


def test_any_interpreter_gets_its_arguments_and_the_exported_variables(stack):
    script = stack.marks / "job.py"
    script.write_bytes(
        b"\xef\xbb\xbf#!/usr/bin/python3 -u\r\n#SBATCH --export=A,B=x\r\nimport os, sys\r\n"
        b"print(sys.argv[1:], [os.environ.get(name) for name in 'ABC'])\r\n"
    )
    env = {"A": "$(id) 'a'\n", "C": "stays here"}
    id = stack.acme("submit", "--wait", script, "-x", "two words", env=env).strip()
    assert stack.acme("logs", id) == f"{['-x', 'two words']} {[env['A'], 'x', None]}\n"


def test_a_secret_reaches_the_job_and_is_stored_nowhere_else(stack):
    secret = "correct horse $(battery) staple"
    job = stack.acme.prepare('printf %s "$TOKEN" | rev; linger')
    job.id = stack.acme("submit", "--secret=TOKEN", job.script, env={"TOKEN": secret}).strip()
    job.running()
    assert secret not in run("ps", "-eww", "-oargs").stdout + stack.lab(
        "scontrol", "-d", "show", "job"
    )
    job.completes()
    assert job.logs() == secret[::-1]
    stack.daemon.stop()
    stack.ledger.stop()
    for folder in (stack.state, stack.ledger.data, stack.workspace):
        assert run("grep", "-rqF", secret, folder, check=False).returncode == 1
    assert secret not in stack.daemon.log + stack.ledger.log
    with sqlite3.connect(stack.ledger.data / "ledger.db") as books:
        (signed,) = books.execute("SELECT signed FROM requests").fetchone()
    sealed = json.loads(from_base64url(signed.split(".")[1]))["spec"]["secrets"]["TOKEN"]
    assert secret.encode() not in from_base64url(sealed) + from_base64url(signed.split(".")[1])


def test_a_secret_that_is_misused_is_refused_without_being_shown(stack):
    env, script = {"TOKEN": "hunter2"}, stack.acme.prepare().script
    for options in (
        ("--secret=TOKEN=hunter2",),
        ("--secret=hunter2",),
        ("--secret=TOKEN", "--export=TOKEN"),
    ):
        assert "hunter2" not in stack.acme.refusal("submit", *options, script, env=env)
    job = stack.acme.prepare()
    wrong_key = ("--secret=TOKEN", "--site-key", stack.zenith.public_key)
    job.id = stack.acme("submit", *wrong_key, job.script, env=env).strip()
    job.never_ran("rejected", "invalid_request", "TOKEN")


def test_a_script_of_another_cluster_runs_unchanged(fresh):
    fresh.config["partitions"]["batch"]["aliases"] = ["normal"]
    fresh.config["site"]["description"] = "Debian 12.\nAsk for modules."
    stack = fresh.up()
    assert "  Ask for modules.\n" in stack.acme("offers")
    job = stack.acme.prepare("pwd; echo problem >&2")
    header = (
        "#SBATCH -p normal -A phys123 -t 0 -o /home/me/logs/%x.out -e a/b/%j.err -D /scratch/me"
    )
    job.script.write_text(job.script.read_text().replace("--time=10", f"-J run\n{header}"))
    done = stack.acme.attempt("submit", job.script, check=True)
    for words in ("runs in 'batch'", "--account is", "site's maximum", "'%x.out'", "--chdir"):
        assert words in done.stderr
    job.id = done.stdout.strip()
    job.completes()
    assert (job.folder / "run.out").read_text() == f"{job.folder}\n"
    assert (job.folder / f"a/b/{job.slurm_id}.err").read_text() == "problem\n"
    assert "would fit with -p" in stack.acme.refusal("submit", "-p", "compute", job.script)


def test_a_warning_signal_lets_a_job_checkpoint_and_go_on_in_the_same_folder(stack):
    job = stack.acme.submit(
        "[ ! -e checkpoint ] || exec cat checkpoint\n"
        "trap 'echo saved >checkpoint; scontrol requeue $SLURM_JOB_ID' USR1; sleep 300 & wait",
        *("--requeue", "--signal=B:USR1@600", "--ceiling=1"),
    )
    wait_for("the checkpoint", lambda: job.starts and (job.folder / "checkpoint").exists())
    job.runs_again()
    job.completes()
    assert job.logs().endswith("saved\n")


def test_logs_follow_a_running_job(stack):
    job = stack.acme.submit("echo first; linger; echo last")
    with stack.acme.in_background("logs", "-f", job.id) as follower:
        assert follower.stdout.readline() == "first\n"
        job.release()
        assert follower.stdout.read() == "last\n"
    assert follower.returncode == 0


STAGES = {
    "split.sh": """#!/bin/bash
#SBATCH --array=1-3 --time=5 --output=logs/%a.out
mkdir -p ~/parts
sed -n "${SLURM_ARRAY_TASK_ID}p" numbers.txt >~/parts/$SLURM_ARRAY_TASK_ID
""",
    "solve.sh": """#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2 --time=5
module load solver
srun --mpi=pmi2 sum-ranks $(($(cat ~/parts/* | paste -sd+))) >~/ranks
""",
    "report.sh": """#!/bin/bash
#SBATCH --time=5
mkdir report
sort ~/ranks >report/ranks.txt
""",
}


def test_a_pipeline_runs_from_a_client_that_cannot_read_the_sites_disk(fresh, prefix):
    offer_module(fresh)
    stack = fresh.up()
    client, account = stack.acme, pwd.getpwnam("nobody")
    desk = client.work_in(STAGES | {"numbers.txt": "1\n20\n300\n"})
    client.key = shutil.copy(client.key, desk)
    for path in (desk, client.key):
        os.chown(path, account.pw_uid, account.pw_gid)
    stack.bin, client.user = prefix / "bin", account.pw_name

    split = client("submit", "--send=numbers.txt", "split.sh").strip()
    solve = client("submit", f"--dependency=afterok:{split}", "solve.sh").strip()
    report = client("submit", "--wait", f"--dependency=afterok:{solve}", "report.sh").strip()
    client("get", report, "results")
    assert (desk / "results/report/ranks.txt").read_text().splitlines() == [
        f"rank {rank} of 4 on c{1 + rank // 2} has 1284" for rank in range(4)
    ]
    assert run("ls", stack.workspace / "acme", user=client.user, check=False).returncode != 0
    stack.audit()
