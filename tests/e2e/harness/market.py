"""The ledger, and the people who use it through the command line."""

import http.client
import json
import signal
import socket
import subprocess
from collections import Counter
from contextlib import closing

from . import bills
from .reasons import check_reason, has_reason
from .system import DEADLINE, PATH, Process, Program, descendants, eventually, run, wait_for

FINAL = ("completed", "failed", "timeout", "cancelled", "rejected", "lost")

# Each script notes its own start, and can `linger` until the test releases it.
PRELUDE = """#!/bin/sh
#SBATCH --time=10
echo "${{SLURM_ARRAY_TASK_ID:-0}} $$" >>{marks}.starts
linger() {{ until [ -e {marks}.released ]; do sleep 0.5; done; }}
"""
LINGER = "sleep 1; linger"  # The second gives it a cost.


class Ledger(Program):
    def __init__(self, stack, port, name="ledger"):
        super().__init__(stack.dir / f"{name}.log")
        self.stack = stack
        self.port = port
        self.data = stack.dir / "ledger"
        self.url = f"http://127.0.0.1:{port}"
        self.options = []
        self.database = None

    def use(self, cluster):
        self.database = cluster.url
        self.env |= cluster.env
        return self

    def command(self, *options):
        books = ("--database", self.database) if self.database else ("--data", self.data)
        return self.stack.bin / "spillway-ledger", *books, *options

    def health(self):
        """The status of /healthz."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as server:
            server.request("GET", "/healthz")
            return server.getresponse().status

    def start(self):
        where = ("--listen", f"127.0.0.1:{self.port}", "--admin-key", self.stack.admin.public_key)
        self.launch(*self.command(*where, *self.options))
        self.await_ready(self.listens)

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Party:
    """A key, and the command line as its holder runs it."""

    def __init__(self, stack, name):
        self.stack = stack
        self.name = name
        self.key = stack.dir / f"{name}.key"
        self.cwd = "/"
        self.user = None
        self.public_key = stack.dir / f"{name}.key.pub"
        self("key", "new", self.key)

    def env(self):
        identity = {"SPILLWAY_LEDGER": self.stack.ledger.url, "SPILLWAY_KEY": str(self.key)}
        return identity | self.stack.client_env

    def in_background(self, *arguments):
        command = [self.stack.bin / "spillway", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=PATH | self.env(), cwd=self.cwd, **pipes)

    def attempt(self, *arguments, env=None, check=False, timeout=DEADLINE):
        env = self.env() | (env or {})
        how = {"env": env, "check": check, "cwd": self.cwd, "user": self.user}
        return run(self.stack.bin / "spillway", *arguments, timeout=timeout, **how)

    def __call__(self, *arguments, env=None):
        return self.attempt(*arguments, env=env, check=True).stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def refusal(self, *arguments, env=None):
        """The message of a command that must fail."""
        done = self.attempt(*arguments, env=env)
        assert done.returncode > 0, f"{arguments} exited {done.returncode}: {done.stdout}"
        assert done.stdout == "" and done.stderr != ""
        return done.stderr

    def learns_of_limit(self, *options):
        """The refusal of such a job, once the offer with a new limit has reached the ledger."""
        job = ("submit", *options, "--wrap=true")
        wait_for("the new offer", lambda: self.attempt(*job, "--dry-run").returncode)
        return self.refusal(*job)

    def balance(self):
        """Available and held, in millionths."""
        balance = self.json("balance")
        return bills.micros(balance["available"]), bills.micros(balance["held"])

    def usage(self):
        return self("usage", "export", "--format", "jws").splitlines()

    def work_in(self, files):
        """Moves to a new folder with these files, by path and content."""
        self.cwd = self.stack.dir / f"{self.name}-desk"
        self.cwd.mkdir()
        for name, content in files.items():
            (self.cwd / name).parent.mkdir(parents=True, exist_ok=True)
            (self.cwd / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.cwd

    def job(self, id):
        """One that was posted in another way."""
        job = Job(self, "")
        job.id = id
        return job

    def prepare(self, body=LINGER):
        return Job(self, body)

    def submit(self, body=LINGER, *options, arguments=()):
        return self.prepare(body).submit(*options, arguments=arguments)


def job_once(show, what, condition, seconds):
    """The job once it meets the condition. One that ends without doing so fails at once."""

    def look():
        job = show()
        assert condition(job) or job["state"] in FINAL, f"job is not {what}: {job}"
        return job

    job = eventually(look, seconds)
    assert condition(job), f"job ended without being {what}: {job}"
    return job


class Job:
    def __init__(self, tenant, body):
        self.tenant = tenant
        self.stack = tenant.stack
        self.id = None
        self.starts_allowed = 1  # For each task. More only where Slurm requeues it.
        self.marks = self.stack.marks / f"job{len(self.stack.scripts)}"
        self.script = self.marks.with_suffix(".sh")
        self.script.write_text(PRELUDE.format(marks=self.marks) + body + "\n")
        self.stack.scripts.append(self)

    def submit(self, *options, arguments=()):
        self.id = self.tenant("submit", *options, self.script, *arguments).strip()
        return self

    def show(self):
        return self.stack.with_codes(self.tenant.json("show", self.id))

    def task(self, index):
        return self.stack.with_codes(self.tenant.json("show", f"{self.id}_{index}"))

    def task_reaches(self, index, state):
        return wait_for(f"task {index} to be {state}", lambda: self.task(index)["state"] == state)

    def cancel(self):
        self.tenant("cancel", self.id)

    def logs(self):
        return self.tenant("logs", self.id)

    def release(self):
        self.marks.with_suffix(".released").touch()

    def vanish(self, with_slurmstepd=False):
        """Kills the run's processes from the top, so that none can leave a note."""
        top = Process(self.pid).parent.parent
        assert top.name == "slurm_script"
        while top.parent.name == top.name:
            top = top.parent
        if with_slurmstepd:
            top = top.parent
            assert top.name == "slurmstepd"
        for process in (top, *descendants(top.pid)):
            process.signal(signal.SIGKILL)

    def _start_lines(self):
        file = self.marks.with_suffix(".starts")
        lines = file.read_text().splitlines() if file.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    @property
    def starts(self):
        """How often each task's script has started."""
        return Counter(task for task, _ in self._start_lines())

    @property
    def pid(self):
        return self._start_lines()[-1][1]

    @property
    def state(self):
        return self.show()["state"]

    @property
    def slurm_id(self):
        return wait_for(f"job {self.id} to reach Slurm", lambda: self.show()["slurm_job_id"])

    def _folder_in(self, parent):
        (folder,) = (self.stack.workspace / self.tenant.name / parent).glob(f"{self.id}-*")
        return folder

    @property
    def folder(self):
        return self._folder_in("jobs")

    @property
    def control(self):
        return self._folder_in("control")

    def runs(self):
        return [run for run in self.stack.lab.runs() if bills.job_of(run) == self.id]

    def records(self):
        return [
            each for each in map(bills.payload_of, self.tenant.usage()) if each["job"] == self.id
        ]

    def until(self, what, condition, seconds=DEADLINE):
        return job_once(self.show, what, condition, seconds)

    def reaches(self, state, seconds=DEADLINE):
        return self.until(state, lambda job: job["state"] == state, seconds)

    def shows(self, code, *data):
        """The job once its reason has this code, and quotes these numbers and names."""
        return self.until(f"at {code} {data}", lambda job: has_reason(job, code, *data))

    def waits_for(self, code, *data):
        job = self.shows(code, *data)
        assert job["state"] in ("waiting", "pending"), job
        return job

    def ends(self, state, code, *data, seconds=DEADLINE):
        return check_reason(self.reaches(state, seconds), code, *data)

    def running(self):
        self.reaches("running")
        wait_for(f"job {self.id}'s script to start", lambda: self.starts)
        return self

    def runs_again(self):
        """Hurries Slurm, which would wait two minutes before it runs a requeued job."""
        lab, number = self.stack.lab, self.slurm_id
        wait_for("the requeue", lambda: lab.job(number)["JobState"] == "PENDING")
        # A node refuses a launch in the second in which it revoked the job's last one.
        lab.update(f"JobId={number}", "StartTime=now+2")
        self.starts_allowed += 1
        wait_for("the next run", lambda: self.starts[0] == self.starts_allowed)

    def completes(self, seconds=DEADLINE):
        self.release()
        job = self.reaches("completed", seconds)
        assert job["exit_code"] == 0 and self.starts
        return job

    def never_ran(self, state, code, *data):
        """It ends in this state and for this reason, free of charge."""
        job = self.ends(state, code, *data)
        assert not self.starts and bills.micros(job["cost"]) == 0
        return job
