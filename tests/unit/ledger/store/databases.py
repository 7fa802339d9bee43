"""A throw-away PostgreSQL, and tables for it that match the ledger's in SQLite."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

TYPES = {"INTEGER": "bigint", "TEXT": 'text COLLATE "C"', "BLOB": "bytea"}

# A sequence would do for the books, but the replay needs the very keys that SQLite gave out.
NEXT_KEY = """
CREATE FUNCTION next_key(owner text, key text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE highest bigint;
BEGIN
  EXECUTE format('SELECT max(%I) FROM %I', key, owner) INTO highest;
  RETURN coalesce(highest, 0) + 1;
END $$;
"""


def tables_of(sqlite):
    rows = sqlite.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name")
    return [name for (name,) in rows]


def table_for_postgresql(sqlite, table):
    columns = sqlite.execute(f"PRAGMA table_info({table})").fetchall()
    key = [column[1] for column in sorted(columns, key=lambda each: each[5]) if column[5]]
    parts = []
    for _, name, kind, required, default, _ in columns:
        if key == [name] and name in ("id", "number"):
            default = f"next_key('{table}', '{name}')"
        rules = " NOT NULL" * required + (f" DEFAULT {default}" if default else "")
        parts.append(f"{name} {TYPES[kind]}{rules}")
    if key:
        parts.append(f"PRIMARY KEY ({', '.join(key)})")
    for _, index, _, origin, _ in sqlite.execute(f"PRAGMA index_list({table})").fetchall():
        if origin == "u":
            names = [name for _, _, name in sqlite.execute(f"PRAGMA index_info({index})")]
            parts.append(f"UNIQUE ({', '.join(names)})")
    return f"CREATE TABLE {table} ({', '.join(parts)});"


def schema_for_postgresql(sqlite):
    """No name is quoted, so a reserved word fails."""
    indexes = sqlite.execute("SELECT sql FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL")
    tables = [table_for_postgresql(sqlite, table) for table in tables_of(sqlite)]
    return "\n".join([NEXT_KEY, *tables, *(sql + ";" for (sql,) in indexes)])


@contextmanager
def postgresql():
    """Gives a function that runs a script in psql. The server listens only in its own folder."""
    servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    assert servers, "PostgreSQL is missing: run deploy/install-packages test"
    programs = servers[0].parent
    with tempfile.TemporaryDirectory(prefix="spillway-postgresql.", dir="/tmp") as folder:
        options = {"cwd": folder, "env": {"PGHOST": folder, "PGUSER": "books", "LC_ALL": "C"}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            options |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
            shutil.chown(folder, "nobody")

        def run(program, *words, **more):
            command = [programs / program, *words]
            return subprocess.run(command, capture_output=True, **options, **more)

        def psql(script, *words):
            done = run("psql", "-XqAt", *words, "postgres", input=script.encode())
            assert done.returncode == 0 and not done.stderr, done.stderr.decode()[:8000]
            return done.stdout

        made = run("initdb", "--no-sync", "--auth=trust", "--username=books", "data")
        assert made.returncode == 0, made.stderr.decode()
        settings = ["-D", "data", "-k", folder, "-F", "--listen_addresses=", "--jit=off"]
        command = [programs / "postgres", *settings, "--log_min_messages=panic"]
        with subprocess.Popen(command, **options) as server:
            try:
                deadline = time.monotonic() + 120
                while run("pg_isready", "--dbname=postgres").returncode != 0:
                    assert server.poll() is None and time.monotonic() < deadline
                    time.sleep(0.1)
                yield psql
            finally:
                server.send_signal(signal.SIGINT)
