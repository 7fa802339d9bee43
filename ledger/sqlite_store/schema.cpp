#include "ledger/sqlite_store/schema.hpp"

#include <array>

namespace spillway::ledger {
namespace {

// Times are Unix seconds and amounts are millionths.
constexpr std::array<const char*, 2> migrations{R"sql(
CREATE TABLE ledger (id TEXT NOT NULL, currency TEXT NOT NULL) STRICT;

CREATE TABLE parties (
  name TEXT PRIMARY KEY,
  role TEXT NOT NULL,
  key TEXT NOT NULL UNIQUE,
  revoked INTEGER NOT NULL DEFAULT 0,
  reads TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Every key that a party has had. None is ever taken again.
CREATE TABLE keys (
  number INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  party TEXT NOT NULL REFERENCES parties,
  handover TEXT  -- That led to it.
) STRICT;
CREATE INDEX keys_by_party ON keys (party);

-- The keys that tenants have granted to. The last three columns follow from `jobs`.
CREATE TABLE grants (
  number INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  tenant TEXT NOT NULL REFERENCES parties,
  member TEXT NOT NULL,
  issuer INTEGER REFERENCES grants,  -- Null for the tenant itself.
  head INTEGER UNIQUE REFERENCES jobs,
  signed TEXT NOT NULL,
  revoked INTEGER NOT NULL DEFAULT 0,
  held INTEGER NOT NULL DEFAULT 0,
  paid INTEGER NOT NULL DEFAULT 0,
  open_jobs INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX members ON grants (tenant) WHERE head IS NULL;

CREATE TABLE sites (
  name TEXT PRIMARY KEY REFERENCES parties,
  last_report INTEGER NOT NULL DEFAULT 0,
  closed_through TEXT NOT NULL DEFAULT '',
  silent_ms INTEGER NOT NULL DEFAULT 0  -- The ledger's running time since the site's last call.
) STRICT, WITHOUT ROWID;

CREATE TABLE offerings (
  site TEXT PRIMARY KEY REFERENCES sites,
  published_at INTEGER NOT NULL,
  offering TEXT NOT NULL
) STRICT;

CREATE TABLE accounts (
  name TEXT PRIMARY KEY,  -- KIND/OWNER
  balance INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- A row is both postings of one entry, so no entry can be unbalanced.
CREATE TABLE transfers (
  id INTEGER PRIMARY KEY,
  at INTEGER NOT NULL,
  period TEXT NOT NULL,  -- That of its usage record, or else of `at`.
  heading TEXT NOT NULL,  -- The purpose, with those that undo each other as one.
  purpose TEXT NOT NULL,
  source TEXT NOT NULL REFERENCES accounts,
  destination TEXT NOT NULL REFERENCES accounts,
  amount INTEGER NOT NULL CHECK (amount > 0),
  job INTEGER REFERENCES jobs,
  seq INTEGER,     -- Of the usage record that caused it.
  reference TEXT COLLATE NOCASE,  -- Of the payment that caused it.
  reverses INTEGER REFERENCES transfers
) STRICT;
CREATE UNIQUE INDEX transfers_by_reversed ON transfers (reverses) WHERE reverses IS NOT NULL;

-- What each account gained, so that a monthly account reads no transfer.
CREATE TABLE turnover (
  account TEXT NOT NULL,
  period TEXT NOT NULL,
  heading TEXT NOT NULL,
  amount INTEGER NOT NULL,
  PRIMARY KEY (account, period, heading)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX transfers_by_reference ON transfers (reference) WHERE reference IS NOT NULL;
CREATE TRIGGER transfers_move_balances AFTER INSERT ON transfers BEGIN
  UPDATE accounts SET balance = balance - new.amount WHERE name = new.source;
  UPDATE accounts SET balance = balance + new.amount WHERE name = new.destination;
  INSERT INTO turnover VALUES
    (new.source, new.period, new.heading, -new.amount), (new.destination, new.period, new.heading, new.amount)
    ON CONFLICT DO UPDATE SET amount = max(-4000000000000000000, min(amount + excluded.amount, 4000000000000000000));
END;
CREATE TRIGGER transfers_never_change BEFORE UPDATE ON transfers
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;
CREATE TRIGGER transfers_never_go BEFORE DELETE ON transfers
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;

-- What changes about a job. The rest is in `requests`.
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  tenant TEXT NOT NULL REFERENCES parties,
  site TEXT NOT NULL REFERENCES sites,
  request_id TEXT NOT NULL,
  request TEXT NOT NULL UNIQUE,
  is_array INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  status TEXT NOT NULL,
  cancel_requested INTEGER NOT NULL DEFAULT 0,
  on_hold INTEGER NOT NULL,
  held INTEGER NOT NULL CHECK (held >= 0),
  paid INTEGER CHECK (paid >= 0),  -- Null until the first record or the end.
  unpaid INTEGER NOT NULL DEFAULT 0 CHECK (unpaid >= 0),
  closed_at INTEGER,  -- When the ledger learnt of the final state.
  closed_by_ledger INTEGER NOT NULL DEFAULT 0,
  logs_dropped INTEGER NOT NULL DEFAULT 0,
  signer INTEGER REFERENCES grants,  -- Null for the tenant's own key.
  member TEXT,
  parent INTEGER REFERENCES jobs,
  UNIQUE (tenant, request_id)
) STRICT;
CREATE INDEX jobs_by_tenant ON jobs (tenant);
CREATE INDEX jobs_by_site ON jobs (site);
CREATE INDEX open_jobs ON jobs (site, expires_at) WHERE closed_at IS NULL;
CREATE INDEX open_jobs_by_tenant ON jobs (tenant) WHERE closed_at IS NULL;
CREATE INDEX open_jobs_by_site ON jobs (site) WHERE closed_at IS NULL;
CREATE INDEX open_jobs_by_id ON jobs (id) WHERE closed_at IS NULL;
CREATE INDEX closed_jobs_with_logs ON jobs (closed_at)
  WHERE closed_at IS NOT NULL AND logs_dropped = 0;
CREATE INDEX jobs_by_end ON jobs (tenant, closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX jobs_by_member ON jobs (tenant, member) WHERE member IS NOT NULL;
CREATE INDEX open_jobs_by_member ON jobs (tenant, member) WHERE member IS NOT NULL AND closed_at IS NULL;
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL;
CREATE INDEX open_jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL AND closed_at IS NULL;
CREATE TRIGGER new_jobs_use_grants AFTER INSERT ON jobs WHEN new.signer IS NOT NULL BEGIN
  UPDATE grants SET held = held + new.held, open_jobs = open_jobs + 1
    WHERE number IN (new.signer, (SELECT issuer FROM grants WHERE number = new.signer));
END;
CREATE TRIGGER jobs_use_grants AFTER UPDATE OF held, paid, closed_at ON jobs WHEN new.signer IS NOT NULL BEGIN
  UPDATE grants SET held = held + new.held - old.held,
      paid = paid + coalesce(new.paid, 0) - coalesce(old.paid, 0),
      open_jobs = open_jobs + (new.closed_at IS NULL) - (old.closed_at IS NULL)
    WHERE number IN (new.signer, (SELECT issuer FROM grants WHERE number = new.signer));
END;

CREATE TABLE requests (
  job INTEGER PRIMARY KEY REFERENCES jobs,
  spec_sha256 TEXT NOT NULL,
  terms TEXT NOT NULL,
  signed TEXT NOT NULL  -- Last, so that reading the others does not touch its pages.
) STRICT;

CREATE TABLE events (
  job INTEGER NOT NULL REFERENCES jobs,
  number INTEGER NOT NULL,
  event TEXT NOT NULL,
  PRIMARY KEY (job, number)
) STRICT, WITHOUT ROWID;

-- Only the tasks of an array that the site has reported or charged for, or the tenant cancelled.
CREATE TABLE tasks (
  job INTEGER NOT NULL REFERENCES jobs,
  task INTEGER NOT NULL,
  status TEXT,
  is_final INTEGER NOT NULL DEFAULT 0,
  cancel_requested INTEGER NOT NULL DEFAULT 0,
  paid INTEGER,
  PRIMARY KEY (job, task)
) STRICT, WITHOUT ROWID;

CREATE TABLE feed (
  site TEXT NOT NULL REFERENCES sites,
  position INTEGER NOT NULL,
  mark TEXT NOT NULL,  -- Random: it tells this entry from another history's at the same position.
  kind TEXT NOT NULL,
  job INTEGER NOT NULL REFERENCES jobs,
  task INTEGER NOT NULL,
  PRIMARY KEY (site, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE records (
  site TEXT NOT NULL REFERENCES sites,
  seq INTEGER NOT NULL,
  tenant TEXT NOT NULL,
  period TEXT NOT NULL,
  signed TEXT NOT NULL,
  UNIQUE (site, seq)
) STRICT;
CREATE INDEX records_by_tenant ON records (tenant, site, seq);
CREATE TRIGGER records_never_change BEFORE UPDATE ON records
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;
CREATE TRIGGER records_never_go BEFORE DELETE ON records
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;

CREATE TABLE statements (
  id INTEGER PRIMARY KEY,
  site TEXT NOT NULL REFERENCES sites,
  seq INTEGER NOT NULL,
  tenant TEXT NOT NULL,
  period TEXT NOT NULL,
  signed TEXT NOT NULL,
  UNIQUE (site, seq)
) STRICT;
CREATE INDEX statements_by_tenant ON statements (tenant);
CREATE TRIGGER statements_never_change BEFORE UPDATE ON statements
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;
CREATE TRIGGER statements_never_go BEFORE DELETE ON statements
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;

-- What was settled, for charts.
CREATE TABLE daily_use (
  day TEXT NOT NULL,
  site TEXT NOT NULL,
  tenant TEXT NOT NULL,
  partition TEXT NOT NULL,
  amount INTEGER NOT NULL,
  cpu_seconds INTEGER NOT NULL,
  gpu_seconds INTEGER NOT NULL,
  PRIMARY KEY (day, site, tenant, partition)
) STRICT, WITHOUT ROWID;

-- Usage that matches no job of the site.
CREATE TABLE strays (
  site TEXT NOT NULL REFERENCES sites,
  request TEXT NOT NULL,
  unpaid INTEGER NOT NULL CHECK (unpaid >= 0),
  PRIMARY KEY (site, request)
) STRICT, WITHOUT ROWID;

CREATE TABLE logs (
  job INTEGER NOT NULL REFERENCES jobs,
  task INTEGER NOT NULL,
  stream TEXT NOT NULL,
  size INTEGER NOT NULL,
  complete INTEGER NOT NULL,
  truncated INTEGER NOT NULL,
  PRIMARY KEY (job, task, stream)
) STRICT, WITHOUT ROWID;

CREATE TABLE log_pieces (
  job INTEGER NOT NULL REFERENCES jobs,
  task INTEGER NOT NULL,
  stream TEXT NOT NULL,
  stop INTEGER NOT NULL,  -- The offset just past its last byte.
  data BLOB NOT NULL,
  UNIQUE (job, task, stream, stop)
) STRICT;
)sql",
                                                R"sql(
-- Set by a restore: the lost time may have given out any free id below it.
ALTER TABLE ledger ADD COLUMN first_new_job INTEGER NOT NULL DEFAULT 1;
ALTER TABLE ledger ADD COLUMN restored_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sites ADD COLUMN has_reported INTEGER NOT NULL DEFAULT 0;  -- Since that restore.
-- How long the ledger has run, over all its starts. Deadlines count it, and not the time of day.
ALTER TABLE ledger ADD COLUMN running_ms INTEGER NOT NULL DEFAULT 0;

ALTER TABLE sites ADD COLUMN daemon TEXT;  -- The one that serves it.
ALTER TABLE keys ADD COLUMN retired_before INTEGER NOT NULL DEFAULT 0;  -- The next job's id at its handover.

ALTER TABLE jobs ADD COLUMN started INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN overdue_since INTEGER;  -- The `running_ms` of its cancel or expiry.
ALTER TABLE jobs ADD COLUMN uncovered INTEGER NOT NULL DEFAULT 0;  -- Of its ceiling, since a restore.
ALTER TABLE jobs ADD COLUMN kept INTEGER NOT NULL DEFAULT 0;  -- The bytes of its request and logs.
-- What a search looks at, so that it reads no JSON.
ALTER TABLE jobs ADD COLUMN state TEXT NOT NULL DEFAULT 'posted';
ALTER TABLE jobs ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN project TEXT NOT NULL DEFAULT '';
UPDATE jobs SET
  state = status ->> 'state',
  name = (SELECT coalesce(terms ->> 'name', '') FROM requests WHERE job = id),
  project = (SELECT coalesce(terms ->> 'project', '') FROM requests WHERE job = id),
  started = coalesce(paid, 0) > 0 OR status ->> 'state' = 'running' OR status ->> 'started_at' IS NOT NULL
    OR EXISTS (SELECT 1 FROM tasks WHERE job = id AND tasks.status ->> 'started_at' IS NOT NULL),
  overdue_since = CASE WHEN cancel_requested AND closed_at IS NULL THEN 0 END,
  kept = (SELECT length(signed) FROM requests WHERE job = id)
    + (SELECT coalesce(sum(size), 0) FROM logs WHERE job = id);
-- Why the other tasks of a running array wait was the end of the array's sentence.
UPDATE jobs SET status = json_set(status, '$.waiting_tasks', json_object('reason_code', 'other', 'reason',
    substr(status ->> 'reason', instr(status ->> 'reason', '; the rest wait: ') + length('; the rest wait: '))))
  WHERE state = 'running' AND is_array AND instr(status ->> 'reason', '; the rest wait: ');
CREATE INDEX overdue_jobs ON jobs (site, overdue_since) WHERE closed_at IS NULL AND overdue_since IS NOT NULL;
CREATE INDEX uncovered_jobs ON jobs (tenant) WHERE uncovered > 0;
CREATE INDEX kept_jobs ON jobs (tenant, closed_at) WHERE closed_at IS NOT NULL AND kept > 0;
CREATE INDEX evicted_jobs ON jobs (id) WHERE logs_dropped = 2;  -- Their logs go next.

CREATE TABLE storage (
  tenant TEXT PRIMARY KEY REFERENCES parties,
  kept INTEGER NOT NULL DEFAULT 0,  -- Follows from `jobs`.
  day INTEGER NOT NULL DEFAULT 0,
  free_rows INTEGER NOT NULL DEFAULT 0,  -- On that day.
  code_day INTEGER NOT NULL DEFAULT 0,
  codes INTEGER NOT NULL DEFAULT 0,  -- That were mailed on that day.
  low_credit INTEGER NOT NULL DEFAULT 0  -- Below it the tenant is told, once.
) STRICT, WITHOUT ROWID;
INSERT INTO storage (tenant, kept)
  SELECT name, (SELECT coalesce(sum(kept), 0) FROM jobs WHERE tenant = name) FROM parties WHERE role = 'tenant';
UPDATE storage SET low_credit = (SELECT coalesce(sum(balance), 0) / 10 FROM accounts
  WHERE name IN ('available/' || tenant, 'held/' || tenant));

-- The books keep these sums themselves, so that the rule is the same in every store. The triggers
-- that stay only refuse changes to what is append-only.
DROP TRIGGER transfers_move_balances;
DROP TRIGGER new_jobs_use_grants;
DROP TRIGGER jobs_use_grants;

DROP INDEX transfers_by_reference;
CREATE UNIQUE INDEX transfers_by_reference ON transfers (lower(reference)) WHERE reference IS NOT NULL;
ALTER TABLE strays RENAME TO unmatched_usage;

ALTER TABLE feed RENAME TO old_feed;
CREATE TABLE feed (
  site TEXT NOT NULL REFERENCES sites,
  position INTEGER NOT NULL,
  mark TEXT NOT NULL,  -- Random: it tells this entry from another history's at the same position.
  kind TEXT NOT NULL,
  job INTEGER REFERENCES jobs,
  task INTEGER NOT NULL,
  tenant TEXT,  -- Of a handover, which names no job.
  at INTEGER,
  request TEXT,  -- The job's at this site, which it may since have left.
  PRIMARY KEY (site, position)
) STRICT, WITHOUT ROWID;
INSERT INTO feed SELECT *, NULL, NULL, (SELECT request FROM jobs WHERE id = job) FROM old_feed;
DROP TABLE old_feed;

-- What a site has credited beyond its earnings. The tenant has it in its account `owed`.
CREATE TABLE debts (
  number INTEGER PRIMARY KEY,
  site TEXT NOT NULL REFERENCES sites,
  job INTEGER NOT NULL UNIQUE REFERENCES jobs,
  amount INTEGER NOT NULL CHECK (amount >= 0)
) STRICT;
CREATE INDEX debts_by_site ON debts (site);
INSERT INTO accounts (name) SELECT 'owed/' || name FROM parties WHERE role = 'tenant';

-- Charges that wait for credit which a restore has lost.
CREATE TABLE arrears (
  number INTEGER PRIMARY KEY,
  tenant TEXT NOT NULL REFERENCES parties,
  job INTEGER NOT NULL REFERENCES jobs,
  seq INTEGER NOT NULL,
  period TEXT NOT NULL,
  amount INTEGER NOT NULL CHECK (amount >= 0)
) STRICT;
CREATE INDEX arrears_by_tenant ON arrears (tenant);

CREATE TABLE heads (
  site TEXT NOT NULL REFERENCES sites,
  tenant TEXT NOT NULL,  -- Empty for the whole chain.
  seq INTEGER NOT NULL,
  signed TEXT NOT NULL,
  PRIMARY KEY (site, tenant)
) STRICT;

CREATE TABLE set_aside (
  number INTEGER PRIMARY KEY,
  site TEXT NOT NULL REFERENCES sites,
  report INTEGER NOT NULL,
  at INTEGER NOT NULL,
  job INTEGER REFERENCES jobs,
  cause TEXT NOT NULL,
  text TEXT NOT NULL  -- The report, as JSON.
) STRICT;
CREATE INDEX set_aside_by_site ON set_aside (site);

-- Past its first bytes, a log has only those from here to its size.
ALTER TABLE logs ADD COLUMN resumes_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE logs ADD COLUMN received_at INTEGER;

-- The requests for the sites that an open job may still move to.
CREATE TABLE moves (
  job INTEGER NOT NULL REFERENCES jobs,
  number INTEGER NOT NULL,
  site TEXT NOT NULL REFERENCES sites,
  not_before INTEGER NOT NULL,  -- The job's first move.
  doubted INTEGER NOT NULL DEFAULT 0,  -- The site may have got it in a time that the books have lost.
  signed TEXT NOT NULL,
  UNIQUE (job, number)
) STRICT;
CREATE INDEX doubted_moves ON moves (site, job) WHERE doubted = 1;
ALTER TABLE jobs ADD COLUMN moves_at INTEGER;  -- Null once its site has been asked to give it up.
CREATE INDEX moving_jobs ON jobs (moves_at) WHERE moves_at IS NOT NULL;

CREATE TABLE amendments (
  job INTEGER NOT NULL REFERENCES jobs,
  number INTEGER NOT NULL,
  signed TEXT NOT NULL,
  outcome TEXT NOT NULL,
  refusal TEXT NOT NULL,
  extra INTEGER NOT NULL,  -- Of the job's escrow, while its site has not answered.
  PRIMARY KEY (job, number)
) STRICT;

CREATE TABLE addresses (
  tenant TEXT NOT NULL REFERENCES parties,
  member TEXT NOT NULL,  -- Empty for the tenant's own.
  address TEXT NOT NULL,
  code TEXT NOT NULL,
  asked_at INTEGER NOT NULL,
  confirmed INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (tenant, member, address)
) STRICT, WITHOUT ROWID;

CREATE TABLE mail_wishes (
  job INTEGER PRIMARY KEY REFERENCES jobs,
  wish TEXT NOT NULL,
  told_begin INTEGER NOT NULL DEFAULT 0,
  told_requeue INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Messages that the mail server has yet to take.
CREATE TABLE mail (
  number INTEGER PRIMARY KEY,
  address TEXT NOT NULL,
  subject TEXT NOT NULL,
  body TEXT NOT NULL,
  mark TEXT NOT NULL,  -- Random, for its Message-ID.
  made_at INTEGER NOT NULL,
  due_at INTEGER NOT NULL,
  refused_since INTEGER
) STRICT;
CREATE INDEX due_mail ON mail (due_at);

ALTER TABLE parties ADD COLUMN suspension TEXT NOT NULL DEFAULT '';  -- The admin's reason.
ALTER TABLE parties ADD COLUMN last_contact INTEGER;
ALTER TABLE transfers ADD COLUMN reason TEXT;  -- Of one that settles a dispute.
CREATE INDEX payments ON transfers (id) WHERE job IS NULL AND seq IS NULL;
-- In millionths of a percent. A job keeps the fee of the time when it was posted.
ALTER TABLE ledger ADD COLUMN fee_percent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN fee_percent INTEGER NOT NULL DEFAULT 0;
INSERT INTO accounts (name) SELECT 'fees/' FROM ledger;

ALTER TABLE parties ADD COLUMN billing_details TEXT NOT NULL DEFAULT '';  -- As the tenant signed them.
-- The state in `status`, or 'withdrawn', so that a count reads no JSON.
ALTER TABLE tasks ADD COLUMN state TEXT;
UPDATE tasks SET state = status ->> 'state';

-- The days of version 1 had a credit in its job's month. The books add the records up anew.
ALTER TABLE ledger ADD COLUMN lacks_sums INTEGER NOT NULL DEFAULT 0;
UPDATE ledger SET lacks_sums = 1;
DELETE FROM daily_use;
CREATE TABLE last_use (
  site TEXT NOT NULL,
  tenant TEXT NOT NULL,
  at INTEGER NOT NULL,
  PRIMARY KEY (site, tenant)
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
  number INTEGER PRIMARY KEY,
  at INTEGER NOT NULL,
  key TEXT NOT NULL,  -- The admin's. Empty for an act on the ledger's machine.
  act TEXT NOT NULL,
  subject TEXT NOT NULL,
  detail TEXT NOT NULL
) STRICT;
CREATE TRIGGER audit_never_changes BEFORE UPDATE ON audit
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;
CREATE TRIGGER audit_never_goes BEFORE DELETE ON audit
  BEGIN SELECT raise(ABORT, 'the books are append-only'); END;
)sql"};

}  // namespace

const sqlite::Schema& schema() {
  static const sqlite::Schema instance{
      .what = "ledger", .application_id = 0x53574c47 /* SWLG */, .migrations = migrations};
  return instance;
}

}  // namespace spillway::ledger
