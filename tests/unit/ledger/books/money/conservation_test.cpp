#include <random>
#include <set>

#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

// A tenant and a site that do anything at all, and a ledger that restarts and is restored.
class Chaos : World {
 public:
  explicit Chaos(unsigned seed) : random_(seed) {}

  void step() {
    const std::int64_t choice = below(100);
    if (choice < 8) {
      const std::int64_t payment = 1 + below(20);
      ok(books->credit({"acme", units(payment), std::to_string(payment)}));
      payments_.insert(payment);
    } else if (choice < 30 || jobs_.empty()) {
      if (const auto job = post(request(std::to_string(below(30))))) jobs_.push_back(*job);
    } else if (choice < 36) {
      std::ignore = books->cancel("acme", any_job().id);
    } else if (choice < 42) {
      if (!books->feed("hilltop", cursor)) cursor.clear();
      news();
    } else if (choice < 66) {
      outbox_.push_back(next(record(any_job(), Money{below(12'000'000) - 4'000'000})));
    } else if (choice < 74) {
      outbox_.push_back(next(any_job(), {.state = static_cast<JobState>(below(10))}));
    } else if (choice < 90) {
      deliver();
    } else {
      disturb(choice - 90);
    }
  }

  void check() {
    const TrialBalance trial = ok(books->trial_balance());
    Money deposits = units(200);
    for (const std::int64_t payment : payments_) deposits += units(payment);
    Money costs;
    for (const Job& job : ok(books->jobs(admin, {})).items) {
      const Money cost = job.cost.value_or(Money{});
      costs += cost;
      REQUIRE((cost >= Money{} && cost <= job.ceiling));
      REQUIRE(job.held == (is_final(job.status.state) ? Money{} : job.ceiling - cost));
    }
    REQUIRE(trial.balanced);
    REQUIRE(trial.deposits == deposits);
    REQUIRE(trial.tenants_available + trial.tenants_held + trial.sites_earned + trial.fees ==
            deposits);
    REQUIRE(trial.sites_earned + trial.fees == costs);
    REQUIRE(trial.fees >= Money{});
    REQUIRE(balance().available >= Money{});
    REQUIRE(balance("bolt").available == units(100));
  }

 private:
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_()) % bound; }
  const Job& any_job() { return jobs_[static_cast<std::size_t>(below(std::ssize(jobs_)))]; }

  // From some report that the ledger has already, and then all of it once more.
  void deliver() {
    const std::int64_t after = below(ok(books->greet("hilltop")).last_report + 1);
    const ReportBatch batch{after, {outbox_.begin() + after, outbox_.end()}};
    ok(books->report("hilltop", batch));
    const std::string before = to_json(ok(books->trial_balance()));
    ok(books->report("hilltop", batch));
    REQUIRE(to_json(ok(books->trial_balance())) == before);
    REQUIRE(ok(books->greet("hilltop")).usage == head);
  }

  void disturb(std::int64_t choice) {
    if (choice < 4) {
      clock.advance(below(9) * 24h);
      ok(books->sweep());
    } else if (choice < 6) {
      ok(books->set_fee({Money{below(30'000'000)}}));
      restart();
    } else if (choice < 8 || !copy_) {
      copy_ = backup();
      payments_in_copy_ = payments_;
    } else {
      restore(*copy_);
      payments_ = payments_in_copy_;
    }
  }

  std::mt19937 random_;
  std::vector<Job> jobs_;
  std::vector<Report> outbox_;
  std::set<std::int64_t> payments_;
  std::optional<sqlite::Database> copy_;
  std::set<std::int64_t> payments_in_copy_;
};

}  // namespace

TEST_CASE("Money is conserved under random operations, repeats, restarts and restores") {
  for (unsigned seed = 1; seed <= 25; ++seed) {
    Chaos chaos(seed);
    for (int step = 0; step < 150; ++step) {
      CAPTURE(seed, step);
      chaos.step();
      chaos.check();
    }
  }
}

}  // namespace spillway::ledger
