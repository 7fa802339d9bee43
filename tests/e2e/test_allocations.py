"""The shims' salloc, srun --pty and srun with input."""

import signal

import pytest

from harness.streams import Running, interactive
from harness.system import PATH, wait_for


@pytest.fixture
def stack(site):
    stack = interactive(site).up()
    stack.acme("shims", stack.dir / "shims")
    stack.client_env["PATH"] = f"{stack.dir / 'shims'}:{PATH['PATH']}"
    return stack


def shim(stack, name, *words, **how):
    return Running(stack.acme, *words, program=stack.dir / "shims" / name, **how)


def test_srun_passes_input_and_gives_a_terminal(stack):
    script = 'while read -r line && [ "$line" ]; do echo $line $1; done'
    both = shim(stack, "srun", "-t5", "-n2", "sh", "-c", f"{script}; exit 3", "sh", "--pty")
    both.type("first\n").says("(?s)first --pty.*first --pty")
    stack.daemon.kill()
    both.type("second\n")
    stack.daemon.start()
    both.says("(?s)second --pty.*second --pty")
    both.type("\n").ends(3)
    assert stack.acme.job("1").reaches("failed")["exit_code"] == 3

    shell = shim(stack, "srun", "-t5", "-c2", "--pty", "bash", on_terminal=True)
    shell.says(r"\$ ")
    shell.type("echo $SLURM_CPUS_PER_TASK $(stty size)\n").says("2 24 80")
    shell.type("sh -c 'echo $((6 * 8)); exec sleep 600'\n").says("48\r")
    shell.type("\x03").says(r"\$ ")
    shell.type("trap 'echo $((6 * 9))' USR1; echo $((5 * 9))\n").says("45\r")
    stack.acme("signal", "2", "USR1")
    shell.type("sleep 1\n").says("54\r")
    shell.type("exit 0\n").ends(0)
    stack.acme.job("2").reaches("completed")

    large = "seq 2000000 | srun -t5 sha256sum && seq 2000000 | sha256sum"
    there, here = Running(stack.acme, "-c", large, program="/bin/sh").ends(0).splitlines()[-2:]
    assert there == here
    stack.audit()


def test_salloc_runs_a_command_here_whose_steps_run_there(stack):
    steps = "echo here $SLURM_JOB_ID $(id -u); srun -N2 printenv SLURMD_NODENAME | sort; exit 5"
    said = shim(stack, "salloc", "-N2", "-t5", "sh", "-c", steps).ends(5)
    for line in ("Granted job allocation 1", "here 1 0\nc1\nc2\n", "Relinquishing"):
        assert line in said
    assert stack.acme.job("1").reaches("failed")["exit_code"] == 5

    many = "for each in $(seq 14); do srun -n1 --overlap echo ran & done; wait"
    odd = "WORD=here srun -n1 --export=ALL,WORD printenv WORD; srun --dry-run echo ran"
    said = shim(stack, "salloc", "-t5", "sh", "-c", f"{many}; {odd}").ends(1)
    assert said.count("ran\n") == 14 and "here\n" in said and "is for a new job" in said

    holder = shim(stack, "salloc", "-t5", "sh", "-c", "echo in; read line")
    holder.says("in\n")
    stack.daemon.kill()
    stack.daemon.start()
    step = ("--jobid=3", "sh", "-c", "exit 6")
    wait_for("the site", lambda: shim(stack, "srun", *step).process.wait() == 6)
    holder.process.send_signal(signal.SIGTERM)
    stack.acme.job("3").reaches("cancelled")
    stack.audit()


@pytest.mark.slow
def test_an_allocation_ends_when_its_client_has_gone(stack):
    killed, asleep = (
        shim(stack, "srun", "-t30", "--linger=5s", "--pty", "sh", on_terminal=True)
        for _ in range(2)
    )
    for shell in (killed, asleep):
        shell.type("echo $((6 * 7))\n").says("42\r")
    killed.process.kill()
    asleep.freeze()
    for job in stack.final_jobs().values():
        assert job["state"] == "failed"
        assert "nobody has been in it for 5 s" in stack.acme.attempt("logs", job["id"]).stderr
    stack.audit()
