"""The three machines of `vm-cluster`, and the site and the tenant on them."""

import json
import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import bills
from harness.market import FINAL, job_once
from harness.reasons import check_codes, has_reason
from harness.system import eventually, run, wait_for

VM_CLUSTER = Path(__file__).with_name("vm-cluster")
FOLDER = os.environ["SPILLWAY_CLUSTER"]
PATIENCE = 600  # Seconds. The machines are emulated, and Slurm takes minutes to miss one.
TENANT = "export SPILLWAY_LEDGER=http://127.0.0.1:7420 SPILLWAY_KEY=/etc/spillway/trial.key"
CONFIG = "/etc/spillway/spillwayd.toml"
MARKS = "/shared/scratch/marks"
MARKS_ON_SERVER = "/srv" + MARKS


def machines(verb, *words, check=True):
    return run(VM_CLUSTER, verb, FOLDER, *words, check=check, timeout=2 * PATIENCE)


def on(guest, script, check=True):
    done = machines("ssh", guest, f"export SLURM_CONF=/etc/slurm/slurm.conf; {script}", check=check)
    return done.stdout


def head(script, check=True):
    return on("head", script, check)


def tenant(words, check=True):
    """As root, since nobody else can log in while the share is down."""
    return head(f"{TENANT}; spillway {words}", check)


def soon(what, condition):
    return wait_for(what, condition, PATIENCE)


def status():
    return json.loads(head("spillway site status --json", check=False) or "{}")


def complains(word):
    soon(f"a problem with {word}", lambda: word in " ".join(status().get("problems", [])))


def await_health():
    soon("good health", lambda: status().get("healthy"))


def await_idle_nodes():
    head("scontrol update NodeName=n[1-2] State=RESUME", check=False)
    soon("two idle nodes", lambda: head("sinfo -h -o '%D %t'", check=False).strip() == "2 idle")


@contextmanager
def share_down():
    machines("share-down")
    try:
        yield
    finally:
        machines("share-up")


@contextmanager
def powered_off(node):
    machines("power-off", node)
    try:
        yield
    finally:
        machines("power-on", node)


def until_released(name):
    return f"until ls {MARKS} | grep -qx {name}; do sleep 2; done"


def in_background(guest, script):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([VM_CLUSTER, "ssh", FOLDER, guest, script], **pipes)


class Job:
    """Its script notes each start on the share."""

    def __init__(self, body, *options):
        script = f"echo $SLURMD_NODENAME >>{MARKS}/$SPILLWAY_JOB_ID; {body}"
        words = shlex.join(["--time=20", "--mem=200M", *options, "--wrap", script])
        self.id = tenant(f"submit {words}").strip()

    def show(self):
        shown = json.loads(tenant(f"show {self.id} --json"))
        check_codes(shown)
        return shown

    @property
    def starts(self):
        """The node of each."""
        return head(f"cat {MARKS_ON_SERVER}/{self.id}", check=False).split()

    def until(self, what, condition):
        return job_once(self.show, what, condition, PATIENCE)

    def ends(self, state, code, *data):
        job = self.until("final", lambda job: job["state"] in FINAL)
        assert job["state"] == state and has_reason(job, code, *data), job
        return job

    def completes(self):
        return self.ends("completed", "succeeded")

    def running(self):
        soon(f"job {self.id}'s script to start", lambda: self.starts)
        return self

    def records(self):
        lines = tenant("usage export --format jws").splitlines()
        return [each for each in map(bills.payload_of, lines) if each["job"] == self.id]

    @property
    def billed_seconds(self):
        return sum(each["seconds"] for each in self.records())


def check_books():
    """The records verify, and agree with the ledger and with Slurm's accounting."""
    tenant("usage export --format jws >usage.jws")
    tenant("usage verify usage.jws --key /etc/spillway/site.key.pub")
    eventually(lambda: head(f"spillway usage reconcile --config {CONFIG}"), 90)
    assert bills.micros(json.loads(tenant("balance --json"))["held"]) == 0
