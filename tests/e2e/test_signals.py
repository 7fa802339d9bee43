"""A tenant's signal reaches what Slurm's own would."""

from harness.shims import Commands
from harness.system import stays, wait_for

# The script, a child of it and a step each note the signals that reach them.
LISTENERS = """
cat >listen <<'END'
for signal in USR1 USR2 TERM; do trap "echo $1 $signal >>heard" $signal; done
touch "ready.$1"
until [ -e done ]; do sleep 0.2; done
END
sh listen child &
srun -n1 sh listen step &
set -- script
. ./listen
wait
"""


def heard(job, *expected):
    file = job.folder / "heard"

    def lines():
        return sorted(file.read_text().splitlines()) if file.exists() else []

    wait_for(f"{expected} to be heard", lambda: len(lines()) >= len(expected))
    stays("nothing else hears it", lambda: lines() == sorted(expected), 1)
    file.unlink()


def test_scancel_signals_what_slurms_own_does(site):
    stack = site.up()
    commands = Commands(stack)
    job = commands.sbatch(LISTENERS, reaches="running")
    wait_for("the listeners", lambda: len(list(job.folder.glob("ready.*"))) == 3)
    for scancel in (commands.real, commands.shim):
        for options, expected in (
            (["--signal=USR1"], ["step USR1"]),
            (["-s", "15"], ["step TERM"]),
            (["--batch", "--signal=SIGUSR2"], ["script USR2"]),
        ):
            done = scancel("scancel", *options, job.id)
            assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
            heard(job, *expected)
    stack.acme("signal", job.id, "usr1")
    heard(job, "step USR1")
    assert "not a signal" in stack.acme.refusal("signal", job.id, "LOUD")
    assert "cannot reach a job's script" in stack.acme.refusal("signal", job.id, "STOP", "-b")
    assert "no job" in stack.zenith.refusal("signal", job.id, "USR1")
    commands.shim("scancel", "--full", "--signal=USR2", job.id, check=True)
    wait_for("all three", lambda: (job.folder / "heard").exists())
    wait_for("all three", lambda: len(set((job.folder / "heard").read_text().splitlines())) == 3)
    (job.folder / "done").touch()
    job.completes()
    assert "not running" in stack.acme.refusal("signal", job.id, "USR1")
    stack.audit()


def test_a_script_without_steps_gets_the_signal_and_a_task_gets_it_alone(stack):
    body = "trap 'echo $SLURM_ARRAY_TASK_ID >>heard' USR1; touch ready.$SLURM_ARRAY_TASK_ID; linger"
    job = stack.acme.submit(body, "--array=0-2%2")
    for task in (0, 1):
        job.task_reaches(task, "running")
    wait_for("the traps", lambda: len(list(job.folder.glob("ready.*"))) == 2)
    stack.acme("signal", f"{job.id}_1", "USR1")
    heard(job, "1")
    assert "2 running task(s)" in stack.acme("signal", job.id, "USR1")
    heard(job, "0", "1")
    assert "not running" in stack.acme.refusal("signal", f"{job.id}_2", "USR1")
    stack.acme("signal", job.id, "KILL")
    job.reaches("cancelled")
    stack.audit()
