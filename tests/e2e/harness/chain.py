"""A chain, a site that sells on it, and its customers.

The chain is simulated, unless SPILLWAY_CHAIN_NODE names a real node's program.
"""

import http.client
import json
import os
import re
import subprocess
from collections import Counter, defaultdict

from . import bills
from .images import IMAGE, offer_containers
from .reasons import check_reason
from .system import CHECKOUT, DEADLINE, PATH, eventually, run, wait_for

STAND_IN = CHECKOUT / "tests/standin"
CHAIN_ID = "stand-in-1"
NODE = {name: os.environ[name] for name in ["SPILLWAY_CHAIN_NODE"] if name in os.environ}
FUNDS = 10**13
FINAL = ("completed", "failed", "cancelled", "timeout")
CHAINS_OWN_MESSAGES = ("Cancelled by user", "Job exceeded maximum runtime")

# Each job notes its own start, and can `linger` until the test releases it.
PRELUDE = """cd "$SPILLWAY_HOME"; echo >>{0}.starts
linger() {{ until [ -e {0}.released ]; do sleep 0.5; done; }}
"""
LINGER = "sleep 1; linger"


def number_of(usage):
    return int(usage["usage_id"].rpartition("-")[2])


def coins(amount):
    return [{"denom": "uve", "amount": str(amount)}]


class Chain:
    """Making one starts the node, and adds it to the site's config. acme is a customer."""

    def __init__(self, stack, seed_of=None, node=NODE, **params):
        """`seed_of` gives a name's key as hex digits. `params` are those of x/hpc."""
        self.stack = stack
        self.seed_of = seed_of
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = ["node", STAND_IN / "main.mjs", json.dumps(params)]
        process = stack.cleanup.enter_context(subprocess.Popen(command, env=PATH | node, **pipes))
        self.url = process.stdout.readline().strip()
        assert self.url, "the chain did not start; run 'npm --prefix tests/standin ci'"
        self.jobs = []
        self.site, self.acme = Account(self, "hilltop"), Account(self, "acme")
        self.rate = 1
        offer_containers(stack)
        stack.config["chain"] = {"id": CHAIN_ID, "rpc": [self.url + "/first"], "key": self.site.key}
        stack.config["tenants"]["acme"]["addresses"] = [self.acme.address]

    def up(self, **lab_options):
        """Starts a site that has no ledger."""
        del self.stack.config["ledger"], self.stack.config["tenants"]["acme"]["key"]
        self.stack.start_slurm(**lab_options).daemon.start()
        return self.listed()

    def up_beside_a_ledger(self, rate, **lab_options):
        self.rate = rate
        self.stack.config["chain"] |= {"currency": "USD", "rate": str(rate)}
        self.stack.up(**lab_options)
        return self.listed()

    def sell_dear(self):
        """So that a record of two seconds is worth a payment."""
        self.rate = 100_000
        self.stack.config["chain"]["rate"] = str(self.rate)
        self.stack.config["metering"]["interval"] = "2s"
        return self

    def listed(self):
        wait_for("the site's offers", lambda: len(self.offers()) == 2)
        return self

    def offers(self):
        return {each["name"].removeprefix("hilltop/"): each for each in self.acme.json("offers")}

    def control(self, verb, **given):
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=DEADLINE)
        try:
            connection.request("POST", "/control/" + verb, json.dumps(given))
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return json.load(response)
        finally:
            connection.close()

    def apply(self, kind, times=1, **fields):
        """As another client than ours might send it."""
        return self.control("apply", messages=[{"kind": kind} | fields] * times)[-1]

    def all(self, kind, **wanted):
        found = self.control("all", kind=kind)
        return [each for each in found if wanted.items() <= each.items()]

    def sent(self, name, **wanted):
        """The transactions that hold such a message."""
        found = self.all("transactions", **wanted)
        return [tx for tx in found if any(each["name"] == name for each in tx["messages"])]

    def payments(self):
        """Of each job, in order."""
        found = defaultdict(list)
        for each in sorted(self.all("usage", settled=True), key=number_of):
            found[each["order_id"]].append(int(each["total_cost"][0]["amount"]))
        return found

    def paid(self):
        return Counter({job: sum(amounts) for job, amounts in self.payments().items()})

    def inject(self, account, *kinds, **details):
        faults = [{"kind": kind, "signer": account.address} | details for kind in kinds]
        self.control("faults", faults=faults)

    def blocks(self, count):
        goal = self.control("height") + count
        wait_for("more blocks", lambda: self.control("height") >= goal)

    def finance(self, *words, check=True):
        stack = self.stack
        where = ("--config", stack.daemon.file, "--market", "chain")
        return run(stack.bin / "spillway", *words, *where, env=stack.daemon.env, check=check)

    def verified_records(self):
        file = self.stack.dir / "chain-usage.jws"
        file.write_text(self.finance("usage", "export", "--format", "jws").stdout)
        lines = file.read_text().splitlines()
        if lines:
            self.stack.admin("usage", "verify", file, "--key", self.stack.site.public_key)
        return {line: bills.payload_of(line) for line in lines}

    def signed(self):
        totals = Counter()
        for record in self.verified_records().values():
            totals[record["job"]] += bills.micros(record["amount"])
        return totals

    def audit(self):
        """All jobs end, none starts twice, and each has paid once for what Slurm shows."""

        def check():
            assert all(job["state"] in FINAL for job in self.all("jobs"))
            escrows = self.all("escrows", recipient=self.site.address)
            assert not [each for each in escrows if each["balance"] or each["state"] == "released"]
            signed, paid = self.signed(), self.paid()
            assert paid == Counter({job: amount * self.rate for job, amount in signed.items()})
            charges = bills.charges(self.stack.lab.runs(), self.stack.config["partitions"])
            assert signed == Counter({job: cost for job, cost in charges.items() if "JOB" in job})
            usage = self.all("usage")
            assert all(each["settled"] for each in usage)
            assert len({each["provider_signature"] for each in usage}) == len(usage)

        eventually(check)
        assert all(job.starts <= 1 for job in self.jobs)
        for message in (job["status_message"] for job in self.all("jobs")):
            assert message in CHAINS_OWN_MESSAGES or re.match(r"\[(?!other)\w+\] .", message)


class Account:
    """A funded key, and `spillway chain` as its holder runs it."""

    def __init__(self, chain, name):
        self.chain = chain
        self.name = name
        self.key = chain.stack.dir / f"{name}.chain.key"
        if chain.seed_of:
            self.key.with_suffix(".hex").write_text(chain.seed_of(self.key.name))
            self.address = self("import-key", self.key.with_suffix(".hex"), self.key).strip()
        else:
            self.address = self("new-key", self.key).strip()
        self.fund(FUNDS)

    def fund(self, amount):
        self.chain.control("fund", key=json.loads(self.key.read_text()), uve=amount)

    @property
    def balance(self):
        return self.chain.control("balance", address=self.address)

    def attempt(self, *arguments, check=False):
        env = {
            "SPILLWAY_CHAIN_ID": CHAIN_ID,
            "SPILLWAY_CHAIN_RPC": self.chain.url + "/customers",
            "SPILLWAY_CHAIN_KEY": str(self.key),
        } | self.chain.stack.client_env
        return run(self.chain.stack.bin / "spillway", "chain", *arguments, env=env, check=check)

    def __call__(self, *arguments):
        return self.attempt(*arguments, check=True).stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def refusal(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode > 0 and done.stdout == ""
        return done.stderr

    def order(self, partition="batch", price=None):
        price = price or f"{900_000 * self.chain.rate}uve"
        offer = self.chain.offers()[partition]["offering_id"]
        return "submit", "--offer", offer, "--image", IMAGE, "--time=10m", "--max-price", price

    def submit(self, body=LINGER, *options):
        job = Job(self)
        job.id = self(*self.order(), *options, "--", "sh", "-c", job.prelude + body).strip()
        return job

    def plant(self, body="sleep 1", workload=(), escrow=(), **fields):
        """Posts and funds a job as another client might. `escrow=None` leaves it unfunded."""
        chain, job = self.chain, Job(self)
        spec = {"container_image": IMAGE, "command": "sh", "arguments": ["-c", job.prelude + body]}
        message = {
            "customer_address": self.address,
            "offering_id": "OFF-1",
            "queue_name": "batch",
            "workload_spec": spec | dict(workload),
            "resources": {"nodes": 1},
            "max_runtime_seconds": 600,
        }
        job.id = chain.apply("MsgSubmitJob", **message | fields)["job_id"]
        if escrow is not None:
            terms = {
                "sender": self.address,
                "order_id": job.id,
                "lease_id": job.id,
                "recipient": chain.site.address,
                "amount": coins(900_000 * chain.rate),
                "expires_in": 86400,
            } | dict(escrow)
            terms |= chain.apply("MsgCreateEscrow", **terms)
            chain.apply("MsgActivateEscrow", **terms)
        return job


class Job:
    def __init__(self, account):
        self.account = account
        self.chain = account.chain
        self.id = None
        self.marks = self.chain.stack.workspace / account.name / f"home/job{len(self.chain.jobs)}"
        self.prelude = PRELUDE.format(self.marks.name)
        self.chain.jobs.append(self)

    @property
    def starts(self):
        file = self.marks.with_suffix(".starts")
        return len(file.read_text()) if file.exists() else 0

    @property
    def stored(self):
        return self.chain.all("jobs", job_id=self.id)[0]

    @property
    def escrow(self):
        return self.chain.all("escrows", order_id=self.id)[0]

    @property
    def payments(self):
        return self.chain.payments()[self.id]

    def release(self):
        self.marks.with_suffix(".released").touch()

    def reaches(self, state):
        wait_for(f"{self.id} to be {state}", lambda: self.stored["state"] in (state, *FINAL))
        assert self.stored["state"] == state, self.stored
        return self.stored

    def running(self):
        self.reaches("running")
        wait_for(f"{self.id}'s command to start", lambda: self.starts)
        return self

    def completes(self):
        self.release()
        return self.reaches("completed")

    def ends(self, state, code, *data):
        """For this reason, as its customer sees it."""
        self.reaches(state)
        return check_reason(self.account.json("jobs", self.id), code, *data)

    def never_ran(self, code, *data):
        self.ends("failed", code, *data)
        assert not self.starts and not self.payments
