#include "ledger/postgres_store/postgres_store.hpp"

#include <fmt/core.h>

#include "ledger/postgres_store/schema.hpp"

namespace spillway::ledger {
namespace {

using postgres::Trouble;

constexpr Seconds patience{10};
constexpr Seconds beat_period{1};

struct Level {
  const char* begin;
  const char* end;
  const char* undo;
};

// Each has its own name, so that one which failed to begin cannot undo the one around it.
constexpr auto levels = std::to_array<Level>({{"BEGIN", "COMMIT", "ROLLBACK"},
                                              {"SAVEPOINT a", "RELEASE a", "ROLLBACK TO a"},
                                              {"SAVEPOINT b", "RELEASE b", "ROLLBACK TO b"},
                                              {"SAVEPOINT c", "RELEASE c", "ROLLBACK TO c"},
                                              {"SAVEPOINT d", "RELEASE d", "ROLLBACK TO d"}});

// If this fails, so does the level around it, or the session has ended.
void undo(postgres::Connection& connection, const Level& level) {
  const auto attempt = [&](std::initializer_list<const char*> statements) {
    try {
      for (const char* each : statements) connection.queue(each);
      connection.settle();
    } catch (const Trouble&) {  // NOLINT(bugprone-empty-catch)
    }
  };
  attempt({});
  &level == levels.data() ? attempt({level.undo}) : attempt({level.undo, level.end});
}

// Stops a reader at its first statement.
struct Scouted {
  std::string query;
};

std::string name_of_query(Sql sql, std::span<const Value> values) {
  std::string name = fmt::format("{}", static_cast<const void*>(sql.text()));
  for (const Value& value : values) {
    const auto* number = std::get_if<0>(&value);
    const auto* text = std::get_if<1>(&value);
    if (number != nullptr) {
      name += *number ? fmt::format(" {}", **number) : " -";
    } else if (const auto bytes = text != nullptr ? *text : std::get<Blob>(value).data) {
      name += fmt::format(" {}:{}", bytes->size(), *bytes);
    } else {
      name += " -";
    }
  }
  return name;
}

// It is a write, so a ledger whose commits cannot succeed finds that out and stands down.
constexpr const char* beat =
    "UPDATE place SET beat_at = now(), timeline = left(pg_walfile_name(pg_current_wal_lsn()), 8)";

// A plan that was made for an empty table can take the wrong index, and autovacuum comes only once
// a minute. It is quick enough for tables that are too large to double in that time.
constexpr const char* analyze_young_tables = R"sql(DO $$ DECLARE young regclass; BEGIN
  FOR young IN SELECT oid FROM pg_class WHERE oid IN ('jobs'::regclass, 'records'::regclass)
      AND relpages < 1000 AND pg_relation_size(oid) > 8192 * (2 * relpages + 4) LOOP
    EXECUTE format('ANALYZE (SKIP_LOCKED) %s', young);
  END LOOP;
END $$)sql";

std::string durability_of(postgres::Connection& connection) {
  Rows row = connection.fetch(
      "SELECT current_setting('fsync'), current_setting('synchronous_standby_names')");
  row.next();
  if (row.text(0) == "off")
    return "an acknowledged write may not survive even a power cut: PostgreSQL has fsync = off";
  if (row.text(1).empty()) {
    return "an acknowledged write may not survive a failover: PostgreSQL has no "
           "synchronous_standby_names";
  }
  return "an acknowledged write survives a failover to a synchronous standby: " + row.text(1);
}

}  // namespace

Rows PostgresStore::execute(Sql sql, std::span<const Value> values) {
  if (!std::string_view{sql.text()}.starts_with("SELECT")) {
    ahead_.clear();
  } else if (is_scouting_) {
    connection_.queue(sql.text(), values);
    throw Scouted{name_of_query(sql, values)};
  } else if (!ahead_.empty()) {
    if (auto found = ahead_.extract(name_of_query(sql, values))) return std::move(found.mapped());
  }
  return connection_.fetch(sql.text(), values);
}

void PostgresStore::read_ahead(std::initializer_list<std::function<void()>> readers) {
  std::vector<std::string> queries;
  for (const auto& reader : readers) {
    is_scouting_ = true;
    try {
      reader();
    } catch (Scouted& first) {
      queries.push_back(std::move(first.query));
    }
    is_scouting_ = false;
  }
  for (std::size_t at = 0; Rows& rows : connection_.fetch_queued(queries.size()))
    ahead_.emplace(std::move(queries[at++]), std::move(rows));
}

void PostgresStore::perform(Sql sql, std::span<const Value> values) {
  ahead_.clear();
  connection_.queue(sql.text(), values);
  if (depth_ == 0) connection_.settle();
}

Result<void> PostgresStore::transact(Access access, const std::function<Result<void>()>& work) try {
  if (access == Access::read) return work();
  const Level& level = levels.at(depth_);
  ++depth_;
  try {
    connection_.queue(level.begin);
    auto done = work();
    ahead_.clear();
    if (done) {
      connection_.queue(level.end);
      // So PostgreSQL answers the COMMIT of a transaction in which a statement has failed.
      if (connection_.settle() == "ROLLBACK")
        throw Trouble{"a statement of the transaction failed"};
    } else {
      undo(connection_, level);
    }
    --depth_;
    return done;
  } catch (...) {
    ahead_.clear();
    is_scouting_ = false;
    undo(connection_, level);
    --depth_;
    throw;
  }
} catch (const Trouble& trouble) {
  return trouble.failure();
}

// The lock's number spells SWLG. A holder beats each second, so one that PostgreSQL has waited for
// five is frozen or cut off.
bool try_to_lock(postgres::Connection& connection) {
  connection.queue(
      "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
      " WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = 1398230087"
      " AND datname = current_database() AND wait_event_type = 'Client'"
      " AND greatest(state_change, query_start) < now() - interval '5 seconds'");
  Rows row = connection.fetch("SELECT pg_try_advisory_lock(1398230087)::int");
  return row.next() && row.integer(0) == 1;
}

// Its commit also waits until the standby has all that an earlier ledger left unacknowledged.
Result<void> PostgresPlace::settle_in() {
  return store_.emplace(*connection_).write([&]() -> Result<void> {
    if (auto made = postgres::migrate(*connection_); !made) return made;
    // A standby cannot know whether the primary went on without it.
    const bool may_have_lost = connection_
                                   ->fetch(
                                       "SELECT 1 FROM place WHERE timeline <> "
                                       "left(pg_walfile_name(pg_current_wal_lsn()), 8)")
                                   .next();
    connection_->queue(beat);
    durability_ = durability_of(*connection_);
    return may_have_lost ? after_loss_(*store_) : Result<void>{};
  });
}

Result<Store*> PostgresPlace::take() try {
  if (!connection_) {
    auto opened = postgres::Connection::open(url_, patience);
    if (!opened) return fail(opened.error());
    connection_ = std::move(*opened);
  }
  if (!try_to_lock(*connection_)) {
    const bool is_stuck =
        connection_
            ->fetch(
                "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
                " AND datname = current_database() AND query_start < now() - interval '5 seconds'")
            .next();
    return fail(Reason::unavailable,
                is_stuck ? "a commit is waiting for PostgreSQL's synchronous standby"
                         : "another ledger is serving");
  }
  const auto settled = settle_in();
  if (settled) return &*store_;
  leave();
  return fail(settled.error());
} catch (const Trouble& trouble) {
  leave();
  return trouble.failure();
}

Result<void> PostgresPlace::keep() {
  if (clock_.ticks() >= next_beat_at_) {
    // A full disk refuses it, and reads go on.
    std::ignore = store_.value().write([&]() -> Result<void> {
      connection_->queue(beat);
      connection_->queue(analyze_young_tables);
      return {};
    });
    next_beat_at_ = clock_.ticks() + beat_period;
  }
  return connection_->loss().empty() ? Result<void>{} : Trouble{connection_->loss()}.failure();
}

void PostgresPlace::leave() {
  store_.reset();
  connection_.reset();
}

Result<Room> PostgresPlace::room() {
  return store_.value().read([&]() -> Result<Room> {
    return Room{store_->integer("SELECT pg_database_size(current_database())").value_or(0)};
  });
}

}  // namespace spillway::ledger
