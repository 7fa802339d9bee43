"""Processes, ports and waiting."""

import os
import pwd
import random
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SPILLWAY_BUILD", CHECKOUT / "build")).resolve()
DIST = Path(os.environ.get("SPILLWAY_DIST", BUILD / "dist")).resolve()  # Of deploy/portable.
DEADLINE = 120  # Seconds. Only a failing test waits that long.

# Children get nothing else of our environment, so no proxy and no other Slurm.
PATH = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}


def as_user(name):
    """The arguments with which subprocess starts a program as this user."""
    if name is None:
        return {}
    account = pwd.getpwnam(name)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def run(*command, env=None, check=True, user=None, timeout=DEADLINE, cwd="/"):
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        env=PATH | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=timeout,
        cwd=cwd,
        **as_user(user),
    )
    if check and done.returncode != 0:
        raise AssertionError(f"{words} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def eventually(check, seconds=DEADLINE):
    """Repeats `check` until it raises no AssertionError, and returns what it returned."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, 1)


def wait_for(what, condition, seconds=DEADLINE):
    """Returns the first true value of `condition`."""

    def check():
        value = condition()
        assert value, f"gave up waiting for {what}"
        return value

    return eventually(check, seconds)


def stays(what, condition, seconds=4):
    """For what must not happen. A slow machine weakens this check, but cannot fail it."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"it did not stay true that {what}"
        time.sleep(0.5)


def reserve_ports():
    """The first of eight free ports, and a socket that keeps other tests off them while open."""
    for first in random.SystemRandom().sample(range(10000, 20000, 8), 100):
        lock = socket.socket(socket.AF_UNIX)
        with suppress(OSError):
            lock.bind(f"\0spillway-test-ports-{first}")
            if not run("ss", "-Hatn", f"sport >= :{first} and sport < :{first + 8}").stdout:
                return first, lock
        lock.close()
    raise AssertionError("found no free ports")


class Process:
    """A descendant of a program that we started."""

    def __init__(self, pid):
        self.pid = pid
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        self.status = {key: rest.split() for key, _, rest in (x.partition(":") for x in lines)}
        self.name = self.status["Name"][0]
        self.uids = {int(uid) for uid in self.status["Uid"]}
        self.gids = {int(gid) for gid in self.status["Gid"]}

    @property
    def parent(self):
        return Process(int(self.status["PPid"][0]))

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)


def is_alive(pid):
    try:
        return Process(pid).status["State"][0] != "Z"
    except OSError:
        return False


def descendants(pid):
    found = []
    for child in run("ps", "-o", "pid=", "--ppid", pid, check=False).stdout.split():
        with suppress(OSError):
            found += [Process(int(child)), *descendants(child)]
    return found


class Program:
    """A server whose output goes to one log across its restarts."""

    def __init__(self, log):
        self.log_file = log
        self.env = {}
        self.user = None
        self.launcher = ()  # Words that go before the command.
        self.process = None

    def launch(self, *command):
        assert not self.running
        with open(self.log_file, "a") as log:
            self.process = subprocess.Popen(
                [str(word) for word in (*self.launcher, *command)],
                env=PATH | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                **as_user(self.user),
            )

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def await_ready(self, ready):
        wait_for(f"the {self.log_file.stem} to start", lambda: not self.running or ready())
        assert self.running, f"the {self.log_file.stem} ended:\n{self.log[-2000:]}"

    def signal(self, number):
        self.process.send_signal(number)

    def end(self, number):
        self.signal(number)
        self.signal(signal.SIGCONT)
        return self.process.wait(DEADLINE)

    def kill(self):
        assert self.end(signal.SIGKILL) == -signal.SIGKILL, "it had already ended"

    def stop(self):
        assert self.end(signal.SIGTERM) == 0, f"SIGTERM was no clean stop:\n{self.log[-2000:]}"

    def close(self):
        try:
            if self.running:
                self.stop()
        finally:
            if self.running:
                self.kill()
