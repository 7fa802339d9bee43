"""Spillway's sbatch, squeue and the rest, held against Slurm's own for the same jobs.

Both count their jobs from 1, so the ids agree for as long as jobs go to Slurm in order and
an array comes last.
"""

import re
import signal
import subprocess

import pytest
from harness import bills
from harness.shims import USER, Commands
from harness.system import PATH, as_user, wait_for


def with_steps_timed_as_their_jobs(text):
    """Slurm reads the clock again for a step, and a cancelled one outlives its job."""
    time = r"\d{4}-\d\d-\d\dT[\d:]{8}"
    lines = text.splitlines(keepends=True)
    for at, line in enumerate(lines):
        if at > 0 and re.match(r"[\d_]+\.ba", line):
            times = iter(re.findall(time, lines[at - 1]))
            lines[at] = re.sub(time, lambda _: next(times), line)
    return "".join(lines)


@pytest.fixture
def site(site):
    site.site.name = site.config["site"]["name"] = "up"
    return site


@pytest.fixture
def commands(site):
    return Commands(site.up())


def test_squeue_and_scontrol_show_a_queue_as_slurms_own_do(commands):
    commands.sbatch("linger", "-J", "a-long-job-name", "-c2", "--mem=1G", reaches="running")
    commands.sbatch("linger", "-N2", "-n4", "-t90", "--mem=500M", reaches="running")
    commands.sbatch("linger", "-pgpu", "--gres=gpu:t4:2", "-c2", "-t1-0", reaches="running")
    commands.sbatch("linger", "-pgpu", "--gres=gpu:t4:3", "-c2", reaches="pending")
    array = commands.sbatch("linger", "-Jsweep", "-c2", "--array=1-9%2", reaches="running")
    array.task_reaches(2, "running")

    assert "5_[3-9%2]" in commands.agree("squeue", "-S", "P,t,i")
    for words in (
        ["-j1"],
        ["-j", "4"],
        ["-h", "-j", "1,3", "-o", "%i|%T|%j|%u|%P|%l|%D|%C|%m|%b|%S|%e|%R|%N|%r"],
        ["-o", "%.10i %9P %.4j|%2t|%.3D %% %F %K", "-Si"],
        ["-O", "JobID:8,Name:.12|,State,StateCompact:,NumNodes:4,NumCPUs", "-j", "1,2", "-Si"],
        ["-h", "-t", "PD", "-o", "%i %t %r", "-Si"],
        ["--noheader", "--states=running", "--format=%i", "--sort=-i", "--partition=gpu"],
        ["-h", "-u", USER, "-o", "%i", "-Si"],
        ["-h", "--me", "-n", "sweep", "-r", "-o", "%i %T", "-Si"],
        ["-u", "root"],
        ["-h", "-j", "5_2", "-o", "%i %T"],
        ["-h", "-j", "5_7", "-r", "-o", "%i %T"],
        ["-h", "-j", "999"],
        ["-h", "-j", "999,1", "-o%i"],
        ["-t", "SLEEPING"],
        ["-j", "twelve"],
        ["--no-such-option"],
    ):
        commands.agree("squeue", *words)
    commands.agree("squeue", "-l", "-j2", tidy=lambda text: text.partition("\n")[2])
    commands.agree("squeue", "-hj1", env={"SQUEUE_FORMAT": "%i %S", "SLURM_TIME_FORMAT": "%s"})

    keys = "JobId JobName UserId JobState Reason ExitCode TimeLimit StartTime EndTime Partition"
    keys += " NumCPUs NumTasks CPUs/Task"

    def fields(text):
        found = dict(re.findall(r"(\S+?)=(\S*)", text))
        return {key: found[key] for key in keys.split()}, text.count("\n") == 1

    commands.agree("scontrol", "show", "job", "1", tidy=fields)
    commands.agree("scontrol", "-o", "show", "job=2", tidy=fields)
    commands.agree("scontrol", "show", "job", "999")
    commands.agree("scontrol", "hold", "999")

    commands.shim("scontrol", "hold", "4", check=True)
    wait_for("the hold", lambda: commands.agree("squeue", "-hj4", "-o%r") == "JobHeldUser\n")
    commands.shim("scontrol", "release", "4", check=True)
    wait_for("the release", lambda: commands.agree("squeue", "-hj4", "-o%r") == "Resources\n")

    for words in (["999"], [], ["twelve"]):
        commands.agree("scancel", *words)
    for words, left in (
        (["5_[4-9]", "5_1"], "1 2 3 4 5_2 5_3"),
        (["-t", "PENDING", "-p", "gpu"], "1 2 3 5_2 5_3"),
        (["--name=sweep"], "1 2 3"),
        (["1,2"], "3"),
        (["-u", USER], ""),
    ):
        commands.shim("scancel", *words, check=True)
        wait_for(
            left, lambda: commands.real("squeue", "-ho%i", "-Si").stdout.split() == left.split()
        )
        commands.agree("squeue", "-ho%i", "-Si")
    commands.agree("scancel", "1")
    commands.agree("scontrol", "hold", "1")
    commands.stack.audit()


def test_a_name_that_sbatch_took_selects_that_job_and_no_other(site):
    site.config["partitions"]["batch"]["aliases"] = ["normal", "long"]
    commands = Commands(site.up())
    names = (["-Mhome", "-pnormal", "-Alab", "--qos=high"], ["-Maway", "-plong", "--wckey=k"], [])
    for options in names:
        commands.shim("sbatch", "--hold", "--comment=a note", *options, "--wrap=true", check=True)

    def ids(name, *words):
        own = ("-ho%i", "-Si") if name == "squeue" else ("-nXPo", "jobid")
        return "".join(commands.shim(name, *own, *words, check=True).stdout.split())

    for option, expected in {
        "--clusters=home": "13",
        "--clusters=away,home": "123",
        "--clusters=up": "123",
        "--clusters=all": "123",
        "--partition=normal": "1",
        "--partition=batch": "123",
        "--partition=gpu": "",
        "--account=LAB": "1",
        "--qos=high": "1",
    }.items():
        assert ids("squeue", option) == ids("sacct", option) == expected, option
    assert commands.shim("squeue", "-hj1", "-o%a|%q|%k").stdout == "lab|high|a note\n"
    assert commands.shim("sinfo", "-ho%R", "-Mhome", "-pnormal").stdout == "batch\n"
    assert commands.shim("scontrol", "show", "partition", "long").stdout.startswith(
        "PartitionName=batch"
    )

    for words, status in ((["-Maway", "1"], 1), (["-Aother"], 0), (["99"], 0), (["1.0"], 1)):
        done = commands.shim("scancel", *words)
        assert done.returncode == status and done.stderr, words
    assert commands.shim("scancel", "-Q", "99").stderr == "" and ids("squeue", "-tPD") == "123"
    for words, left in (
        (["--clusters=home", "1"], "23"),
        (["--wckey=k"], "3"),
        (["-Mhome", "3"], ""),
    ):
        assert commands.shim("scancel", *words, check=True).stderr == ""
        assert ids("squeue", "-tPD") == left


def test_sacct_tells_how_jobs_ended_as_slurms_own_does(site):
    commands = Commands(site.up(accounting=True))
    commands.sbatch("sleep 1", "-J", "a-long-job-name", "-c2", "--mem=1G", reaches="completed")
    commands.sbatch("exit 3", "-N2", "-n4", "--mem=500M", reaches="failed")
    commands.sbatch("kill -KILL $$", "-c2", reaches="failed")
    cancelled = commands.sbatch("linger", "-c2", reaches="running").running()
    commands.shim("scancel", cancelled.id, check=True)
    cancelled.reaches("cancelled")
    commands.sbatch("linger", "-pgpu", "--gres=gpu:t4:4", "-c2", reaches="running")
    commands.sbatch("linger", "-pgpu", "--gres=gpu:t4:1", "-c2", reaches="pending")
    for ending in ("exit 140", "exit 130", "kill -USR2 $$", "kill -INT $$"):
        commands.sbatch(ending, "-c2", reaches="failed")
    commands.sbatch("exit $SLURM_ARRAY_TASK_ID", "-c2", "--array=0-2", reaches="failed")

    def anonymous(text):
        """Slurm adds who cancelled, which at a site is always the daemon."""
        text = re.sub(r"CANCELLED by \d+", "CANCELLED", text).replace("CANCELLED+", " CANCELLED")
        # The sacct of 22.05 also takes 128 off a higher exit code.
        text = text.replace("140:0", " 12:0").replace("130:0", "  2:0")
        text = re.sub(r"\| +(\d+:0)", r"|\1", text)
        return with_steps_timed_as_their_jobs(text)

    every = "JobID,JobName,Partition,AllocCPUS,State,ExitCode,User,Start,End,Timelimit,NNodes"
    for words in (
        [],
        ["-X", "-b"],
        ["-P", "-o", every],
        ["-o", every, "-j", "1,2,3"],
        ["-X", "-P", "-n", "-j", "1", "-o", "elapsed,elapsedraw,cputime,reqmem,nodelist,jobidraw"],
        ["-np", "--format=jobid,state", "-j", "11"],
        ["-n", "--parsable2", "--delimiter=;", "-o", "jobid,stat,exit", "-j", "11_1"],
        ["--format", "JobID%20,JobName%-5,State%4", "-j1"],
        ["-nXP", "-o", "jobid", "-s", "F,CD", "-S", "now-1hour", "-E", "now"],
        ["-nXP", "-o", "jobid", "-u", USER, "--name=a-long-job-name"],
        ["-nXP", "-o", "jobid", "-S", "2001-01-01", "-E", "2001-01-02T12:00"],
        ["-j", "999"],
        ["-o", "NoSuchField"],
    ):
        commands.agree("sacct", *words, tidy=anonymous)
    assert commands.agree("sacct", "-nXPo", "state,exitcode", "-j2") == "FAILED|3:0\n"

    assert commands.shim("sacct", "-nXPo", "exitcode", "-j7,9").stdout == "140:0\n0:12\n"
    for id in "78":
        commands.agree("scontrol", "show", "job", id, tidy=re.compile(r"ExitCode=\S+").findall)
    # Slurm has signal 1 for a launch that failed, so the site's own record differs.
    hung_up = commands.shim("sbatch", "--parsable", "-W", "--wrap=kill -HUP $$").stdout.strip()
    assert commands.shim("sacct", "-nXPo", "exitcode", "-j", hung_up).stdout == "0:1\n"

    commands.shim("scancel", "--me", check=True)
    total = site.check_books().total()
    assert sum(map(bills.micros, commands.shim("sacct", "-nXPo", "cost").stdout.split())) == total


def test_sinfo_shows_the_offer_as_slurms_own_shows_the_cluster(commands):
    for words in (
        [],
        ["-s"],
        ["-o", "%P"],
        ["-h", "-p", "batch", "-o", "%R|%a|%l|%D|%c|%m|%G|%f|%T|%C|%F|%A"],
        ["-h", "-p", "gpu", "-o", "%.12P %20G %D"],
        ["-O", "PartitionName,Nodes:7,Time:.12,CPUs"],
        ["-h", "-t", "alloc"],
        ["-h", "-o", "%D"],
    ):
        commands.agree("sinfo", *words)
    commands.sbatch("linger", "-c2", reaches="running")
    wait_for("the next offer", lambda: " mix " in commands.shim("sinfo").stdout)
    commands.agree("sinfo")
    commands.agree("sinfo", "-h", "-o", "%P %C")


def test_sbatch_prints_and_exits_as_slurms_own_does(site):
    site.config["tenants"]["acme"]["allow_own_jobs"] = True
    commands = Commands(site.up())
    for words in (
        ["--wrap=true"],
        ["--parsable", "--wrap=true"],
        ["-Q", "--wrap=true"],
        ["--wait", "--wrap=exit 7"],
        ["--wait", "--wrap=exit 140"],
        ["-W", "--parsable", "--wrap=kill -KILL $$"],
        ["--wait", "--array=1-3", "--wrap=exit $SLURM_ARRAY_TASK_ID"],
        ["--no-such-option"],
        ["/no/such/script"],
        ["--partition=none", "--wrap=true"],
    ):
        commands.agree("sbatch", *words, tidy=lambda text: re.sub(r"\d+", "N", text))

    elsewhere = {"SPILLWAY_KEY": "/no/such/key"}
    words = ("--key", site.acme.key, "-W", "--wrap=exit 7")
    assert commands.shim("sbatch", *words, env=elsewhere).returncode == 7

    pattern = ("-o", "%x.%4j.%N.log", "-Jnamed")
    done = commands.shim("sbatch", "--parsable", "-W", *pattern, "--wrap=true", check=True)
    id = int(done.stdout)
    (log,) = site.workspace.glob(f"acme/jobs/{id}-*/*.log")
    assert re.fullmatch(rf"named\.{id:04}\.[^%]+\.log", log.name)
    assert site.acme.json("show", id)["slurm_job_id"] != id


def test_srun_prints_and_exits_as_slurms_own_does(site):
    site.config["tenants"]["acme"]["allow_own_jobs"] = True
    commands = Commands(site.up())
    for words in (
        ["echo", "a  'b' $c", "-n"],
        ["-N2", "-n4", "-l", "sh", "-c", "echo $SLURM_PROCID $SLURM_NTASKS $SLURM_NNODES"],
        ["-c2", "-Jnamed", "printenv", "SLURM_CPUS_PER_TASK", "SLURM_JOB_NAME"],
        ["-n2", "sh", "-c", "exit $((SLURM_PROCID + 3))"],
        ["sh", "-c", "kill -KILL $$"],
        ["no-such-program"],
        ["--partition=none", "true"],
        ["--no-such-option", "true"],
        [],
    ):
        commands.agree("srun", *words, tidy=lambda text: sorted(text.splitlines()))


def test_srun_streams_a_commands_output_and_returns_its_status(commands):
    script = 'echo "$1 $SLURM_PROCID $SLURMD_NODENAME"; echo oops >&2; exit 5'
    done = commands.shim("srun", "-N2", "-l", "sh", "-c", script, "sh", "a  'b' $c")
    assert done.returncode == 5
    assert sorted(done.stdout.splitlines()) == ["0: a  'b' $c 0 c1", "1: a  'b' $c 1 c2"]
    assert "1: oops" in done.stderr
    assert commands.shim("srun", "true").returncode == 0
    assert commands.shim("srun", "sh", "-c", "kill -KILL $$").returncode == 137

    command = [commands.folder / "srun", "sh", "-c", "echo early; sleep 600"]
    how = {"env": PATH | commands.env, "text": True, "stdout": subprocess.PIPE, **as_user(USER)}
    with subprocess.Popen(command, **how) as srun:
        assert srun.stdout.readline() == "early\n"
        srun.send_signal(signal.SIGINT)
        assert srun.wait(60) == 130
    assert commands.stack.final_jobs()["4"]["state"] == "cancelled"
    commands.stack.audit()


def test_an_allocation_is_refused_where_no_site_is_interactive(commands):
    for name, words in (("salloc", ["-N1"]), ("srun", ["--pty", "sh"])):
        done = commands.shim(name, *words)
        assert done.returncode == 1 and "interactive" in done.stderr
    assert commands.stack.jobs() == {}


def test_shims_replace_only_themselves(fresh):
    folder = fresh.dir / "bin"
    fresh.acme("shims", folder)
    fresh.acme("shims", folder)
    (folder / "squeue").unlink()
    (folder / "squeue").write_text("Slurm's own")
    assert "squeue exists" in fresh.acme.refusal("shims", folder)
    assert (folder / "squeue").read_text() == "Slurm's own"
