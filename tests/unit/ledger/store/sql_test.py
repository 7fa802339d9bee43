"""The books' tests pass on PostgreSQL too, and their SQL finds its indexes in both databases.

It reads what recording_store.hpp wrote during the ledger's tests: run `ctest -R ledger-sql`.
"""

import os
import re
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.postgres import Cluster
from harness.system import run

RECORDING = Path(os.environ["LEDGER_RECORDING"])

# Both databases take these, but not with the same meaning.
AMBIGUOUS = r'\b(LIKE|CAST|TRUE|FALSE|COLLATE|upper|round|avg|random)\b|\bNOT [a-z]|[/%"]|SELECT \*'

# The tables that have few rows, and the statements that are meant to read all of a table.
SMALL_TABLES = {"ledger", "sites", "offerings", "arrears", "heads", "mail", "set_aside"}
FULL_READS = {
    "SELECT name, balance FROM accounts",
    "SELECT tenant, held FROM jobs WHERE closed_at IS NULL",
    "UPDATE grants SET revoked = 1 WHERE tenant = $1",
    "UPDATE moves SET doubted = 1 WHERE not_before <= $1",
    "SELECT count(*) FROM jobs WHERE closed_at IS NULL",
    "SELECT DISTINCT site FROM moves WHERE doubted = 1 ORDER BY site",
    # These stop at the first row.
    "SELECT key FROM audit WHERE key <> '' ORDER BY number DESC LIMIT 1",
    "SELECT at FROM transfers ORDER BY id DESC LIMIT 1",
    "SELECT id FROM jobs WHERE logs_dropped = 2 ORDER BY id LIMIT 1",
}
# Another index would fit each of these too, but would read a party's whole history.
INDEXES = {
    "AND uncovered > 0": "uncovered_jobs",
    "ORDER BY expires_at": "open_jobs",
    "ORDER BY overdue_since": "overdue_jobs",
    "closed_at >= ": "jobs_by_end",
    "AND kept > 0": "kept_jobs",
    "logs_dropped = 2 ORDER BY": "evicted_jobs",
    "job IS NULL AND seq IS NULL": "payments",
    "lower(reference)": "transfers_by_reference",
    "AND site = $4 AND closed_at IS NULL": "open_jobs_by_site",
    "AND tenant = $4 AND closed_at IS NULL": "open_jobs_by_tenant",
    "AND member = $5 AND closed_at IS NULL": "open_jobs_by_member",
    "AND parent = $4 AND closed_at IS NULL": "open_jobs_by_parent",
    "id < $2 AND closed_at IS NULL": "open_jobs_by_id",
}


class Statement(NamedTuple):
    sql: str
    types: tuple = ()

    def for_sqlite(self):
        return self.sql.replace("$", "?")


@pytest.fixture(scope="module")
def statements():
    lines = (line.split("\t") for line in (RECORDING / "statements").read_text().splitlines())
    return {Statement(sql, tuple(types)) for sql, *types in lines}


@pytest.fixture(scope="module")
def sqlite():
    with closing(sqlite3.connect(RECORDING / "ledger.db")) as empty:
        yield empty


@pytest.fixture(scope="module")
def postgresql():
    """Its tables are what the books' tests have left."""
    with ExitStack() as cleanup:
        cluster = Cluster(cleanup, "--fsync=off")
        cluster.primary.sql("ALTER ROLE spillway SUPERUSER")  # To empty what is append-only.
        env = cluster.env | {"LEDGER_DATABASE": cluster.url, "RC_PARAMS": "seed=1"}
        cluster.primary.tests = run(
            os.environ["LEDGER_TESTS"], "~[sqlite],[postgresql]", env=env, check=False, timeout=800
        )
        yield cluster.primary


def tables_of(sqlite):
    return [
        name for (name,) in sqlite.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
    ]


def test_the_books_tests_pass_on_postgresql(postgresql):
    assert postgresql.tests.returncode == 0, postgresql.tests.stdout
    assert int(postgresql.sql("SELECT sum(xact_commit) FROM pg_stat_database")) > 1000


def test_both_databases_have_the_same_columns_and_indexes(sqlite, postgresql):
    types = {"INTEGER": "bigint|", "TEXT": "text|C", "BLOB": "bytea|"}
    columns = {
        f"{table}|{name}|{types[kind]}|{'NO' if required or key else 'YES'}"
        for table in tables_of(sqlite)
        for _, name, kind, required, _, key in sqlite.execute(f"PRAGMA table_info({table})")
    }
    theirs = postgresql.sql(
        "SELECT table_name, column_name, data_type, collation_name, is_nullable FROM"
        " information_schema.columns WHERE table_schema = 'spillway' AND table_name <> 'place'"
    )
    assert set(theirs.splitlines()) == columns
    indexes = sqlite.execute("SELECT name FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL")
    theirs = postgresql.sql("SELECT indexname FROM pg_indexes WHERE schemaname = 'spillway'")
    assert {name for (name,) in indexes} == {
        each for each in theirs.split() if not each.endswith("key")
    }


def test_no_statement_of_the_books_escapes_the_tests(statements):
    # The class Sql takes only constants that start with one of these words.
    library = Path(os.environ["BOOKS_LIBRARY"]).read_bytes()
    compiled = re.findall(rb"(?:SELECT|INSERT|UPDATE|DELETE) [ -~\n]+", library)
    assert {sql.decode() for sql in compiled} == {sql for sql, _ in statements}


def test_no_statement_uses_what_the_databases_read_differently(statements):
    bare = {re.sub(r"'[^']*'", "''", sql) for sql, _ in statements}
    assert [sql for sql in bare if re.search(AMBIGUOUS, sql)] == []


def test_no_trigger_holds_a_rule(sqlite):
    triggers = sqlite.execute("SELECT sql FROM sqlite_schema WHERE type = 'trigger'").fetchall()
    assert {sql.partition("BEGIN")[2] for (sql,) in triggers} == {
        " SELECT raise(ABORT, 'the books are append-only'); END"
    }


def plan_of(sqlite, statement):
    nulls = [None] * len(statement.types)
    return [row[3] for row in sqlite.execute("EXPLAIN QUERY PLAN " + statement.for_sqlite(), nulls)]


def test_sqlite_reads_no_large_table_from_end_to_end(statements, sqlite):
    large = {f"SCAN {table}" for table in set(tables_of(sqlite)) - SMALL_TABLES}
    assert FULL_READS == {
        statement.sql
        for statement in statements
        for step in plan_of(sqlite, statement)
        if " ".join(step.split()[:2]) in large and not step.endswith(" INDEX payments")
    }


@pytest.mark.parametrize("part", INDEXES)
def test_sqlite_takes_the_index_that_was_made_for_a_statement(statements, sqlite, part):
    plans = [" ".join(plan_of(sqlite, each)) for each in statements if part in each.sql]
    assert plans
    for plan in plans:
        assert INDEXES[part] in plan.split() and "TEMP" not in plan
