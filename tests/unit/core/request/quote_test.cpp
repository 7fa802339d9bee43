#include "core/request/quote.hpp"

#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

Offering lab() {
  const NodeShape node{.count = 1, .cpus = 8, .core_cpus = 2, .memory_mib = 16'000};
  Partition batch{.name = "batch",
                  .is_default = true,
                  .prices = {{20'000}, {2'000}},
                  .max_nodes = 2,
                  .max_minutes = 1440,
                  .default_minutes = 60,
                  .default_memory = {100, Per::cpu},
                  .shapes = {node}};
  Partition gpu = batch;
  batch.shapes[0].count = 2;
  gpu.name = "gpu";
  gpu.is_default = false;
  gpu.prices.gpu_hour = {{"a100", {1'500'000}}, {"t4", {400'000}}};
  gpu.shapes = {node, node};
  gpu.shapes[0].gpus = {{"a100", 2}};
  gpu.shapes[1].gpus = {{"t4", 4}};
  gpu.shapes[1].features = {"ssd"};
  return {"hilltop", "USD", 1001, {batch, gpu}};
}

JobSpec asking(Resources resources, std::string partition = {}) {
  return {.partition = std::move(partition),
          .script = {"#!/bin/sh\n"},
          .resources = std::move(resources)};
}

Allocation largest(Resources resources) {
  return ok(quote(asking(std::move(resources)), lab())).largest;
}

}  // namespace

TEST_CASE("The ceiling is for the most that Slurm could allocate") {
  CHECK(largest({}) == Allocation{1, 2, 200});
  CHECK(largest({.nodes = 1, .tasks = 3}) == Allocation{1, 4, 400});
  CHECK(largest({.tasks = 4, .memory = Memory{1000}}) == Allocation{2, 6, 2000});
  CHECK(largest({.memory = Memory{0}}) == Allocation{1, 2, 16'000});
  CHECK(largest({.tasks = 8, .exclusive = true}) == Allocation{1, 8, 800});
  CHECK(largest({.gpus = Gpus{"t4", 1}, .exclusive = true}).gpus == ByGpuType{{"t4", 4}});
  CHECK(largest({.gpus = Gpus{"", 2}}).gpus == ByGpuType{{"a100", 2}});
  CHECK(largest({.gpus = Gpus{"", 3}}).gpus == ByGpuType{{"t4", 3}});
  CHECK(largest({.gpus = Gpus{"", 1}, .constraint = "ssd"}).gpus == ByGpuType{{"t4", 1}});
  CHECK(largest({.tasks = 2, .gpus = Gpus{"t4", 2, Per::task}}).gpus == ByGpuType{{"t4", 4}});

  JobSpec array = asking({.memory = Memory{1024}, .minutes = 30});
  array.array = Array{"1-10"};
  CHECK(ok(quote(array, lab())).ceiling == Money{210'000});
}

TEST_CASE("A site that caps memory per CPU adds CPUs, and the ceiling covers them") {
  Offering offering = lab();
  offering.partitions[0].max_memory_per_cpu_mib = 1000;
  CHECK(ok(quote(asking({.memory = Memory{5500}}), offering)).largest.cpus == 6);
}

TEST_CASE("Defaults are filled in, each with a notice") {
  const Quote quoted = ok(quote(asking({.gpus = Gpus{"t4", 1}, .minutes = 0}), lab()));
  CHECK(quoted.spec.partition == "gpu");
  CHECK(quoted.spec.resources.minutes == 1440);
  CHECK(quoted.notices.size() == 3);
}

TEST_CASE("A refusal says what is on offer") {
  CHECK(has(why(quote(asking({}, "home"), lab())), "-p batch"));
  CHECK(has(why(quote(asking({.minutes = 1441}), lab())), "--time=1-00:00:00"));
  CHECK(has(why(quote(asking({.gpus = Gpus{"t4", 1}}, "batch"), lab())), "-p gpu"));
  for (const Resources& impossible : {Resources{.nodes = 3},
                                      {.tasks = 17},
                                      {.nodes = 1, .tasks = 9},
                                      {.tasks_per_node = 9},
                                      {.cpus_per_task = 9},
                                      {.memory = Memory{16'001}},
                                      {.gpus = Gpus{"a100", 3}},
                                      {.gpus = Gpus{"", 7, Per::job}},
                                      {.constraint = "ssd&fast"}}) {
    CHECK(has(why(quote(asking(impossible), lab())), "8 CPUs, 16000 MiB"));
  }
  CHECK(has(why(quote(asking({.gpus = Gpus{"h100", 1}}), lab())), "it has a100, t4;"));
  CHECK(has(why(quote(asking({.constraint = "skylake"}), lab())), "--constraint= drops it"));
  JobSpec array = asking({});
  array.array = Array{"1001"};
  CHECK(has(why(quote(array, lab())), "MaxArraySize"));
}

TEST_CASE("A request must carry the site's prices and a ceiling for a full run") {
  const Quote quoted = ok(quote(asking({}), lab()));
  JobRequest request{
      .spec = quoted.spec, .prices = quoted.prices, .currency = "USD", .ceiling = quoted.ceiling};
  REQUIRE(check_terms(request, lab()).has_value());
  SECTION("a lower ceiling") { request.ceiling -= Money{1}; }
  SECTION("a lower price") { request.prices.cpu_hour -= Money{1}; }
  SECTION("another currency") { request.currency = "EUR"; }
  SECTION("an open time limit") { request.spec.resources.minutes = 0; }
  CHECK_FALSE(check_terms(request, lab()).has_value());
}

}  // namespace spillway::test
