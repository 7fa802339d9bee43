"""The books' SQL means the same in SQLite and in PostgreSQL, and finds its indexes in SQLite.

It reads what recording_store.hpp wrote during the ledger's tests: run `ctest -R ledger-sql`.
"""

import base64
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from databases import postgresql, schema_for_postgresql, tables_of

RECORDING = Path(os.environ["LEDGER_RECORDING"])
CONTROL = {
    "begin": ["SAVEPOINT part"],
    "commit": ["RELEASE part"],
    "rollback": ["ROLLBACK TO part", "RELEASE part"],
}
# Between psql's answers, rows and cells, and for a null.
ANSWER, ROW, CELL, NULL = b"\x1c", b"\x1d", b"\x1e", b"\x1f"

# Both databases take these, but not with the same meaning.
AMBIGUOUS = r'\b(LIKE|CAST|TRUE|FALSE|COLLATE|upper|round|avg|random)\b|\bNOT [a-z]|[/%"]|SELECT \*'

# The tables that have few rows, and the statements that are meant to read all of a table.
SMALL_TABLES = {"ledger", "sites", "offerings", "arrears", "heads"}
FULL_READS = {
    "SELECT name, balance FROM accounts",
    "SELECT tenant, held FROM jobs WHERE closed_at IS NULL",
    "UPDATE grants SET revoked = 1 WHERE tenant = $1",
    "UPDATE moves SET doubted = 1 WHERE not_before <= $1",
    # These two stop at the first row.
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


class Call(NamedTuple):
    kind: str
    statement: Statement = None
    values: tuple = ()


def value_in(field):
    kind, is_given, content = field.partition("=")
    if not is_given:
        return None
    if kind == "bigint":
        return int(content)
    data = base64.urlsafe_b64decode(content + "==")
    return data if kind == "bytea" else data.decode()


def call_in(line):
    kind, *fields = line.split("\t")
    if not fields:
        return Call(kind)
    types = tuple(field.partition("=")[0] for field in fields[1:])
    return Call(kind, Statement(fields[0], types), tuple(map(value_in, fields[1:])))


@pytest.fixture(scope="module")
def histories():
    """The calls to each store that a test had."""
    parts = (RECORDING / "calls").read_text().removeprefix("store\n").split("\nstore\n")
    return [list(map(call_in, part.splitlines())) for part in parts]


@pytest.fixture(scope="module")
def statements(histories):
    """With the name that each is prepared under."""
    found = {call.statement for calls in histories for call in calls if call.statement}
    return {statement: f"s{number}" for number, statement in enumerate(sorted(found))}


@pytest.fixture(scope="module")
def sqlite():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        with closing(sqlite3.connect(RECORDING / "ledger.db")) as empty:
            empty.backup(copy)
        yield copy


@pytest.fixture(scope="module")
def psql(sqlite):
    with postgresql() as run:
        run(schema_for_postgresql(sqlite))
        yield run


def in_brackets(words):
    return f"({', '.join(words)})" if words else ""


def preparations(statements):
    return [
        f"PREPARE {name}{in_brackets(types)} AS {sql}" for (sql, types), name in statements.items()
    ]


def literal(value):
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return f"'\\x{value.hex()}'"
    return "'" + str(value).replace("'", "''") + "'"


def as_psql_prints(value):
    if value is None:
        return NULL
    return ("\\x" + value.hex() if isinstance(value, bytes) else str(value)).encode()


def test_no_statement_of_the_books_escapes_the_tests(statements):
    # The class Sql takes only constants that start with one of these words.
    library = Path(os.environ["BOOKS_LIBRARY"]).read_bytes()
    compiled = re.findall(rb"(?:SELECT|INSERT|UPDATE|DELETE) [ -~\n]+", library)
    assert {sql.decode() for sql in compiled} == {sql for sql, _ in statements}


def test_postgresql_prepares_and_plans_every_statement(statements, psql):
    plans = [
        f"EXPLAIN EXECUTE {name}{in_brackets(['NULL'] * len(types))}"
        for (_, types), name in statements.items()
    ]
    steps = ["SET plan_cache_mode = force_generic_plan", *preparations(statements), *plans]
    count = "SELECT count(*) FROM pg_prepared_statements"
    assert int(psql(";\n".join([*steps, count])).split()[-1]) == len(statements)


def test_no_statement_uses_what_the_databases_read_differently(statements):
    bare = {re.sub(r"'[^']*'", "''", sql) for sql, _ in statements}
    assert [sql for sql in bare if re.search(AMBIGUOUS, sql)] == []


def test_no_trigger_holds_a_rule(sqlite):
    triggers = sqlite.execute("SELECT sql FROM sqlite_schema WHERE type = 'trigger'").fetchall()
    assert {sql.partition("BEGIN")[2] for (sql,) in triggers} == {
        " SELECT raise(ABORT, 'the books are append-only'); END"
    }


def replay_in_sqlite(sqlite, calls):
    """Yields each step with its rows, and then the content of each table."""
    yield Statement("BEGIN"), (), sqlite.execute("BEGIN").fetchall()
    for kind, statement, values in calls:
        for sql in CONTROL.get(kind, []):
            yield Statement(sql), (), sqlite.execute(sql).fetchall()
        if kind == "run":
            try:
                yield statement, values, sqlite.execute(statement.for_sqlite(), values).fetchall()
            except sqlite3.IntegrityError:
                break  # The test has changed its database behind the store, as by a restore.
    for sql in [f"SELECT * FROM {table}" for table in tables_of(sqlite)] + ["ROLLBACK"]:
        yield Statement(sql), (), sqlite.execute(sql).fetchall()


def test_both_databases_give_the_same_rows_for_the_calls_of_the_tests(
    histories, statements, sqlite, psql
):
    steps = [step for calls in histories for step in replay_in_sqlite(sqlite, calls)]
    script = [sql + ";" for sql in preparations(statements)]
    for statement, values, _ in steps:
        sql = statement.sql
        if statement in statements:
            sql = f"EXECUTE {statements[statement]}{in_brackets(list(map(literal, values)))}"
        script += [sql + ";", f"\\echo -n '\\x{ANSWER.hex()}'"]
    output = psql("\n".join(script), "-R", ROW, "-F", CELL, "-P", b"null=" + NULL)

    answers = output.split(ANSWER)[:-1]
    for (statement, values, rows), answer in zip(steps, answers, strict=True):
        expected = [CELL.join(map(as_psql_prints, row)) for row in rows]
        found = answer.removesuffix(b"\n").split(ROW) if answer else []
        order = list if " ORDER BY " in statement.sql else sorted
        assert order(found) == order(expected), (statement.sql, values)
    replayed = statements.keys() & {statement for statement, _, _ in steps}
    print(f"\n{len(steps)} steps agree, with {len(replayed)} of {len(statements)} statements")
    assert len(replayed) > 0.9 * len(statements)


def plan_of(sqlite, statement):
    nulls = [None] * len(statement.types)
    return [row[3] for row in sqlite.execute("EXPLAIN QUERY PLAN " + statement.for_sqlite(), nulls)]


def test_sqlite_reads_no_large_table_from_end_to_end(statements, sqlite):
    large = {f"SCAN {table}" for table in set(tables_of(sqlite)) - SMALL_TABLES}
    assert FULL_READS == {
        statement.sql
        for statement in statements
        if any(" ".join(step.split()[:2]) in large for step in plan_of(sqlite, statement))
    }


@pytest.mark.parametrize("part", INDEXES)
def test_sqlite_takes_the_index_that_was_made_for_a_statement(statements, sqlite, part):
    plans = [" ".join(plan_of(sqlite, each)) for each in statements if part in each.sql]
    assert plans
    for plan in plans:
        assert INDEXES[part] in plan.split() and "TEMP" not in plan
