#include "daemon/market/intake.hpp"

#include "core/request/grant.hpp"
#include "core/request/quote.hpp"
#include "daemon/billing/readings.hpp"
#include "daemon/market/offer.hpp"
#include "daemon/state/job_table.hpp"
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
  config.partitions["batch"].limits.walltime = std::chrono::hours{1};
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
    REQUIRE(job.stop());
    CHECK(job.stop()->state == JobState::rejected);
    return job.stop()->why.code;
  };

  THEN("a good request runs as the tenant's user") {
    CHECK_FALSE(take(acme).stop());
    CHECK(take(acme).row().user == "acme-user");
  }
  THEN("the ledger cannot forge one") {
    CHECK(refusal(SecretKey::generate()) == ReasonCode::bad_signature);
  }
  GIVEN("a member's key") {
    const SecretKey ana = SecretKey::generate();
    Grant grant{"L", "acme", "ana", ana.public_key(), request.expires_at, request.ceiling};
    request.grants = {sign_grant(grant, acme)};
    THEN("its request is taken, and its records name it") {
      CHECK_FALSE(take(ana).stop());
      CHECK(blank_record(take(ana)).member == "ana");
    }
    THEN("nobody else can use the grant") {
      CHECK(refusal(SecretKey::generate()) == ReasonCode::bad_signature);
    }
    THEN("the ledger cannot grant") {
      request.grants = {sign_grant(grant, ana)};
      CHECK(refusal(ana) == ReasonCode::bad_signature);
    }
    THEN("its job cannot start after the grant's end") {
      request.expires_at += Seconds{1};
      CHECK(refusal(ana) == ReasonCode::grant_refused);
    }
    THEN("the site keeps to the budget, whatever the ledger lets through") {
      SlurmView slurm;
      JobTable jobs{journal, slurm};
      const Digest first = jobs.add(take(ana)).row().digest;
      request.request_id = "r2";
      CHECK(refusal(ana) == ReasonCode::grant_refused);
      journal.note_end(first, {});
      CHECK_FALSE(take(ana).stop());
      journal.add_record("ledger", 1, {.seq = 1, .tenant = "acme", .request = first, .amount = {1}},
                         "signed");
      CHECK(refusal(ana) == ReasonCode::grant_refused);
    }
    THEN("it can grant only to a workflow whose head the site has") {
      const SecretKey next = SecretKey::generate();
      const JobRow head = take(ana).row();
      request.request_id = "r2";
      grant.key = next.public_key();
      request.grants.push_back(sign_grant(grant, ana));
      CHECK(refusal(next) == ReasonCode::grant_refused);
      grant.head = "r1";
      request.grants.back() = sign_grant(grant, ana);
      CHECK(refusal(next) == ReasonCode::grant_refused);
      journal.save_job({head});
      CHECK(take(next).progress().parent == "7");
      journal.note_end(head.digest, Timestamp{} - std::chrono::days{2});
      CHECK(refusal(next) == ReasonCode::grant_refused);
    }
  }
  THEN("an unknown tenant is refused") {
    entry.tenant = "stranger";
    CHECK(refusal(acme) == ReasonCode::tenant_not_served);
  }
  THEN("one meant for elsewhere is refused") {
    request.*GENERATE(&JobRequest::ledger, &JobRequest::site, &JobRequest::tenant) = "other";
    CHECK(refusal(acme) == ReasonCode::bad_signature);
  }
  THEN("a job id cannot lead out of the tenant's folder") {
    entry.job = "../7";
    CHECK(refusal(acme) == ReasonCode::invalid_request);
  }
  THEN("a request id that has run is not run again under a new signature") {
    journal.save_job({take(acme).row()});
    request.expires_at += Seconds{1};
    CHECK(refusal(acme) == ReasonCode::duplicate_request);
  }
  THEN("after a restore, one at unknown prices may go on running but may not start") {
    request.prices.cpu_hour = {1};
    entry.signed_request = sign_request(request, acme);
    const Job job = take_request(entry, {"ledger", "L", offerings, true}, site, journal);
    CHECK_FALSE(job.stop());
    CHECK(job.row().user == "acme-user");
    CHECK(job.progress().refusal.code == ReasonCode::not_offered);
  }
  THEN("old prices hold only until the site has seen all that was posted at them") {
    offerings.push_back(offerings[0]);
    offerings[1].partitions[0].prices.cpu_hour = {30'000};
    CHECK_FALSE(take(acme).stop());
    offerings.erase(offerings.begin());
    CHECK(refusal(acme) == ReasonCode::not_offered);
  }
}

}  // namespace spillway::test
