#include <fmt/format.h>

#include <random>

#include "tests/unit/daemon/market_hall.hpp"

namespace spillway::test {
namespace {

constexpr const char* weighted = "[tenants.b]\nweight = 2\n[tenants.c]\nweight = 3\n";

void check_shares(MarketHall& hall) {
  const auto share = [&](const char* tenant) {
    return static_cast<double>(hall.cpu_seconds[tenant]) /
           static_cast<double>(hall.cpu_seconds[""]);
  };
  CHECK_THAT(share("a"), Catch::Matchers::WithinRel(1.0 / 6, 0.1));
  CHECK_THAT(share("b"), Catch::Matchers::WithinRel(2.0 / 6, 0.1));
  CHECK_THAT(share("c"), Catch::Matchers::WithinRel(3.0 / 6, 0.1));
}

TEST_CASE("Shares follow the weights, whatever the sizes and lengths of the jobs") {
  const unsigned seed = GENERATE(range(1U, 13U));
  std::mt19937 random{seed};
  const auto pick = [&](std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random()) % (most - least + 1);
  };
  const std::int64_t limit = pick(4, 24);
  MarketHall hall{fmt::format("[limits]\nmax_cpus = {}\n{}", limit, weighted)};
  for (const char* tenant : {"a", "b", "c"}) {
    const std::int64_t largest = pick(1, 4);
    const std::int64_t usual = pick(10, 30);
    for (int job = 0; job < 1500; ++job)
      hall.post(tenant, {pick(1, largest), pick(usual / 2, usual * 2)});
  }
  hall.run(1500);
  CAPTURE(seed, limit);
  check_shares(hall);
  CHECK(hall.most_cpus[""] == limit);
}

TEST_CASE("No head or large job in line keeps a running head's children out") {
  MarketHall hall{"[limits]\nmax_cpus = 8\n"};
  hall.post("a", {.cpus = 2, .seconds = 1000, .track = Track::head}, 5);
  hall.run(1);
  hall.post(GENERATE("a", "b"), {.cpus = 8});
  const Digest last = hall.post("a", {.cpus = 4, .track = Track::child}, 3);
  hall.run(40);
  CHECK(hall.admitted.contains(last));
  CHECK(hall.cpus_now["a"] == 4);
}

TEST_CASE("Heads take at most half of a partition that has no limit, but one always fits") {
  MarketHall hall{""};
  const std::int64_t cpus = GENERATE(25, 60);
  hall.post("a", {.cpus = cpus, .track = Track::head}, 4);
  hall.run(3);
  CHECK(hall.cpus_now["a"] == (cpus == 25 ? 50 : 60));
}

TEST_CASE("Three tenants share two places by their weights") {
  MarketHall hall{fmt::format("[limits]\nmax_jobs = 2\n{}", weighted)};
  for (const char* tenant : {"a", "b", "c"}) hall.post(tenant, {}, 200);
  hall.run(1000);
  check_shares(hall);
}

TEST_CASE("Arrays share a limit with each other and with single jobs") {
  MarketHall hall{fmt::format("[limits]\nmax_cpus = 20\n{}", weighted)};
  hall.post("a", {.seconds = 20, .tasks = 1000});
  hall.run(30);
  CHECK(hall.cpus_now["a"] == 20);
  hall.post("b", {.seconds = 20}, 1000);
  hall.post("c", {.cpus = 2, .seconds = 20, .tasks = 1000});
  hall.run(60);
  hall.cpu_seconds.clear();
  hall.run(1000);
  check_shares(hall);
  CHECK(hall.most_cpus[""] == 20);
}

TEST_CASE("One tenant's 10,000 jobs delay another's one by no more than one job") {
  MarketHall hall{"[limits]\nmax_jobs = 5\n[tenants.a]\nweight = 100\n"};
  hall.post("a", {}, 10'000);
  hall.run(100);
  const Digest one = hall.post("b", {});
  hall.run(12);
  CHECK(hall.admitted.contains(one));
}

TEST_CASE("Small jobs do not starve a large one") {
  MarketHall hall{"[limits]\nmax_cpus = 16\n"};
  const bool as_array = GENERATE(false, true);
  const std::string owner = as_array ? "b" : GENERATE("a", "b");
  for (int second = 0; second < 16; ++second) {
    hall.post("a", {.seconds = 16, .tasks = as_array && second == 0 ? 1000 : 1});
    hall.run(1);
  }
  const Digest large = hall.post(owner, {.cpus = 15});
  hall.post("a", {.seconds = 16}, 500);
  hall.run(as_array ? 200 : 20);
  CHECK(hall.admitted.contains(large));
  CHECK(hall.most_cpus[""] == 16);
}

TEST_CASE("A large job reserves no room that a held job will not give back") {
  MarketHall hall{"[limits]\nmax_cpus = 8\n"};
  hall.post("a", {.held = true});
  hall.post("a", {.cpus = 8});
  hall.post("b", {}, 100);
  hall.run(30);
  CHECK(hall.cpus_now["b"] == 7);
}

TEST_CASE("A job that can only run on borrowed quota gets its turn") {
  MarketHall hall{
      "[limits]\nmax_cpus = 8\n[groups.g]\nborrowing = true\nmax_cpus = 8\n[tenants.a]\ngroup = "
      "'g'\nmax_cpus = 2\n"};
  hall.post("b", {}, 500);
  hall.run(5);
  const Digest large = hall.post("a", {.cpus = 4});
  hall.run(12);
  CHECK(hall.admitted.contains(large));
}

TEST_CASE("A tenant at its own limit, or short of GPUs, keeps nobody else out") {
  MarketHall hall{"[limits]\nmax_cpus = 10\nmax_gpus = { a100 = 1 }\n[tenants.a]\nmax_cpus = 4\n"};
  hall.post("a", {.cpus = 4, .seconds = 99}, 2);
  hall.post("b", {.seconds = 99, .gpus = {{"a100", 1}}}, 3);
  const Digest other_type = hall.post("b", {.seconds = 99, .gpus = {{"t4", 1}}});
  hall.post("c", {.seconds = 99}, 3);
  hall.run(2);
  CHECK(hall.cpus_now ==
        std::map<std::string, std::int64_t>{{"", 9}, {"a", 4}, {"b", 2}, {"c", 3}});
  CHECK(hall.admitted.contains(other_type));
}

TEST_CASE("A group lends idle quota only if the operator allows it, and gives it back") {
  const bool borrowing = GENERATE(false, true);
  MarketHall hall{fmt::format("[groups.g]\nborrowing = {0}\n[tenants.a]\n{1}[tenants.b]\n{1}",
                              borrowing, "group = 'g'\nmax_cpus = 4\n")};
  GENERATE(false, true) ? hall.post("a", {.tasks = 500}) : hall.post("a", {}, 500);
  hall.run(5);
  CHECK(hall.cpus_now["a"] == (borrowing ? 8 : 4));
  hall.post("b", {.seconds = 999}, 4);
  hall.run(60);
  CHECK(hall.cpus_now["b"] == 4);
  CHECK(hall.most_cpus[""] == 8);
}

TEST_CASE("A budget counts what running jobs could cost, and renews") {
  const std::string budget = GENERATE("budget = '25'", "budget_units = '2.5'");
  const bool shared = GENERATE(false, true);
  MarketHall hall{fmt::format("{}\n{}\nbudget_period = 'week'\n",
                              shared ? "[tenants.a]\ngroup = 'g'\n[groups.g]" : "[tenants.a]",
                              budget)};
  hall.post("a", {.ceiling = {10'000'000}}, 9);
  hall.run(5);
  CHECK(hall.admitted.size() == 2);
  hall.restart();
  hall.run(1);
  CHECK(hall.admitted.size() == 2);
  hall.run(100);
  CHECK(hall.admitted.size() == 4);  // They have spent 20, and a fifth could cost 10.
  hall.second = 7L * 86400 - 2;
  hall.run(2);
  CHECK(hall.admitted.size() == 4);
  hall.run(1);
  CHECK(hall.admitted.size() == 6);
}

TEST_CASE("The submit rate holds in every minute, also across a restart") {
  MarketHall hall{"[limits]\nmax_submits_per_minute = 3\n"};
  hall.post("a", {.seconds = 1}, 10);
  hall.run(30);
  hall.restart();
  hall.run(30);
  CHECK(hall.admitted.size() == 3);
  hall.run(60);
  CHECK(hall.admitted.size() == 6);
}

TEST_CASE("Against max_jobs an array is one, and runs unthrottled") {
  MarketHall hall{"[limits]\nmax_jobs = 2\n"};
  hall.post("a", {.tasks = 50}, 3);
  hall.run(2);
  CHECK(hall.cpus_now["a"] == 100);
}

TEST_CASE("An array narrows to a lowered limit, and widens to a raised one") {
  MarketHall hall{"[limits]\nmax_tasks = 8\n"};
  hall.post("a", {.tasks = 500});
  for (const std::int64_t limit : {3, 12}) {
    hall.run(10);
    hall.live_config.adopt(Controls{.overrides = {{"limits.max_tasks", std::to_string(limit)}}});
    hall.run(20);
    CHECK(hall.cpus_now["a"] == limit);
  }
}

TEST_CASE("A job that could never fit is told which limit it passes") {
  const MarketHall hall{
      "tenants = ['a', 'b']\n[limits]\nmax_gpus = { a100 = 0 }\nmax_array_size = "
      "9\n[tenants.a]\nmax_walltime = '1h'\nmax_memory = '1G'\nbudget = '5'\n"};
  const auto refusal = [&](const std::string& tenant, const Need& need) {
    return why(check_limits(hall.live_config.site().config, tenant, "batch", need));
  };
  CHECK(has(refusal("a", {.minutes = 61}), "tenant a is limited to 01:00:00"));
  CHECK(has(refusal("a", {.largest = {.memory_mib = 1025}}), "1025M of memory"));
  CHECK(has(refusal("a", {.ceiling = {5'000'001}}), "a budget of 5.000000"));
  CHECK(has(refusal("b", {.tasks = 10}), "split the array"));
  CHECK(has(refusal("b", {.largest = {.gpus = {{"t4", 1}}}, .gpu_types = {"a100", "t4"}}),
            "name the type"));
  CHECK(has(refusal("c", {}), "not open to tenant c"));
}

}  // namespace
}  // namespace spillway::test
