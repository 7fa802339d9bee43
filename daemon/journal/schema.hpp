#pragma once

#include <array>

#include "adapters/sqlite/database.hpp"

namespace spillway {

inline constexpr std::array journal_migrations{R"sql(
CREATE TABLE markets (
  name TEXT PRIMARY KEY,
  id TEXT NOT NULL,
  cursor TEXT NOT NULL,
  last_report INTEGER NOT NULL,
  delivered INTEGER NOT NULL,
  offerings TEXT NOT NULL,
  history_lost INTEGER NOT NULL,
  closed_through TEXT NOT NULL
) STRICT;

CREATE TABLE jobs (
  number INTEGER PRIMARY KEY AUTOINCREMENT,  -- In the order of arrival.
  digest TEXT NOT NULL UNIQUE,
  market TEXT NOT NULL,
  id TEXT NOT NULL,
  tenant TEXT NOT NULL,
  request_id TEXT NOT NULL,  -- Empty for a request that could not be read.
  partition TEXT NOT NULL,
  track INTEGER NOT NULL,
  user TEXT NOT NULL,
  position INTEGER NOT NULL,
  phase INTEGER NOT NULL,  -- 0 waiting, 1 active, 2 finished
  expires_at INTEGER NOT NULL,
  history_lost INTEGER NOT NULL,
  name TEXT NOT NULL,
  blocked INTEGER NOT NULL,
  staging INTEGER NOT NULL,
  need TEXT NOT NULL,
  admitted_at INTEGER,
  progress TEXT NOT NULL,
  unconfirmed INTEGER NOT NULL DEFAULT 0,
  recalled INTEGER NOT NULL DEFAULT 0,
  ended_at INTEGER,
  ended_before INTEGER  -- The number of the next job to arrive after its end.
) STRICT;
CREATE INDEX jobs_by_request_id ON jobs (market, tenant, request_id);
CREATE INDEX jobs_by_position ON jobs (position) WHERE phase < 2;
CREATE INDEX jobs_in_queue ON jobs (market, tenant, partition, track, position)
  WHERE phase = 0 AND NOT blocked;
CREATE INDEX jobs_by_name ON jobs (market, tenant, name) WHERE phase < 2;
CREATE INDEX jobs_staging ON jobs (tenant) WHERE phase < 2 AND staging;
CREATE INDEX jobs_by_expiry ON jobs (market, expires_at) WHERE phase = 0;
CREATE INDEX jobs_active ON jobs (position) WHERE phase = 1;
CREATE INDEX jobs_unconfirmed ON jobs (market) WHERE unconfirmed;
CREATE INDEX jobs_open ON jobs (number) WHERE phase < 2;
CREATE INDEX jobs_by_admission ON jobs (admitted_at) WHERE admitted_at IS NOT NULL;
CREATE INDEX jobs_by_end ON jobs (ended_at) WHERE ended_at IS NOT NULL;

CREATE TABLE requests (digest TEXT PRIMARY KEY, signed TEXT NOT NULL) STRICT;

CREATE TABLE tasks (
  digest TEXT NOT NULL,
  task INTEGER NOT NULL,
  progress TEXT NOT NULL,
  UNIQUE (digest, task)
) STRICT;

-- News of the awaited job sets off the waiter's alarm.
CREATE TABLE waits (
  awaited TEXT NOT NULL,
  waiter TEXT NOT NULL,
  PRIMARY KEY (awaited, waiter)
) STRICT, WITHOUT ROWID;

CREATE TABLE alarms (digest TEXT PRIMARY KEY, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX alarms_by_time ON alarms (at);

-- Those of ended jobs, until they are removed.
CREATE TABLE folders (
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  ended_at INTEGER NOT NULL,
  PRIMARY KEY (tenant, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX folders_by_age ON folders (tenant, ended_at);

CREATE TABLE drafts (id INTEGER PRIMARY KEY, market TEXT NOT NULL, draft TEXT NOT NULL) STRICT;

-- Kept after delivery, until they are old: a market restored from a backup is sent them again.
CREATE TABLE reports (
  market TEXT NOT NULL,
  number INTEGER NOT NULL,
  status TEXT,
  at INTEGER,  -- Of a status.
  seq INTEGER,
  statement_seq INTEGER,
  UNIQUE (market, number),
  CHECK ((status IS NOT NULL) + (seq IS NOT NULL) + (statement_seq IS NOT NULL) = 1)
) STRICT;

CREATE INDEX reports_by_age ON reports (at) WHERE at IS NOT NULL;

CREATE TABLE records (
  market TEXT NOT NULL,
  seq INTEGER NOT NULL,
  period TEXT NOT NULL,
  job TEXT NOT NULL,
  reference TEXT COLLATE NOCASE,  -- Of a credit.
  signed TEXT NOT NULL,
  UNIQUE (market, seq)
) STRICT;
CREATE INDEX records_by_period ON records (market, period, seq);
CREATE INDEX records_by_job ON records (market, job, seq);
CREATE INDEX records_by_reference ON records (market, reference) WHERE reference IS NOT NULL;

CREATE TABLE statements (
  market TEXT NOT NULL,
  seq INTEGER NOT NULL,
  period TEXT NOT NULL,
  tenant TEXT NOT NULL,
  signed TEXT NOT NULL,
  UNIQUE (market, seq),
  UNIQUE (market, period, tenant)
) STRICT;
CREATE TRIGGER statements_never_change BEFORE UPDATE ON statements
  BEGIN SELECT RAISE(ABORT, 'a statement never changes'); END;
CREATE TRIGGER statements_stay BEFORE DELETE ON statements
  BEGIN SELECT RAISE(ABORT, 'a statement is never removed'); END;
CREATE TRIGGER records_never_change BEFORE UPDATE ON records
  BEGIN SELECT RAISE(ABORT, 'a signed record never changes'); END;
CREATE TRIGGER records_stay BEFORE DELETE ON records
  BEGIN SELECT RAISE(ABORT, 'a signed record is never removed'); END;

-- The rest of the signing state follows from the records.
CREATE TABLE heads (
  market TEXT NOT NULL,
  tenant TEXT NOT NULL,  -- Empty for the whole chain.
  seq INTEGER NOT NULL,
  hash TEXT NOT NULL,
  site_seq INTEGER NOT NULL,
  PRIMARY KEY (market, tenant)
) STRICT, WITHOUT ROWID;

CREATE TABLE meters (
  digest TEXT NOT NULL,
  task INTEGER NOT NULL,
  run INTEGER NOT NULL,
  meter TEXT NOT NULL,
  PRIMARY KEY (digest, task, run)
) STRICT, WITHOUT ROWID;

CREATE TABLE billed (
  digest TEXT PRIMARY KEY,
  amount INTEGER NOT NULL,
  quantities TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE spending (
  tenant TEXT NOT NULL,
  day INTEGER NOT NULL,
  partition TEXT NOT NULL,
  amount INTEGER NOT NULL,
  quantities TEXT NOT NULL,
  PRIMARY KEY (tenant, day, partition)
) STRICT, WITHOUT ROWID;

-- A job under each key of its grants. `used` adds up the larger of the two amounts.
CREATE TABLE delegated (
  digest TEXT NOT NULL,
  key TEXT NOT NULL,
  ceiling INTEGER NOT NULL,  -- Zero once it has ended.
  billed INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (digest, key)
) STRICT, WITHOUT ROWID;
CREATE TABLE grants (key TEXT PRIMARY KEY, used INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER delegated_begins AFTER INSERT ON delegated BEGIN
  INSERT INTO grants VALUES (new.key, new.ceiling) ON CONFLICT DO UPDATE SET used = used + new.ceiling;
END;
CREATE TRIGGER delegated_changes AFTER UPDATE ON delegated BEGIN
  UPDATE grants SET used = used + max(new.ceiling, new.billed) - max(old.ceiling, old.billed) WHERE key = new.key;
END;

CREATE TABLE controls (one INTEGER PRIMARY KEY CHECK (one = 1), controls TEXT NOT NULL) STRICT;

CREATE TABLE audit (number INTEGER PRIMARY KEY, entry TEXT NOT NULL) STRICT;
CREATE TRIGGER audit_never_changes BEFORE UPDATE ON audit
  BEGIN SELECT RAISE(ABORT, 'the audit log only grows'); END;
CREATE TRIGGER audit_stays BEFORE DELETE ON audit
  BEGIN SELECT RAISE(ABORT, 'the audit log only grows'); END;

CREATE TABLE logs (
  digest TEXT NOT NULL,
  task INTEGER NOT NULL,
  PRIMARY KEY (digest, task)
) STRICT, WITHOUT ROWID;
)sql",
                                               R"sql(
ALTER TABLE markets ADD COLUMN handing_back INTEGER NOT NULL DEFAULT 0;
ALTER TABLE markets ADD COLUMN read_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE markets ADD COLUMN counted INTEGER NOT NULL DEFAULT 0;
UPDATE markets SET read_at = (SELECT coalesce(max(at), 0) FROM reports WHERE market = name);

-- A wait now lasts as long as its waiter, and keeps the awaited job from being pruned. The alarms
-- have the open jobs note theirs again.
DROP INDEX jobs_open;
ALTER TABLE jobs DROP COLUMN ended_before;
ALTER TABLE waits ADD COLUMN quiet_ends INTEGER NOT NULL DEFAULT 0;
CREATE INDEX waits_by_waiter ON waits (waiter, quiet_ends);
DELETE FROM waits WHERE waiter NOT IN (SELECT digest FROM jobs WHERE phase < 2);
REPLACE INTO alarms SELECT digest, 0 FROM jobs WHERE phase < 2;

-- What stays of a request once its signed text has made way: all but its bulky parts, as JSON.
CREATE TABLE outlines (digest TEXT PRIMARY KEY, outline TEXT NOT NULL) STRICT;
CREATE TABLE request_sizes (
  tenant TEXT NOT NULL,
  number INTEGER NOT NULL,  -- Of the job.
  bytes INTEGER NOT NULL,
  PRIMARY KEY (tenant, number)
) STRICT, WITHOUT ROWID;
CREATE TABLE storage (tenant TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER requests_take_storage AFTER INSERT ON request_sizes BEGIN
  INSERT INTO storage VALUES (new.tenant, new.bytes) ON CONFLICT DO UPDATE SET bytes = bytes + new.bytes;
END;
CREATE TRIGGER requests_free_storage AFTER DELETE ON request_sizes BEGIN
  UPDATE storage SET bytes = bytes - old.bytes WHERE tenant = old.tenant;
END;
INSERT INTO request_sizes SELECT tenant, number, length(signed) FROM jobs JOIN requests USING (digest);

-- When the market took a cancel, until its job has ended and any later use is given back.
CREATE TABLE cancels (
  digest TEXT NOT NULL,
  task INTEGER NOT NULL,  -- -1 for the whole job.
  at INTEGER NOT NULL,
  PRIMARY KEY (digest, task)
) STRICT, WITHOUT ROWID;

-- For the signed heads. It has the records up to `markets.counted`.
CREATE TABLE record_counts (
  market TEXT NOT NULL,
  tenant TEXT NOT NULL,  -- Empty for the whole chain.
  period TEXT NOT NULL,
  records INTEGER NOT NULL,
  PRIMARY KEY (market, tenant, period)
) STRICT, WITHOUT ROWID;

-- For the operator's report. A wait is that of a local job which the market's were in the way of.
CREATE TABLE capacity (
  day INTEGER NOT NULL,
  partition TEXT NOT NULL,
  cpu_seconds INTEGER NOT NULL,
  local_cpu_seconds INTEGER NOT NULL,
  market_cpu_seconds INTEGER NOT NULL,
  waits INTEGER NOT NULL,
  wait_seconds INTEGER NOT NULL,
  longest_wait INTEGER NOT NULL,
  runs INTEGER NOT NULL,
  preempted_runs INTEGER NOT NULL,
  PRIMARY KEY (day, partition)
) STRICT, WITHOUT ROWID;
CREATE INDEX spending_by_day ON spending (day);

-- Damaged rows, and feed entries that this version cannot read.
CREATE TABLE set_aside (
  number INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,  -- The job's digest, or a hash of the text.
  at INTEGER NOT NULL,
  what TEXT NOT NULL,
  text TEXT NOT NULL
) STRICT;
)sql"};

inline constexpr sqlite::Schema journal_schema{
    .what = "journal", .application_id = 0x53504a4c, .migrations = journal_migrations};

}  // namespace spillway
