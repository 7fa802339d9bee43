"""Throw-away PostgreSQL servers, set up by the manual's recipe. They listen only on loopback."""

import os
import re
import secrets
import shutil
import signal
import tempfile
from pathlib import Path

from .system import CHECKOUT, Program, descendants, is_alive, reserve_ports, run, wait_for

USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
RECIPE = (CHECKOUT / "docs/market/postgresql.md").read_text()
NEW_DATABASE, WAIT_FOR_STANDBY = re.findall(r"```sql\n(.*?)```", RECIPE, re.DOTALL)


def program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    assert found, "PostgreSQL is missing: run deploy/install-packages test"
    return found[-1]


class Server(Program):
    def __init__(self, cluster, port):
        super().__init__(cluster.dir / f"{port}.log")
        self.cluster, self.port, self.user = cluster, port, USER
        self.data = cluster.dir / str(port)

    def tool(self, name, *words, check=True):
        return run(program(name), *words, env=self.cluster.env, user=USER, check=check)

    def start(self):
        self.launch(
            *(program("postgres"), "-D", self.data, "-p", self.port, "-k", self.cluster.dir),
            *("--listen_addresses=127.0.0.1", "--dynamic_shared_memory_type=mmap"),
            *self.cluster.settings,
        )
        self.await_ready(lambda: not self.tool("pg_isready", *self.own(), check=False).returncode)

    def own(self):
        return "-h", self.cluster.dir, "-p", self.port, "-U", "postgres"

    def sql(self, *statements, database="market"):
        commands = (f"--command={each}" for each in statements)
        psql = ("psql", "-XqAt", "-vON_ERROR_STOP=1", *self.own(), "-d", database)
        return self.tool(*psql, *commands).stdout.strip()

    def follow(self, primary):
        """Becomes its synchronous standby, from scratch."""
        shutil.rmtree(self.data, ignore_errors=True)
        options = re.search(r"pg_basebackup .* -D \S+ (.*)", RECIPE)[1].split()
        source = ("-h", "127.0.0.1", "-p", primary.port, "-U", "replica")
        self.tool("pg_basebackup", *source, "-D", self.data, "--no-sync", *options)
        self.start()
        primary.sql(*WAIT_FOR_STANDBY.splitlines())
        state = "SELECT sync_state FROM pg_stat_replication"
        wait_for("the standby", lambda: primary.sql(state) == "sync")

    def promote(self):
        self.sql("SELECT pg_promote()")

    def stop(self):
        self.end(signal.SIGINT)

    def crash(self):
        """As a power cut would, apart from the kernel's cache."""
        segment = (self.data / "postmaster.pid").read_text().splitlines()[6].split()[1]
        self.signal(signal.SIGSTOP)
        children = descendants(self.process.pid)
        for child in children:
            child.signal(signal.SIGKILL)
        self.kill()
        wait_for("its children to end", lambda: not any(is_alive(each.pid) for each in children))
        run("ipcrm", "-m", segment)


class Cluster:
    """Two servers, of which only the first has been started. `cleanup` is an ExitStack."""

    def __init__(self, cleanup, *settings):
        self.settings = settings
        self.dir = Path(tempfile.mkdtemp(prefix="spillway-postgresql.", dir="/tmp"))
        cleanup.callback(shutil.rmtree, self.dir)
        if USER:
            shutil.chown(self.dir, USER)
        port, lock = reserve_ports()
        cleanup.enter_context(lock)
        self.password = secrets.token_hex(8)
        self.env = {"PGPASSWORD": self.password, "LC_ALL": "C"}
        self.primary, self.standby = (Server(self, port + each) for each in (0, 1))
        self.url = f"postgresql://spillway@127.0.0.1:{port},127.0.0.1:{port + 1}/market"
        for server in (self.primary, self.standby):
            cleanup.callback(server.close)

        rules = ("--auth-local=trust", "--auth-host=scram-sha-256", "--username=postgres")
        self.primary.tool("initdb", "--no-sync", *rules, self.primary.data)
        self.primary.start()
        passwords = (
            f"ALTER ROLE {each} PASSWORD '{self.password}'" for each in ("spillway", "replica")
        )
        self.primary.sql(*NEW_DATABASE.splitlines(), *passwords, database="postgres")

    def replicated(self):
        self.standby.follow(self.primary)
        return self

    def fail_over(self):
        """The old primary is left down."""
        self.primary.crash()
        self.primary, self.standby = self.standby, self.primary
        self.primary.promote()
