#include "adapters/workspace/tenant_pools.hpp"

#include <unistd.h>

#include <catch2/catch.hpp>
#include <set>
#include <thread>

#include "adapters/workspace/calls.hpp"

namespace spillway::workspace {
namespace {

constexpr Call<std::int64_t, std::int64_t> nap_call{"nap"};

// Its children sleep for as many milliseconds as they are told, and answer with their pid.
struct Nappers {
  explicit Nappers(std::size_t children_max)
      : pools(loop, *launcher, {children_max, Seconds{60}, 1024}) {}

  static void serve(const Order&) {
    Service service;
    service.on(nap_call, [](std::int64_t millis) -> Result<std::int64_t> {
      std::this_thread::sleep_for(Millis{millis});
      return getpid();
    });
    while (service.answer_next()) {
    }
  }

  void nap(const std::string& tenant, std::int64_t millis, std::function<void()> then = [] {}) {
    const auto answer = [this, tenant, then = std::move(then)](const Result<std::int64_t>& pid) {
      answered.push_back(tenant);
      pids[tenant].insert(pid.value());
      then();
    };
    pools.call({tenant, "user"}, Reply<std::int64_t>{answer}, nap_call, millis);
  }

  void run_until(const std::function<bool()>& is_done) {
    while (!is_done()) loop.run_ready(Seconds{1});
  }

  std::unique_ptr<Launcher> launcher = Launcher::start({{role_name, serve}}).value();
  Loop loop;
  TenantPools pools;
  std::vector<std::string> answered;
  std::map<std::string, std::set<std::int64_t>> pids;
};

}  // namespace

TEST_CASE("More tenants than children are served in their order, each by a child of its own") {
  Nappers site{1};
  std::vector<std::string> tenants;
  for (int number = 0; number < 50; ++number)
    site.nap(tenants.emplace_back(std::to_string(number)), (50 - number) % 7);
  site.run_until([&] { return site.answered.size() == tenants.size(); });
  CHECK(site.answered == tenants);
  std::set<std::int64_t> all;
  for (auto& [tenant, pids] : site.pids) all.merge(pids);
  CHECK(all.size() == tenants.size());
}

TEST_CASE("A tenant that never runs out of calls lets another have the only child") {
  Nappers site{1};
  std::function<void()> again;
  again = [&] { site.nap("busy", 5, again); };
  again();
  again();
  site.nap("other", 0);
  site.run_until([&] { return site.pids.contains("other") || site.answered.size() > 1000; });
  CHECK(site.pids.contains("other"));
}

TEST_CASE("A tenant that hangs delays no other while a child is free") {
  Nappers site{2};
  site.nap("hung", 50'000);
  for (const char* tenant : {"a", "b", "a"}) site.nap(tenant, 0);
  site.run_until([&] { return site.answered.size() == 3; });
  CHECK_FALSE(site.pids.contains("hung"));
}

}  // namespace spillway::workspace
