#include "daemon/intake.hpp"

#include "core/grant.hpp"
#include "core/quote.hpp"
#include "daemon/job/billing.hpp"
#include "daemon/offer.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

const Cluster cluster{.max_array_size = 1001,
                      .partitions = {{.name = "batch",
                                      .is_default = true,
                                      .max_nodes = 1,
                                      .shapes = {{.count = 1, .cpus = 8, .memory_mib = 1000}}},
                                     {.name = "private"}}};

}  // namespace

TEST_CASE("A site offers only what its operator lists, within Slurm's limits") {
  Config config;
  config.partitions["batch"] = {.prices = {{20'000}}, .default_walltime = Seconds{90}};
  config.partitions["typo"] = {};
  std::vector<std::string> problems;
  const Offering offering = make_offering(config, cluster, problems);
  REQUIRE(offering.partitions.size() == 1);
  CHECK(offering.partitions[0].default_minutes == 2);
  CHECK(offering.partitions[0].max_minutes == 7L * 24 * 60);
  REQUIRE(problems.size() == 1);
  CHECK(has(problems[0], "'typo'"));

  Cluster strict = cluster;
  strict.partitions[0].max_minutes = 1;
  config.partitions["batch"].bounds.walltime = std::chrono::hours{1};
  CHECK(make_offering(config, strict, problems).partitions[0].max_minutes == 1);
}

SCENARIO("A site takes only what an accepted tenant signed for it, once") {
  const SecretKey acme = SecretKey::generate();
  Site site{.key = SecretKey::generate(), .tenant_keys = {{"acme", acme.public_key()}}};
  site.config.site.name = "hilltop";
  site.config.tenants["acme"].user = "acme-user";
  site.config.partitions["batch"].prices.cpu_hour = {20'000};
  std::vector<std::string> problems;
  std::vector offerings{make_offering(site.config, cluster, problems)};
  Journal journal = ok(Journal::open(":memory:"));

  const Quote quoted = ok(quote({.script = {"#!/bin/sh\n"}}, offerings[0]));
  JobRequest request{.ledger = "L",
                     .site = "hilltop",
                     .tenant = "acme",
                     .request_id = "r1",
                     .spec = quoted.spec,
                     .prices = quoted.prices,
                     .ceiling = quoted.ceiling};
  FeedEntry entry{.job = "7", .tenant = "acme"};
  const auto take = [&](const SecretKey& signer) {
    entry.signed_request = sign_request(request, signer);
    return take_request(entry, {"ledger", "L", offerings}, site, journal);
  };
  const auto refusal = [&](const SecretKey& signer) {
    const Job job = take(signer);
    REQUIRE(job.stop.has_value());
    CHECK(job.stop->state == JobState::rejected);
    return job.stop->reason;
  };

  THEN("a good request runs as the tenant's user") {
    CHECK_FALSE(take(acme).stop.has_value());
    CHECK(take(acme).row.user == "acme-user");
  }
  THEN("the ledger cannot forge one") { CHECK(has(refusal(SecretKey::generate()), "not signed")); }
  GIVEN("a member's key") {
    const SecretKey ana = SecretKey::generate();
    Grant grant{"L", "acme", "ana", ana.public_key(), request.expires_at, request.ceiling};
    request.grants = {sign_grant(grant, acme)};
    THEN("its request is taken, and its records name it") {
      CHECK_FALSE(take(ana).stop.has_value());
      CHECK(blank_record(take(ana)).member == "ana");
    }
    THEN("nobody else can use the grant") {
      CHECK(has(refusal(SecretKey::generate()), "not signed"));
    }
    THEN("the ledger cannot grant") {
      request.grants = {sign_grant(grant, ana)};
      CHECK(has(refusal(ana), "not signed"));
    }
    THEN("its job cannot start after the grant's end") {
      request.expires_at += Seconds{1};
      CHECK(has(refusal(ana), "ends at"));
    }
    THEN("the site keeps to the budget, whatever the ledger lets through") {
      JobTable jobs{journal};
      const Digest first = jobs.add(take(ana)).row.digest;
      request.request_id = "r2";
      CHECK(has(refusal(ana), "left of its budget"));
      journal.note_end(first, {});
      CHECK_FALSE(take(ana).stop.has_value());
      journal.add_record("ledger", 1, {.seq = 1, .tenant = "acme", .request = first, .amount = {1}},
                         "signed");
      CHECK(has(refusal(ana), "left of its budget"));
    }
    THEN("it can grant only to a workflow whose head the site has") {
      const SecretKey next = SecretKey::generate();
      const JobRow head = take(ana).row;
      request.request_id = "r2";
      grant.key = next.public_key();
      request.grants.push_back(sign_grant(grant, ana));
      CHECK(has(refusal(next), "only to a workflow"));
      grant.head = "r1";
      request.grants.back() = sign_grant(grant, ana);
      CHECK(has(refusal(next), "not at this site"));
      journal.save_job(head);
      CHECK(take(next).parent == "7");
      journal.note_end(head.digest, Timestamp{} - std::chrono::days{2});
      CHECK(has(refusal(next), "ended long ago"));
    }
  }
  THEN("an unknown tenant is told whom to ask") {
    entry.tenant = "stranger";
    CHECK(has(refusal(acme), "operator"));
  }
  THEN("one meant for elsewhere is refused") {
    request.*GENERATE(&JobRequest::ledger, &JobRequest::site, &JobRequest::tenant) = "other";
    CHECK(has(refusal(acme), "another tenant, site or ledger"));
  }
  THEN("a job id cannot lead out of the tenant's folder") {
    entry.job = "../7";
    CHECK(has(refusal(acme), "unusable id"));
  }
  THEN("a request id that has run is not run again under a new signature") {
    journal.save_job(take(acme).row);
    request.expires_at += Seconds{1};
    CHECK(has(refusal(acme), "as job 7"));
  }
  THEN("after a restore, one at unknown prices may go on running but may not start") {
    request.prices.cpu_hour = {1};
    entry.signed_request = sign_request(request, acme);
    const Job job = take_request(entry, {"ledger", "L", offerings, true}, site, journal);
    CHECK_FALSE(job.stop.has_value());
    CHECK(job.row.user == "acme-user");
    CHECK(has(job.barred, "prices"));
  }
  THEN("old prices hold only until the site has seen all that was posted at them") {
    offerings.push_back(offerings[0]);
    offerings[1].partitions[0].prices.cpu_hour = {30'000};
    CHECK_FALSE(take(acme).stop.has_value());
    offerings.erase(offerings.begin());
    CHECK(has(refusal(acme), "prices"));
  }
}

}  // namespace spillway::test
