"""Gives a stopped ledger and daemon a past, far faster than running it could.

The records are real, and form the site's chain. Each has a job's row in both databases, but no
request's text and no transfers.
"""

import hashlib
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rig import Rig

PERIOD = "2026-01"
ENDED = 1767225660
TERMS = (
    '{"partition":"batch","resources":{"minutes":1},"ceiling":"1.000000",'
    '"posted_at":"2026-01-01T00:00:00Z"}'
)


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000")
        database.create_function("digest", 1, lambda id: hashlib.sha256(b"%d" % id).hexdigest())
        yield database


def add_past_jobs(rig: Rig, count: int) -> list[str]:
    """To the ledger alone. Returns their records."""
    with opened(rig.ledger.data / "ledger.db") as books:
        (ledger,) = books.execute("SELECT id FROM ledger").fetchone()
        lines = rig.write_records(count, ledger).read_text().splitlines()
        books.executemany(
            f"INSERT INTO records VALUES ('hilltop', ?, 'acme', '{PERIOD}', ?)", enumerate(lines, 1)
        )
        books.execute(
            "INSERT INTO jobs (id, tenant, site, request_id, request, is_array, expires_at, status,"
            " on_hold, held, paid, closed_at, logs_dropped, state) SELECT seq, 'acme', 'hilltop',"
            ' digest(-seq), digest(seq), 0, ?1, \'{"state":"completed"}\', 0, 0, 0, ?1, 1,'
            " 'completed' FROM records",
            [ENDED],
        )
        books.execute("INSERT INTO requests SELECT id, '', ?, '' FROM jobs", [TERMS])
        books.execute("UPDATE sites SET last_report = ?", [count])
    return lines


def add_history(rig: Rig, count: int) -> None:
    lines = add_past_jobs(rig, count)
    with opened(rig.state / "journal.db") as journal:
        journal.executemany(
            f"INSERT INTO records VALUES ('ledger', ?1, '{PERIOD}', ?1, NULL, ?2)",
            enumerate(lines, 1),
        )
        journal.execute(
            "INSERT INTO reports (market, number, seq) SELECT market, seq, seq FROM records"
        )
        journal.execute(
            "INSERT INTO jobs (digest, market, id, tenant, request_id, partition, track, user,"
            " position, phase, expires_at, history_lost, name, blocked, staging, need, progress,"
            " admitted_at, ended_at) SELECT digest(seq), market, job, 'acme',"
            " digest(-seq), 'batch', 0, '', seq, 2, ?1, 0, '', 0, 0, '', '', ?1, ?1"
            " FROM records",
            [int(time.time()) - 3600],  # Too young to be pruned.
        )
        head = (count, hashlib.sha256(lines[-1].encode()).hexdigest())
        for tenant in ("", "acme"):
            journal.execute("INSERT INTO heads VALUES ('ledger', ?3, ?1, ?2, ?1)", (*head, tenant))
            journal.execute(
                "INSERT INTO record_counts VALUES ('ledger', ?, ?, ?)", (tenant, PERIOD, count)
            )
        journal.execute(
            "UPDATE markets SET last_report = ?1, delivered = ?1, counted = ?1", [count]
        )
