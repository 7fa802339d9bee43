"""A throw-away Slurm, and what its own tools say."""

import os
import re
import shutil
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .system import CHECKOUT, is_alive, run, wait_for

SLURM_LAB = CHECKOUT / "deploy/slurm-lab"
ALIVE = ("PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING")
MIB = {"M": 1, "G": 1024, "T": 1024 * 1024}


def slurm_release():
    """Such as (22, 5)."""
    said = run("slurmd", "-V", env={"SLURM_CONF": "/dev/null"}).stdout
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", said).groups()))


@dataclass
class Run:
    """One of Slurm's records."""

    attempt: str
    id: int
    task: int
    work_dir: str
    partition: str
    state: str
    start: int
    end: int
    seconds: int
    limit_seconds: int
    cpus: int
    memory_mib: int
    gpus: dict
    exit: str  # "CODE:SIGNAL"


def seconds_of(text):
    days, _, clock = text.rpartition("-")
    hours, minutes, seconds = map(int, clock.split(":"))
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds


def time_of(text):
    return int(text) if text.isdigit() else None


def allocation_of(tres):
    """The `cpus`, `memory_mib` and `gpus` of "cpu=2,mem=1G,gres/gpu:t4=1,gres/gpu=1"."""
    counts = dict(item.split("=") for item in tres.split(",") if "=" in item)
    memory = counts.get("mem", "0M")
    gpus = {name[9:]: int(count) for name, count in counts.items() if name.startswith("gres/gpu:")}
    return int(counts.get("cpu", 0)), round(float(memory[:-1]) * MIB[memory[-1]]), gpus


class Lab:
    def __init__(self, folder, port):
        self.dir = folder
        self.port = port
        self.conf = folder / "etc/slurm.conf"
        self.accounting = False
        self.options = []  # More of slurm-lab's.
        self.env = {}  # For the daemons and the commands.

    def up(self, settings, accounting, job_submit):
        self.accounting = accounting
        options = ["--accounting"] * accounting + [f"--job-submit={job_submit}"] * bool(job_submit)
        extra = {"SLURM_LAB_EXTRA": "\n".join(settings)} | self._daemons_env()
        run(SLURM_LAB, "up", self.dir, f"--port={self.port}", *options, *self.options, env=extra)

    def _daemons_env(self):
        return {"SLURM_LAB_ENV": " ".join(f"{name}={value}" for name, value in self.env.items())}

    def down(self):
        if (self.dir / "env").exists():
            run(SLURM_LAB, "down", self.dir)

    def __call__(self, *command, **how):
        """Runs one of Slurm's commands, and returns its output."""
        env = {"SLURM_CONF": str(self.conf), "SLURM_TIME_FORMAT": "%s"} | self.env
        return run(*command, env=env, **how).stdout

    @cached_property
    def is_22_05(self):
        return " 22.05." in self("sinfo", "--version")

    def pid(self, daemon):
        return int((self.dir / f"run/{daemon}.id").read_text().split()[0])

    def start(self, daemon):
        run(SLURM_LAB, "start", self.dir, daemon, env=self._daemons_env())

    def kill(self, daemon, number=signal.SIGKILL):
        pid = self.pid(daemon)
        os.kill(pid, number)
        wait_for(f"{daemon} to end", lambda: not is_alive(pid))

    @contextmanager
    def without(self, daemon, number=signal.SIGKILL):
        self.kill(daemon, number)
        yield
        self.start(daemon)

    @contextmanager
    def frozen(self, daemon):
        os.kill(self.pid(daemon), signal.SIGSTOP)
        yield
        os.kill(self.pid(daemon), signal.SIGCONT)

    @contextmanager
    def unsaved(self):
        """Kills the controller at the end, as if it had saved nothing since the start."""
        saved, live = self.dir / "state.saved", self.dir / "state"
        with self.without("slurmctld", signal.SIGTERM):
            shutil.copytree(live, saved)
        yield
        with self.without("slurmctld"):
            shutil.rmtree(live)
            saved.rename(live)

    def save_state(self):
        """The controller saves only every few seconds, but always as it stops."""
        self.kill("slurmctld", signal.SIGTERM)
        self.start("slurmctld")

    def update(self, *settings, **how):
        self("scontrol", "update", *settings, **how)

    def hold_batch(self):
        self.update("NodeName=c[1-2]", "State=DRAIN", "Reason=test")

    def open_batch(self, **how):
        self.update("NodeName=c[1-2]", "State=RESUME", **how)

    def token(self, lifespan):
        return self("scontrol", "token", f"lifespan={lifespan}").strip().partition("=")[2]

    def add_account(self, account, users, *limits):
        self("sacctmgr", "-i", "add", "account", account)
        self("sacctmgr", "-i", "add", "user", ",".join(users), f"account={account}", *limits)
        for user in users:
            wait_for(
                f"the controller to know {user}",
                lambda: f"UserName={user}(" in self("scontrol", "show", "assoc_mgr", "flags=assoc"),
            )

    def jobs(self):
        """What `scontrol show job` says of each job, by field."""
        # A job's arguments can hold line ends.
        lines = re.split(
            r"\n(?=JobId=)", self("scontrol", "--details", "--oneliner", "show", "job")
        )
        return [dict(re.findall(r"(\S+?)=(\S*)", x)) for x in lines if x.startswith("JobId=")]

    def job(self, number):
        return next((job for job in self.jobs() if job["JobId"] == str(number)), None)

    def queue(self):
        return [job for job in self.jobs() if job["JobState"] in ALIVE]

    def calls(self):
        """How often the controller has had each kind of call."""
        counts = re.findall(r"(REQUEST_\w+) +\( *\d+\) count:(\d+)", self("sdiag"))
        return {name: int(count) for name, count in counts}

    def unread_submits(self):
        """Submits that wait in a frozen controller's sockets. No other call carries a script."""
        lines = run("ss", "-Htn", f"sport = :{self.port}").stdout.splitlines()
        return sum(int(line.split()[1]) > 1000 for line in lines)

    def runs(self):
        return self.accounted_runs() if self.accounting else self.controllers_runs()

    def accounted_runs(self):
        fields = "SubmitLine,JobIDRaw,JobID,WorkDir,Partition,State,Start,End,ElapsedRaw"
        table = self(
            *("sacct", "-aDXPn", "--noconvert", "--starttime=now-40days"),
            f"--format={fields},TimelimitRaw,AllocTRES,ExitCode",
        )
        runs = []
        for line in table.splitlines():
            token, raw, name, folder, partition, state, start, end, *rest = line.split("|")
            task = re.search(r"_(\d+)$", name)
            runs.append(
                Run(
                    *(token, int(raw), int(task[1]) if task else 0, folder, partition),
                    *(state.split()[0], time_of(start), time_of(end), int(rest[0])),
                    60 * (time_of(rest[1]) or 0),
                    *allocation_of(rest[2]),
                    rest[3],
                )
            )
        return runs

    def controllers_runs(self):
        runs = []
        for job in self.jobs():
            # 22.05 has one field, which is the request until the job starts.
            shown = (job.get(name, "") for name in ("TRES", "AllocTRES", "ReqTRES"))
            cpus, memory_mib, _ = allocation_of(next(tres for tres in shown if "=" in tres))
            gpus = re.findall(r"gpu:(\w+):(\d+)", job.get("JOB_GRES", ""))
            runs.append(
                Run(
                    *(Path(job["Command"]).name, int(job["JobId"])),
                    time_of(job.get("ArrayTaskId", "")) or 0,
                    *(job["WorkDir"], job["Partition"], job["JobState"]),
                    *(time_of(job["StartTime"]), time_of(job["EndTime"])),
                    *(seconds_of(job["RunTime"]), seconds_of(job["TimeLimit"])),
                    *(cpus, memory_mib, {kind: int(count) for kind, count in gpus}),
                    job["ExitCode"],
                )
            )
        return runs
