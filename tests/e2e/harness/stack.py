"""A whole installation: Slurm, a ledger, a daemon and two tenants, in one temporary folder."""

import json
import os
import pwd
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import bills
from .lab import Lab
from .market import FINAL, Ledger, Party
from .reasons import check_codes
from .system import BUILD, Program, descendants, eventually, reserve_ports, run, wait_for

# Accounts that every Debian has. The tenants' uids differ from their gids.
DAEMON_USER = "daemon"
USERS = {"acme": "games", "zenith": "man", "cleo": "lp"}
CREDIT = 1000


def toml(tables):
    def value(item):
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{key} = {value(each)}" for key, each in item.items()) + " }"
        if isinstance(item, list):
            return "[" + ", ".join(map(value, item)) + "]"
        return json.dumps(item, default=str)

    def table(name, keys):
        return f"[{name}]\n" + "".join(f"{key} = {value(item)}\n" for key, item in keys.items())

    sections = []
    for name, keys in tables.items():
        if isinstance(keys, list):
            sections += [table(f"[{name}]", each) for each in keys]
        elif name in ("partitions", "tenants", "groups", "classes"):
            sections += [table(f"{name}.{inner}", each) for inner, each in keys.items()]
        else:
            sections.append(table(name, keys))
    return "\n".join(sections)


class Daemon(Program):
    def __init__(self, stack):
        super().__init__(stack.dir / "daemon.log")
        self.stack = stack
        self.file = stack.dir / "spillwayd.toml"
        self.env = {"SLURM_CONF": str(stack.lab.conf)}

    def command(self):
        self.file.write_text(toml(self.stack.config))
        return self.stack.bin / "spillwayd", "--config", self.file

    def start(self):
        self.launch(*self.command())
        self.await_ready(self.status)

    @contextmanager
    def stopped(self):
        """It starts again with what has been changed in its config."""
        self.stop()
        yield
        self.start()

    def refusal(self):
        """The message of a daemon that must not start."""
        done = run(*self.command(), env=self.env, user=self.user, check=False, timeout=30)
        assert done.returncode > 0
        return done.stderr

    def site(self, *words, check=True):
        command = (self.stack.bin / "spillway", "site", *words, "--config", self.file)
        return run(
            *command,
            env={"SLURM_CONF": str(self.stack.lab.conf)} | self.stack.client_env,
            check=check,
        )

    def reload(self, check=True):
        self.command()
        return self.site("reload", check=check)

    def limits(self):
        return {each["key"]: each for each in json.loads(self.site("limits", "--json").stdout)}

    def audit(self, event):
        entries = map(json.loads, self.site("audit", "--json").stdout.splitlines())
        return [entry for entry in entries if entry["event"] == event]

    def status(self):
        return json.loads(self.site("status", "--json", check=False).stdout or "{}")

    def healthy(self):
        def check():
            status = self.status()
            assert status.get("healthy"), status

        eventually(check)

    def complains(self, *words):
        """Waits until it is unhealthy with a problem that has one of these words."""

        def check():
            status = self.status()
            problems = " ".join(status.get("problems", [])).lower()
            assert any(word in problems for word in words) and not status["healthy"], status

        eventually(check)

    def children(self):
        return descendants(self.process.pid)

    def workers(self):
        return [child for child in self.children() if child.name == "spillway-worker"]

    def file_children(self, tenant):
        uid = pwd.getpwnam(USERS[tenant]).pw_uid
        return [child for child in self.children() if child.uids == {uid}]


class Stack:
    """Making one starts nothing. `up` starts it all, with whatever was changed in between."""

    def __init__(self):
        assert os.geteuid() == 0, "these tests run jobs as other users, which takes root"
        self.cleanup = ExitStack()
        self.dir = Path(tempfile.mkdtemp(prefix="spillway-test.", dir="/tmp"))
        self.cleanup.callback(self.remove_folder)
        self.dir.chmod(0o755)
        self.marks = self.dir / "marks"
        self.marks.mkdir()
        self.marks.chmod(0o777)
        self.workspace = self.dir / "workspace"
        self.state = self.dir / "state"
        self.bin = BUILD / "bin"
        self.client_env = {}
        self.scripts = []
        self.expects_codes = True  # Release 0.1.0 gave its reasons none.

        port = self.free_port()
        self.lab = Lab(self.dir / "slurm", port)
        self.ledger = Ledger(self, port + 7)
        self.daemon = Daemon(self)
        self.admin, self.site, self.acme, self.zenith = (
            Party(self, name) for name in ("admin", "hilltop", "acme", "zenith")
        )
        self.credit = {self.acme: CREDIT, self.zenith: CREDIT}
        self.config = {
            "site": {
                "name": "hilltop",
                "key": self.site.key,
                "state_dir": self.state,
                "workspace_dir": self.workspace,
                "user": DAEMON_USER,
                "min_tenant_uid": 1,
            },
            "ledger": {},
            "slurm": {"auth": "munge"},
            "limits": {},
            "storage": {},
            "metering": {"lost_after": "5s"},
            # Odd prices, so that rounding shows.
            "partitions": {
                "batch": {"cpu_hour": "0.023", "memory_gib_hour": "0.0071"},
                "gpu": {"cpu_hour": "0.02", "gpu_hour": {"a100": "1.51", "t4": "0.41"}},
            },
            "tenants": {
                party.name: {"key": party.public_key, "user": USERS[party.name]}
                for party in self.credit
            },
        }

    def free_port(self):
        """The first of eight."""
        port, lock = reserve_ports()
        self.cleanup.enter_context(lock)
        return port

    def with_own_programs(self):
        """The tenants' users may be unable to reach the build."""
        self.bin = shutil.copytree(BUILD / "bin", self.dir / "programs")
        return self

    def add_tenant(self, name, **settings):
        """Before the market starts. Without a user, only the ledger knows it."""
        party = Party(self, name)
        self.credit[party] = CREDIT
        if name in USERS:
            self.config["tenants"][name] = {"key": party.public_key, "user": USERS[name]} | settings
        return party

    def add_ledger(self, cluster):
        """It has not been started."""
        other = Ledger(self, self.free_port(), "other-ledger").use(cluster)
        self.cleanup.callback(other.close)
        return other

    def use_postgres(self, cluster):
        """Before the market starts. Everyone is given two ledgers, and the first is `ledger`."""
        ledgers = self.ledger.use(cluster), self.add_ledger(cluster)
        urls = ",".join(each.url for each in ledgers)
        self.config["ledger"]["url"] = self.client_env["SPILLWAY_LEDGER"] = urls
        return ledgers

    def add_seaside(self, *slurm_settings, **lab_options):
        """A dearer site with a Slurm of its own, for the same tenants on the same ledger."""
        seaside = Stack()
        self.cleanup.callback(seaside.close)
        seaside.config["site"]["name"] = "seaside"
        seaside.config["partitions"]["batch"] = {"cpu_hour": "0.03", "memory_gib_hour": "0.01"}
        seaside.config |= {name: self.config[name] for name in ("ledger", "tenants")}
        self.admin("ledger", "add-site", "seaside", seaside.site.public_key)
        seaside.start_slurm(*slurm_settings, **lab_options).daemon.start()
        wait_for("both offers", lambda: len(self.acme.json("offers")) == 2)
        return seaside

    def start_slurm(self, *settings, accounting=False, job_submit=None):
        lua = self.dir / "job_submit.lua"
        if job_submit:
            lua.write_text(
                f"function slurm_job_submit(job, partitions, uid)\n{job_submit}\n"
                "return slurm.SUCCESS\nend\n"
                "function slurm_job_modify() return slurm.SUCCESS end\n"
            )
        self.lab.up(settings, accounting, job_submit and lua)
        return self

    def start_market(self):
        self.ledger.start()
        self.admin("ledger", "add-site", self.site.name, self.site.public_key)
        for tenant, amount in self.credit.items():
            self.admin("ledger", "add-tenant", tenant.name, tenant.public_key)
            self.admin("ledger", "credit", tenant.name, amount)
        self.config["ledger"].setdefault("url", self.ledger.url)
        return self

    def start_site(self):
        self.daemon.start()
        wait_for("the site's offer", lambda: self.acme.json("offers"))
        return self

    def up(self, *slurm_settings, **lab_options):
        return self.start_slurm(*slurm_settings, **lab_options).start_market().start_site()

    def remove_folder(self):
        shutil.rmtree(self.dir)

    def close(self, keep=None):
        """Ends everything and removes the folder, after copying it to `keep`."""
        with self.cleanup:
            if keep:
                self.cleanup.callback(run, "cp", "-a", self.dir, Path(keep).resolve())
            for end in (self.lab.down, self.ledger.close, self.daemon.close):
                self.cleanup.callback(end)

    def log_tails(self, lines=40):
        logs = (self.daemon.log_file, self.ledger.log_file, self.lab.dir / "log/slurmctld.log")
        return {
            log.name: "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
            for log in logs
            if log.exists()
        }

    def use_token(self, token):
        """Replaces the JWT as an operator's timer would."""
        file = self.dir / "slurm.jwt"
        self.config["slurm"] = {"auth": "jwt", "token_file": file}
        fresh = file.with_suffix(".new")
        fresh.touch(0o600)
        fresh.write_text(token + "\n")
        fresh.replace(file)

    def mount_small_disk(self, folder, mode="755"):
        folder.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size=16m,mode={mode}", "tmpfs", folder)
        self.cleanup.callback(run, "umount", "--lazy", folder)

    @staticmethod
    @contextmanager
    def full(disk):
        """Fills a disk from `mount_small_disk` to its last byte."""
        assert disk.is_mount()
        ballast = disk / "ballast"
        with suppress(OSError), open(ballast, "wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        assert shutil.disk_usage(disk).free == 0
        yield
        ballast.unlink()

    def with_codes(self, shown):
        """Every job that a test or the audit looks at goes through here."""
        if self.expects_codes:
            check_codes(shown)
        return shown

    def jobs(self):
        listed = (job for tenant in self.credit for job in tenant.json("jobs"))
        return {job["id"]: self.with_codes(job) for job in listed}

    def final_jobs(self, seconds=120):
        def check():
            jobs = self.jobs()
            unfinished = [job for job in jobs.values() if job["state"] not in FINAL]
            assert not unfinished
            return jobs

        return eventually(check, seconds)

    def verified_records(self):
        file = self.dir / "usage.jws"
        lines = self.site.usage()
        file.write_text("".join(line + "\n" for line in lines))
        if lines:
            self.admin("usage", "verify", file, "--key", self.site.public_key)
        return [bills.payload_of(line) for line in lines]

    def check_books(self):
        """Each job cost what its signed records say, and just that much changed hands."""
        jobs, signed = self.final_jobs(), Counter()
        for record in self.verified_records():
            signed[record["job"]] += bills.micros(record["amount"])
        costs = Counter({id: bills.micros(job["cost"]) for id, job in jobs.items()})
        assert costs == signed
        for tenant, credit in self.credit.items():
            spent = sum(costs[id] for id, job in jobs.items() if job["tenant"] == tenant.name)
            assert tenant.balance() == (bills.micros(credit) - spent, 0)
        assert self.site.balance() == (costs.total(), 0)
        assert self.admin.json("ledger", "balances")["trial_balance"]["balanced"]
        return costs

    def check_starts(self):
        wait_for("Slurm's queue to empty", lambda: not self.our_queue())
        for job in self.scripts:
            assert max(job.starts.values(), default=0) <= job.starts_allowed, job.script

    def our_queue(self):
        return [job for job in self.lab.queue() if str(self.workspace) in job["WorkDir"]]

    def audit(self):
        """The promises: all jobs end, none starts twice, and each costs what Slurm shows."""
        costs = self.check_books()
        self.check_starts()

        reruns = [job for job in self.jobs().values() if "rerun_of" in job]

        def check():
            runs = [bills.in_own_folder(run, reruns) for run in self.lab.runs()]
            assert costs == Counter(bills.charges(runs, self.config["partitions"]))

        eventually(check, 30)
