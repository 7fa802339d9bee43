"""Spillway's sbatch, squeue and the rest, beside Slurm's own."""

import re
import shutil

from .stack import USERS
from .system import eventually, run

USER = USERS["acme"]
ZONE = {"TZ": "Asia/Kolkata"}


class Commands:
    """Runs either kind as the tenant's user."""

    def __init__(self, stack):
        self.stack = stack
        self.folder = stack.dir / "shims"
        stack.acme("shims", self.folder)
        shutil.chown(stack.acme.key, USER)
        self.env = ZONE | {"SPILLWAY_LEDGER": stack.ledger.url, "SPILLWAY_KEY": str(stack.acme.key)}
        self.env["XDG_STATE_HOME"] = str(stack.marks / "state")

    def shim(self, name, *words, env=None, check=False):
        return run(self.folder / name, *words, env=self.env | (env or {}), user=USER, check=check)

    def real(self, name, *words, env=None, user=USER):
        env = ZONE | {"SLURM_CONF": str(self.stack.lab.conf)} | (env or {})
        return run(name, *words, env=env, user=user, check=False, cwd=self.stack.marks)

    def sbatch(self, body, *options, reaches):
        job = self.stack.acme.prepare(body)
        job.id = self.shim("sbatch", "--parsable", *options, job.script, check=True).stdout.strip()
        job.reaches(reaches)
        assert str(job.slurm_id) == job.id
        return job

    def agree(self, name, *words, env=None, tidy=lambda text: text):
        def check():
            ours, theirs = (each(name, *words, env=env) for each in (self.shim, self.real))
            expected = theirs.stdout if self.stack.lab.is_22_05 else as_in_22_05(theirs.stdout)
            assert tidy(alike(ours.stdout)) == tidy(alike(expected)), (name, *words)
            assert ours.returncode == theirs.returncode, (name, *words, ours.stderr, theirs.stderr)
            return ours.stdout

        return eventually(check, 20)


def alike(text):
    """The site stands for the nodes. The name here is as long as one of theirs."""
    return re.sub(r"\b[cg](\d|\[\d-\d\])(?![\w-])", "up", text)


def as_in_22_05(text):
    """The two later changes that the manual names. Each pending job here asks for two CPUs."""
    return re.sub(r"\b0(?=[ |]+PENDING)", "2", text.replace("gres/gpu:", "gres:gpu:"))
