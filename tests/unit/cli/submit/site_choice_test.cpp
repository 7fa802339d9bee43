#include "cli/submit/site_choice.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

using namespace cli;

ledger::Offer offer(const std::string& site, std::int64_t price, std::int64_t cpus, bool online) {
  const Partition batch{.name = "batch",
                        .is_default = true,
                        .prices = {.cpu_hour = {price}},
                        .max_nodes = 1,
                        .max_minutes = 60,
                        .default_minutes = 60,
                        .default_memory = {1, Per::cpu},
                        .shapes = {{.count = 1, .cpus = cpus, .memory_mib = 1000}}};
  return {.offering = {site, "USD", 1001, {batch}}, .online = online};
}

Result<std::vector<Candidate>> ranked(const std::vector<ledger::Offer>& offers,
                                      Resources resources = {}, const std::string& site = "",
                                      const Lineage& tenant = {}) {
  return choose_among(
      candidates_for({.script = {"#!"}, .resources = std::move(resources)}, offers, {tenant}),
      site);
}

void fill(ledger::Offer& offer, Seconds wait) {
  offer.offering.partitions.at(0).crowding = {{{resource::cpus, 0}}, wait};
}

TEST_CASE("A job goes to the cheapest site that fits, and to an online one first") {
  const std::vector offers{offer("dear", 30, 8, true), offer("cheap", 20, 4, true),
                           offer("asleep", 10, 16, false)};
  const auto choose = [&](std::int64_t cpus, const std::string& site = "") {
    return ok(ranked(offers, {.cpus_per_task = cpus}, site)).front();
  };
  CHECK(choose(4).site == "cheap");
  CHECK(has(choose(4).quote->notices.back(), "chose site 'cheap'"));
  CHECK(choose(8).site == "dear");
  CHECK(has(choose(16).quote->notices.back(), "'asleep' is offline"));
  CHECK(choose(4, "dear").quote->ceiling == Money{120});
  for (const char* site : {"At dear: ", "At cheap: ", "At asleep: "})
    CHECK(has(why(ranked(offers, {.cpus_per_task = 32})), site));
  CHECK(has(why(ranked(offers, {}, "other")), "choose from dear, cheap, asleep"));
}

TEST_CASE("A cheaper site that does not serve the tenant is passed over") {
  const PublicKey key = SecretKey::from_seed("acme").public_key();
  std::vector offers{offer("dear", 30, 8, true), offer("cheap", 20, 8, true)};
  offers[0].offering.tenants = {tenant_mark("dear", key)};
  CHECK(ok(ranked(offers, {}, "", {key})).front().site == "dear");
  CHECK(has(ok(ranked(offers, {}, "cheap", {key})).front().quote->notices.back(),
            "will reject the job"));
}

TEST_CASE("A wait is weighed against the price") {
  std::vector offers{offer("dear", 3000, 8, true), offer("cheap", 2000, 8, true)};
  fill(offers[1], std::chrono::minutes{20});
  const auto brief = ok(ranked(offers, {.minutes = 10}));
  CHECK(brief[0].site == "dear");
  CHECK(has(brief[1].why_not, "it is full"));
  CHECK(wait_at(brief[1]) == "about 00:20:00");
  const auto lengthy = ok(ranked(offers, {.minutes = 60}));
  CHECK(lengthy[0].site == "cheap");
  CHECK(has(lengthy[1].why_not, "not worth its price"));
  fill(offers[1], {});
  CHECK(ok(ranked(offers, {.minutes = 60}))[0].site == "dear");
}

TEST_CASE("Under one cost bound, the price of a task still decides") {
  std::vector offers{offer("dear", 30, 8, true), offer("cheap", 20, 8, true)};
  for (ledger::Offer& each : offers) each.offering.features = own_features();
  const JobSpec sweep{.script = {"#!"}, .array = Array{"1-99"}, .max_cost = Money{100}};
  CHECK(ok(choose_among(candidates_for(sweep, offers))).front().site == "cheap");
}

TEST_CASE("A job stays with the tenant's data") {
  const std::vector offers{offer("dear", 2100, 8, true), offer("cheap", 2000, 8, true)};
  auto candidates = candidates_for({.script = {"#!"}}, offers);
  SECTION("in its home, even while that site is away") {
    candidates[0].has_home = true;
    candidates[0].online = false;
    CHECK(has(ok(choose_among(candidates))[1].why_not, "your home data is at 'dear'"));
  }
  SECTION("that an earlier job has sent") {
    candidates[1].bytes_to_send = std::int64_t{10} << 30;
    CHECK(has(ok(choose_among(candidates))[1].why_not, "it lacks 10.0 GiB"));
  }
}

}  // namespace
}  // namespace spillway::test
