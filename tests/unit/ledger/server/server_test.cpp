#include <future>

#include "tests/unit/ledger/running.hpp"

namespace spillway::ledger {
namespace {

template <class Fetch>
auto all_of(Fetch fetch) {
  auto page = ok(fetch(""));
  auto items = page.items;
  REQUIRE(page.next);
  while (page.next) {
    page = ok(fetch(*page.next));
    items.insert(items.end(), page.items.begin(), page.items.end());
  }
  return items;
}

// The test's clock stands still, so a long poll that returns was woken.
struct Connected : Running {
  Connected() {
    start();
    site = make_market(loop, {url}, key_of("hilltop"));
  }

  Job post_one(const std::string& request_id = "r") {
    return ok(client("acme").post({sign_request(request(request_id), key_of("acme"))}));
  }

  void deliver(std::vector<Report> reports) {
    Awaited<void> done;
    site->report({.reports = std::move(reports)}, done.reply());
    ok(done.on(loop));
  }

  Loop loop;
  Awaited<FeedPage> feed;
  std::unique_ptr<Market> site;
};

}  // namespace

TEST_CASE_METHOD(Connected, "A job goes from its post to its settlement through the real client") {
  Awaited<void> published;
  site->publish(offering_at("hilltop"), published.reply());
  ok(published.on(loop));
  CHECK(ok(Client({url}, std::nullopt).offers("")).items.at(0).offering == offering_at("hilltop"));

  site->follow("", true, feed.reply());
  loop.run_ready(100ms);
  CHECK_FALSE(feed.result.has_value());
  const std::string awkward_id = "a b+c&d=%41/é?#";
  const Job job = post_one(awkward_id);
  CHECK(ok(feed.on(loop)).entries.at(0).request == job.request);
  CHECK(ok(client("acme").job_by_request_id(awkward_id))->id == job.id);
  CHECK_FALSE(ok(client("acme").job_by_request_id("a b")));
  CHECK(reason_of(client("bolt").job(job.id)) == "not_found");
  CHECK(reason_of(client("acme").job("../balance")) == "not_found");

  auto waited = std::async([&] { return client("acme").job(job.id, 60s); });
  deliver({next(job, {.state = JobState::running})});
  CHECK(waited.wait_for(100ms) == std::future_status::timeout);
  const Report usage = next(record(job, units(4)));
  deliver({usage, next(job, {.state = JobState::completed, .exit_code = 0})});
  CHECK(ok(waited.get()).cost == units(4));
  CHECK(ok(client("acme").usage({}, "")).items == std::vector{usage.usage});
  CHECK(ok(client("admin").trial_balance()).sites_earned == units(4));

  Awaited<Greeting> greeting;
  site->greet(greeting.reply());
  CHECK(ok(greeting.on(loop)).usage == head);
  Awaited<std::vector<std::string>> records;
  site->records_after(0, records.reply());
  CHECK(ok(records.on(loop)) == std::vector{usage.usage});
}

TEST_CASE_METHOD(Running, "An error reaches the client as the books made it") {
  const std::string too_dear = sign_request(request("r", "1-11"), key_of("acme"));
  const Error error = books->post("acme", too_dear).error();
  start();
  CHECK(client("acme").post({too_dear}).error() == error);
}

TEST_CASE_METHOD(Connected, "A log read waits for the site's answer, and then for news") {
  const Job job = post_one();
  deliver({next(job, {.state = JobState::running, .started_at = clock.now()})});
  site->follow("", false, feed.reply());
  site->follow(ok(feed.on(loop)).cursor, true, feed.reply());
  const auto read = [&] { return client("acme").log(job.id, 0, Stream::out, 0, 60s); };
  Awaited<std::vector<std::int64_t>> sizes;

  auto first = std::async(read);
  CHECK(ok(feed.on(loop)).entries.at(0).kind == FeedKind::logs);
  site->send_logs({{.request = job.request, .at_end = true}}, sizes.reply());
  CHECK(ok(sizes.on(loop)).at(0) == 0);
  CHECK(ok(first.get()).fresh);

  auto second = std::async(read);
  CHECK(second.wait_for(100ms) == std::future_status::timeout);
  site->send_logs({{.request = job.request, .data = {"hi"}, .at_end = true}}, sizes.reply());
  CHECK(ok(second.get()).data.data == "hi");
}

TEST_CASE_METHOD(Connected, "A long poll without news ends at its deadline") {
  const Job job = post_one();
  auto waited = std::async([&] { return client("acme").job(job.id, 1s); });
  while (waited.wait_for(50ms) == std::future_status::timeout) clock.advance(1s);
  CHECK(ok(waited.get()).status.state == JobState::posted);
}

TEST_CASE_METHOD(Connected,
                 "Destroying the market ends its long poll, which then fetches nothing") {
  site->follow("", true, feed.reply());
  loop.run_ready(200ms);
  site.reset();
  CHECK(ok(client("acme").cancel(post_one().id)).status.state == JobState::cancelled);
}

TEST_CASE_METHOD(Running, "Clients that repeat each other's posts at once get one job for each") {
  start();
  std::vector<std::string> requests;
  requests.reserve(10);
  for (int count = 0; count < 10; ++count) {
    requests.push_back(sign_request(request(std::to_string(count)), key_of("acme")));
  }
  std::vector<std::future<std::string>> posters(8);
  for (auto& poster : posters) {
    poster = std::async([&] {
      Client tenant = client("acme");
      std::string ids;
      for (const std::string& each : requests) ids += tenant.post({each}).value().id + " ";
      return ids;
    });
  }
  for (auto& poster : posters) CHECK(poster.get() == "1 2 3 4 5 6 7 8 9 10 ");
  CHECK(ok(client("acme").balance()).held == units(100));
}

TEST_CASE_METHOD(Running, "Every list is paged, with nothing missed or repeated") {
  constexpr std::size_t count = 501;
  ok(books->credit({"acme", units(100'000), "more"}));
  const Job array = posted("1-501");
  for (std::size_t index = 0; index < count; ++index) {
    const std::string name = "site-" + std::to_string(1000 + index);
    ok(books->add_party(party(Role::site, name)));
    ok(books->publish(name, offering_at(name)));
    charge(posted(), Money{1});
  }
  start();
  Client tenant = client("acme");
  const auto jobs = all_of([&](const auto& after) { return tenant.jobs(after); });
  const auto tasks = all_of([&](const auto& after) { return tenant.tasks(array.id, after); });
  const auto usage = all_of([&](const auto& after) { return tenant.usage({}, after); });
  const auto offers = all_of([&](const auto& after) { return tenant.offers(after); });
  const auto balances = all_of([&](const auto& after) { return client("admin").balances(after); });
  CHECK(jobs.size() == count + 1);
  CHECK(jobs.back().id == "502");
  CHECK(tasks.size() == count);
  CHECK(tasks.back().status.task == 501);
  CHECK(usage.size() == count);
  CHECK(sha256_hex(usage.back()) == head.hash);
  CHECK(offers.size() == count + 1);
  CHECK(offers.back().offering.site == "site-1500");
  CHECK(balances.size() == count + 4);
  CHECK(balances.back().name == "valley");
  CHECK(reason_of(tenant.jobs("nonsense")) == "invalid");
}

}  // namespace spillway::ledger
