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

TEST_CASE("A job goes to the cheapest site that fits, and to an online one first") {
  const std::vector offers{offer("dear", 30, 8, true), offer("cheap", 20, 4, true),
                           offer("asleep", 10, 16, false)};
  const auto choose = [&](std::int64_t cpus, const std::string& site = "") {
    return choose_site({.script = {"#!"}, .resources = {.cpus_per_task = cpus}}, offers, site);
  };
  CHECK(ok(choose(4)).site == "cheap");
  CHECK(has(ok(choose(4)).quote.notices.back(), "chose site 'cheap'"));
  CHECK(ok(choose(8)).site == "dear");
  CHECK(has(ok(choose(16)).quote.notices.back(), "'asleep' is offline"));
  CHECK(ok(choose(4, "dear")).quote.ceiling == Money{120});
  for (const char* site : {"At dear: ", "At cheap: ", "At asleep: "})
    CHECK(has(why(choose(32)), site));
  CHECK(has(why(choose(1, "other")), "choose from dear, cheap, asleep"));
}

TEST_CASE("A cheaper site that does not serve the tenant is passed over") {
  const PublicKey key = SecretKey::from_seed("acme").public_key();
  std::vector offers{offer("dear", 30, 8, true), offer("cheap", 20, 8, true)};
  offers[0].offering.tenants = {tenant_mark("dear", key)};
  const JobSpec spec{.script = {"#!"}};
  CHECK(ok(choose_site(spec, offers, "", {key})).site == "dear");
  CHECK(has(ok(choose_site(spec, offers, "cheap", {key})).quote.notices.back(),
            "will reject the job"));
}

}  // namespace
}  // namespace spillway::test
