// Leases, maintenance, pruning and the audit log.
#include "adapters/files/mounts.hpp"
#include "tests/unit/daemon/market_hall.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

TEST_CASE("A user of the pool never goes to a second tenant") {
  MarketHall hall{"[pool]\nusers = ['p1', 'p2']\nmax_cpus = 3\n"};
  LiveConfig& live_config = hall.live_config;
  Site filed = live_config.site();
  const PublicKey key = SecretKey::generate().public_key();
  lease_user(live_config, hall.audit, "first", key);
  CHECK(live_config.site().config.tenants.at("first").limits.amounts.at("cpus") == 3);

  filed.config.tenants["first"].user = "own";
  filed.tenant_keys["first"] = key;
  live_config.adopt(filed);
  CHECK(live_config.site().config.tenants.at("first").user == "own");
  lease_user(live_config, hall.audit, "second", key);
  CHECK(live_config.site().config.tenants.at("second").user == "p2");
  CHECK_FALSE(live_config.vacancy_for("third"));
}

TEST_CASE("Maintenance that is called off postpones a deadline by the part that took place") {
  MarketHall hall{"[[maintenance]]\nstart = 2027-03-22T01:00:00Z\nend = 2027-03-22T09:00:00Z\n"};
  LiveConfig& live_config = hall.live_config;
  const Timestamp posted = hall.now();
  const auto deadline = [&](Seconds after) {
    return postponed(posted + after, posted, live_config.site().config.maintenance) - posted;
  };
  CHECK(deadline(1h) == 1h);
  CHECK(deadline(2h) == 10h);
  live_config.note_maintenance(posted + 2h);
  Site filed = live_config.site();
  filed.config.maintenance.clear();
  live_config.adopt(filed);
  live_config.note_maintenance(posted + 3h);
  CHECK(deadline(2h) == 4h);
  CHECK(postponed(posted + 1h, posted, std::vector{Maintenance{posted, posted + days{99}}}) ==
        posted + 1h + days{30});
}

TEST_CASE("Pruning spares signed records, the audit log, and whatever could still matter") {
  Journal journal = ok(Journal::open(":memory:"));
  const Timestamp start = MarketHall::monday;
  const auto add = [&](const Digest& digest, Phase phase, Timestamp expiry) {
    journal.save_job({{.digest = digest, .market = "m", .expires_at = expiry}, phase});
    journal.save_request(digest, "signed");
    if (phase == Phase::finished) journal.note_end(digest, start);
  };
  add("old", Phase::finished, start);
  add("replayable", Phase::finished, start + days{80});
  add("open", Phase::waiting, start);
  add("awaited", Phase::finished, start);
  add("ended beside the open one", Phase::finished, start);
  journal.add_wait("awaited", "open");
  journal.add_status("m", 1, {.at = start});
  journal.add_record("m", 2, {.seq = 1, .request = "old"}, "record");
  journal.add_audit({.event = "admitted"});
  const auto prune = [&](std::int64_t delivered) {
    journal.save_market("m", {.last_report = 2, .delivered = delivered});
    CHECK_FALSE(journal.prune(start + days{10}, start + days{100}));
  };
  journal.add_draft("m", "{}");
  prune(0);
  CHECK(journal.job("old"));
  journal.take_drafts("m", 1);
  CHECK(journal.reports_after("m", 0).size() == 2);
  prune(2);
  CHECK_FALSE(journal.job("old"));
  CHECK(journal.request("old").empty());
  CHECK_FALSE(journal.job("ended beside the open one"));
  CHECK(journal.request_bytes("") == 3 * std::ssize(std::string_view{"signed"}));
  for (const char* kept : {"replayable", "open", "awaited"}) CHECK(journal.job(kept));
  CHECK(journal.reports_after("m", 0).at(0).usage == "record");
  journal.note_end("open", start);
  prune(2);
  CHECK_FALSE(journal.job("awaited"));
  for (const char* change :
       {"DELETE FROM audit", "UPDATE audit SET entry = ''", "DELETE FROM records"}) {
    CHECK_THROWS(journal.database().run(change));
  }
}

TEST_CASE("A path is judged by the innermost mount that it lies on") {
  const auto type_of = [](const char* path) {
    return network_file_system(path, MOUNT_TABLE).value_or("local");
  };
  CHECK(type_of("/nowhere/home/spillway") == "nfs4");
  CHECK(type_of("/nowhere/home/disk/state") == "local");
  CHECK(type_of("/nowhere/homely") == "local");
  CHECK(type_of("/nowhere/far away") == "sshfs");
}

}  // namespace
}  // namespace spillway::test
