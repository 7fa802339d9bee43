#include <fmt/format.h>

#include "chain/provider/listing.hpp"
#include "chain/provider/review.hpp"
#include "chain/status_message.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::chain {
namespace {

using namespace std::chrono_literals;
using test::has;
using test::ok;

// A job of ten minutes on one CPU, which costs 1000 coins a minute.
struct Sale {
  Sale() {
    job.job_id = "JOB-1";
    job.provider_address = settings.key.address();
    job.customer_address = "ve1customer";
    job.created_at = {now};
    job.queue_name = "batch";
    job.workload_spec = {
        .container_image = "busybox", .command = "echo $(id)", .arguments = {"a b"}};
    job.resources.nodes = 1;
    job.max_runtime_seconds = 541;
  }

  [[nodiscard]] JobOnChain seen() const {
    return {{job, job, bytes}, escrow, now, "batch", is_closed};
  }
  std::optional<FeedUpdate> look() { return review(order, seen(), offering, settings); }

  ReasonCode refusal() {
    CHECK_FALSE(look());
    CHECK(order.status.state == JobState::rejected);
    return order.status.reason_code;
  }

  JobRequest hand_over() {
    CHECK_FALSE(look());
    job.state = State::queued;
    job.queued_at = {now};
    job.status_message = order.receipt;
    return ok(open_request(look().value().signed_request, settings.key.notary().public_key()));
  }

  // The steps' messages by their types' names, with records that come to `total`.
  std::string steps(std::int64_t paid = 0, std::int64_t total = 0) {
    order.total = {total};
    std::string names;
    for (const Step& step : last_steps = steps_for(order, seen(), {paid, now, gas}, settings)) {
      for (const Message& message : step.messages)
        names += message.type_url.substr(message.type_url.rfind("Msg") + 3, 6) + " ";
    }
    return names;
  }

  [[nodiscard]] bool charges(std::int64_t coins) const {
    return last_steps.front().coins == coins &&
           last_steps.front().messages.front() == record_usage(*escrow, {coins, "uve", now});
  }

  Timestamp now = from_unix(1'800'000'000);
  ProviderSettings settings{.key = Key::generate(),
                            .site = "hilltop",
                            .currency = "VE",
                            .tenant_of = [](const std::string&) { return "acme"; }};
  Offering offering{.site = "hilltop",
                    .currency = "VE",
                    .partitions = {{.name = "batch",
                                    .prices = {.cpu_hour = {60'000}},
                                    .max_nodes = 1,
                                    .max_minutes = 600,
                                    .default_minutes = 10,
                                    .default_memory = {100, Per::cpu},
                                    .shapes = {{.count = 1, .cpus = 8, .memory_mib = 8000}}}},
                    .containers = ContainerTerms{}};
  Job job;
  std::optional<Escrow> escrow = Escrow{
      "escrow-1",         "JOB-1",  "ve1customer", settings.key.address(), {{"uve", "10000"}},
      {{"uve", "10000"}}, "active", {now + 1h}};
  Order order{.number = 1, .rate = unit_factor};
  std::size_t bytes = 1000;
  std::int64_t gas = 200;  // So a fee is 5 coins.
  bool is_closed = false;
  std::vector<Step> last_steps;
};

TEST_CASE_METHOD(Sale, "A job becomes a request once the chain shows it queued") {
  const JobRequest request = hand_over();
  CHECK(request.tenant == "acme");
  CHECK(request.spec.arguments == std::vector<std::string>{"echo $(id)", "a b"});
  CHECK(request.spec.script.data.empty());
  CHECK(request.spec.container == Container{"docker.io/library/busybox:latest", Runs::command});
  CHECK(request.ceiling == Money{10'000});
  CHECK(request.expires_at == now + 40min);
  CHECK_FALSE(look());
}

TEST_CASE("What the site cannot run, or would not be paid for, is failed with the reason") {
  using enum ReasonCode;
  // The code, what the sentence must quote, and the flaw.
  const std::vector<std::tuple<ReasonCode, std::string, void (*)(Sale&)>> cases{
      {tenant_not_served, "ve1customer",
       [](Sale& sale) {
         sale.settings.tenant_of = [](const std::string&) { return std::nullopt; };
       }},
      {not_offered, "'gpu'", [](Sale& sale) { sale.job.queue_name = "gpu"; }},
      {not_offered, "", [](Sale& sale) { sale.job.workload_spec.is_preconfigured = true; }},
      {not_offered, "", [](Sale& sale) { sale.job.data_references.emplace_back(); }},
      {invalid_request, "", [](Sale& sale) { sale.job.resources.gpus_per_node = -1; }},
      {not_offered, "1 GiB", [](Sale& sale) { sale.job.resources.storage_gb = 1; }},
      {not_offered, "", [](Sale& sale) { sale.job.resources.cpu_cores_per_node = 9; }},
      {invalid_request, "9223372036854775807",
       [](Sale& sale) { sale.job.max_runtime_seconds = INT64_MAX; }},
      {invalid_request, "", [](Sale& sale) { sale.job.workload_spec.command = {'a', '\0'}; }},
      {invalid_request, "A;B", [](Sale& sale) { sale.job.workload_spec.environment["A;B"] = ""; }},
      {bad_escrow, "10000uve", [](Sale& sale) { sale.job.agreed_price = {{"uve", "9999"}}; }},
      {bad_escrow, "10000uve", [](Sale& sale) { sale.job.agreed_price = {{"other", "99999"}}; }},
      {bad_escrow, "", [](Sale& sale) { sale.escrow->depositor = "ve1other"; }},
      {bad_escrow, "", [](Sale& sale) { sale.escrow->recipient = "ve1other"; }},
      {bad_escrow, "20000uve", [](Sale& sale) { sale.order.rate = {2'000'000}; }},
      {bad_escrow, "", [](Sale& sale) { sale.escrow->amount = {{"uve", "10001"}}; }},
      {bad_escrow, "2027-01-15T08:20:00Z",
       [](Sale& sale) { sale.escrow->expires_at = {sale.now + 20min}; }},
      {bad_escrow, "refunded", [](Sale& sale) { sale.escrow->state = "refunded"; }}};
  for (const auto& [code, datum, change] : cases) {
    Sale sale;
    change(sale);
    const ReasonCode found = sale.refusal();
    CAPTURE(sale.order.status.reason);
    CHECK(found == code);
    CHECK(has(sale.order.status.reason, datum));
  }
}

TEST_CASE_METHOD(Sale, "A job that no report could be paid for is only refunded") {
  bytes = 100'000;
  settings.fees.max_gas = 3'000'000;
  CHECK(refusal() == ReasonCode::exceeds_limit);
  CHECK_FALSE(has(order.status.reason, "max_gas"));
  CHECK(steps() == "Refund ");
}

TEST_CASE_METHOD(Sale, "A job waits for its escrow, but not for ever") {
  escrow.reset();
  CHECK_FALSE(look());
  CHECK(steps().empty());
  now += settings.escrow_wait;
  CHECK(refusal() == ReasonCode::bad_escrow);
  CHECK(steps() == "Report ");
  CHECK(has(last_steps.front().messages.front().value, "[bad_escrow] " + order.status.reason));
}

TEST_CASE_METHOD(Sale,
                 "A job that the site took and has forgotten is not run again, nor refunded") {
  job.state = State::queued;
  job.queued_at = {now};
  CHECK_FALSE(look());
  CHECK(order.status.state == JobState::lost);
  CHECK(order.status.reason_code == ReasonCode::lost_by_site);
  CHECK(steps(0, 70) == "Record Settle Report ");
}

TEST_CASE_METHOD(Sale, "A job that the book has lost becomes the same request again, or none") {
  const JobRequest first = hand_over();
  const Order before = std::exchange(order, {.number = 1, .rate = {5'000'000}});
  job.state = State::running;
  job.started_at = {now};
  escrow->balance = {{"uve", "9000"}};
  offering.partitions.front().prices.cpu_hour = {1};
  offering.partitions.front().default_memory = {7, Per::cpu};
  SECTION("whatever the site's terms are now") {
    CHECK(ok(peek_request(look().value().signed_request)) == first);
    CHECK(order == before);
  }
  SECTION("to be stopped, if its escrow is gone") {
    escrow->state = "refunded";
    CHECK(look().value().kind == FeedKind::request);
    CHECK(order.stop.code == ReasonCode::escrow_ended);
  }
  SECTION("none, if it would differ") {
    settings.tenant_of = [](const std::string&) { return "renamed"; };
    CHECK_FALSE(look());
    CHECK(order.stage == Stage::forgotten);
  }
  SECTION("none, if the customer could have written the terms") {
    job.state = State::cancelled;
    CHECK_FALSE(look());
    CHECK(order.stage == Stage::forgotten);
  }
}

TEST_CASE_METHOD(Sale, "A job is handed over only on the terms that the chain shows") {
  CHECK_FALSE(look());
  job.state = State::queued;
  job.status_message = order.receipt;
  offering.partitions.front().prices.cpu_hour = {1};
  CHECK(refusal() == ReasonCode::not_offered);
}

TEST_CASE_METHOD(Sale, "A job is stopped when the chain or its escrow no longer backs it") {
  hand_over();
  FeedKind kind = FeedKind::closed;
  ReasonCode code = ReasonCode::escrow_ended;
  SECTION("cancelled") {
    job.state = State::cancelled;
    kind = FeedKind::cancel;
    code = ReasonCode::cancelled_by_tenant;
  }
  SECTION("timed out") {
    job.state = State::timeout;
    code = ReasonCode::closed_by_market;
  }
  SECTION("withdrawn") { escrow->state = "refunded"; }
  SECTION("disputed") { escrow->state = "disputed"; }
  SECTION("about to expire") { now += 56min; }
  CHECK(look().value().kind == kind);
  CHECK(order.stop.code == code);
  CHECK_FALSE(look());
}

TEST_CASE_METHOD(Sale, "A debt is paid once it is worth its fee, and a rebate comes off it") {
  hand_over();
  CHECK(steps(0, 99).empty());
  CHECK(steps(0, 100) == "Record Settle ");
  CHECK(charges(100));
  CHECK(steps(100, 100).empty());
  CHECK(steps(100, 30).empty());
  CHECK(steps(4000, 4999).empty());
  CHECK(steps(4000, 5000) == "Record Settle ");
  CHECK(charges(1000));
}

TEST_CASE_METHOD(Sale, "A small debt is paid before its escrow runs out") {
  hand_over();
  SECTION("of coins") { CHECK(steps(9999, 10'500) == "Record Settle "); }
  SECTION("of time") {
    now += 51min;
    CHECK(steps(70, 71) == "Record Settle ");
  }
  CHECK(charges(1));
}

TEST_CASE_METHOD(Sale, "A week's job pays in full in few payments, and never owes much") {
  hand_over();
  constexpr std::int64_t records = std::int64_t{7} * 24 * 12;
  gas = payment_gas(0);
  escrow->amount = {{"uve", std::to_string(limits::chain::coins)}};
  for (std::int64_t price = 1; price < money_max.micros / records; price *= 7) {
    CAPTURE(price);
    std::int64_t paid = 0;
    std::int64_t payments = 0;
    for (std::int64_t record = 1; record <= records; ++record) {
      order.total = {price * record};
      order.status.state = record < records ? JobState::running : JobState::completed;
      const std::int64_t due = coins_due(order, seen(), {paid, now, gas}, settings);
      paid += due;
      payments += due > 0 ? 1 : 0;
      REQUIRE(price * record - paid <= std::max<std::int64_t>(620'000, paid / 4));
    }
    CHECK(paid == price * records);
    CHECK(payments <= 33);
  }
}

TEST_CASE_METHOD(Sale, "A job waits while the site is closed, but not for ever") {
  is_closed = true;
  CHECK_FALSE(look());
  CHECK(steps().empty());
  SECTION("and is taken when it opens") {
    is_closed = false;
    CHECK(hand_over().tenant == "acme");
  }
  SECTION("and is then refunded") {
    now += settings.escrow_wait;
    CHECK(refusal() == ReasonCode::not_offered);
    CHECK(steps() == "Report Refund ");
  }
}

TEST_CASE_METHOD(Sale, "A job that the chain would cut short is refused") {
  offering = capped_at(offering, 599s);
  CHECK(offering.partitions.front().default_minutes == 9);
  CHECK(refusal() == ReasonCode::not_offered);
}

TEST_CASE_METHOD(Sale,
                 "A job's end goes through each state, with its last payment and its refund") {
  hand_over();
  order.status.state = JobState::completed;
  CHECK(steps(0, 70) == "Record Settle Report Report Refund ");
  CHECK(steps(0, 10'000) == "Record Settle Report Report ");
  job.state = State::cancelled;
  CHECK(steps(0, 70) == "Record Settle Refund ");
}

TEST_CASE("A job's last message gives back its reason, and any other keeps its text") {
  const auto read = [](std::string message) {
    return explanation_of(JobHead{.status_message = std::move(message)});
  };
  const Explanation why{ReasonCode::exit_code, "[idle] text] of the tenant's"};
  CHECK(read(to_status_message(why)) == why);
  CHECK_FALSE(read(""));
  CHECK_FALSE(read(write_receipt({}, {}, unit_factor)));
  CHECK(read("Cancelled by user").code == ReasonCode::cancelled_by_tenant);
  CHECK(read("Job exceeded maximum runtime").code == ReasonCode::time_limit);
  for (const char* text : {"it failed", "[", "[] ", "[idle]", "[none] x", "[of_a_later_site] x"})
    CHECK(read(text) == Explanation{ReasonCode::other, text});
}

TEST_CASE_METHOD(Sale, "An offer whose partition is no longer sold is switched off") {
  const Offer old{.offering_id = "OFF-1", .queue_options = {{"gone"}}, .active = true};
  const auto listing = steps_for({Cluster{}, {old}}, offering, settings);
  Offer off = old;
  off.active = false;
  REQUIRE(listing.size() == 3);
  CHECK(listing.back().messages.front().value == update_offer(off).value);
  CHECK(steps_for({Cluster{}, {off}}, offering, settings).size() == 2);
}

}  // namespace
}  // namespace spillway::chain
