// Each market behind one face: the site's port, and what a tenant does and sees.
#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>

#include "chain/customer.hpp"
#include "chain/provider/market.hpp"
#include "ledger/client/market.hpp"
#include "tests/unit/ledger/running.hpp"

namespace spillway::test {

struct Seen {
  std::string state;
  Money paid;
  Money held;
};

inline Offering stall_offering() {
  Offering offering = ledger::offering_at("hilltop");
  offering.containers.emplace();
  return offering;
}

class LedgerStall {
 public:
  LedgerStall() { server_.start(); }

  std::unique_ptr<Market> open(Loop& loop) const {
    return ledger::make_market(loop, {server_.url}, ledger::key_of("hilltop"));
  }
  static PublicKey tenant_key() { return ledger::key_of("acme").public_key(); }

  std::string post() {
    return behind_the_scenes([&] { return server_.posted().id; });
  }
  void cancel(const std::string& job) const { ok(server_.client("acme").cancel(job)); }
  Seen seen(const std::string& id) {
    return behind_the_scenes([&] {
      const ledger::Job job = server_.seen({.id = id});
      return Seen{std::string{name_of(job.status.state)}, job.cost.value_or(Money{}),
                  server_.balance().held};
    });
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> behind_the_scenes(Work work) {
    server_.stop();
    auto result = work();
    server_.start();
    return result;
  }

  ledger::Running server_;
};

// The chain, which ends with its standard input. SPILLWAY_CHAIN_NODE makes it a real one.
class StandIn {
 public:
  StandIn() {
    std::array<int, 2> in{};
    std::array<int, 2> out{};
    REQUIRE((pipe2(in.data(), O_CLOEXEC) == 0 && pipe2(out.data(), O_CLOEXEC) == 0));
    input_ = Fd{in[1]};
    const Fd output{out[0]};
    {
      const std::array theirs{Fd{in[0]}, Fd{out[1]}};
      posix_spawn_file_actions_t actions;
      posix_spawn_file_actions_init(&actions);
      posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
      posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
      std::string program = "node";
      std::string script = STAND_IN;
      const std::array<char*, 3> words{program.data(), script.data(), nullptr};
      const int error = posix_spawnp(&pid_, "node", &actions, nullptr, words.data(), environ);
      posix_spawn_file_actions_destroy(&actions);
      REQUIRE(error == 0);
    }
    for (char letter = 0; read(output.get(), &letter, 1) == 1 && letter != '\n';) url += letter;
    if (url.empty()) FAIL("the stand-in node did not start; run 'npm --prefix tests/standin ci'");
  }
  ~StandIn() {
    input_ = Fd{};
    waitpid(pid_, nullptr, 0);
  }

  void control(const std::string& verb, const std::string& body) const {
    const http::Response reply = ok(http::Client{{url, "", limits::mib, Seconds{300}}}.send(
        {.method = "POST", .target = "/control/" + verb, .body = body}));
    if (reply.status != 200) FAIL(reply.body);
  }
  void fund(const chain::Key& key) const {
    control("fund", fmt::format(R"({{"key":{},"uve":10000000000000}})", key.file_text()));
  }

  std::string url;

 private:
  Fd input_;
  pid_t pid_ = 0;
};

class ChainStall {
 public:
  ChainStall() {
    node_.fund(site_);
    node_.fund(tenant_);
    std::filesystem::create_directory(folder_);
  }
  ~ChainStall() { std::filesystem::remove_all(folder_); }

  std::unique_ptr<Market> open(Loop& loop) const {
    return ok(chain::make_market(loop,
                                 {.network = network_,
                                  .key = site_,
                                  .site = "hilltop",
                                  .region = "test",
                                  .currency = "USD",
                                  .copy_folder = folder_ / "copy",
                                  .tenant_of = [](const std::string&) { return "acme"; }},
                                 folder_ / "chain.db"));
  }
  [[nodiscard]] PublicKey tenant_key() const { return site_.notary().public_key(); }

  // Waits for the site's offer to land.
  std::string post(std::int64_t coins = 10'000'000) {
    chain::Job job;
    job.offering_id = "OFF-1";
    job.queue_name = "batch";
    job.workload_spec.container_image = "busybox";
    job.resources.nodes = 1;
    job.max_runtime_seconds = 600;
    job.agreed_price = {{"uve", std::to_string(coins)}};
    auto number = customer_.post(job);
    for (int tries = 0; !number && tries < 300; ++tries, number = customer_.post(job))
      std::this_thread::sleep_for(Millis{200});
    ok(customer_.fund(ok(number), Seconds{3600}));
    return id_of(chain::Series::job, *number);
  }
  // Many in a block, as no one customer of ours can. `first` is the number that the first will get.
  void post_many(std::int64_t first, std::int64_t count) {
    const std::string sender = tenant_.address();
    std::vector<std::string> messages;
    for (std::int64_t number = first; number < first + count; ++number) {
      messages.push_back(fmt::format(
          R"({{"kind":"MsgSubmitJob","customer_address":"{0}","offering_id":"OFF-1",
               "queue_name":"batch","workload_spec":{{"container_image":"busybox"}},
               "resources":{{"nodes":1}},"max_runtime_seconds":600}},
             {{"kind":"MsgCreateEscrow","sender":"{0}","order_id":"JOB-{1}","expires_in":86400,
               "amount":[{{"denom":"uve","amount":"10000000"}}]}},
             {{"kind":"MsgActivateEscrow","sender":"{0}","escrow_id":"escrow-{2}",
               "lease_id":"JOB-{1}","recipient":"{3}"}})",
          sender, number, number + 1, site_.address()));  // `post` has used up one more escrow.
    }
    node_.control("apply", fmt::format(R"({{"messages":[{}]}})", fmt::join(messages, ",")));
  }
  void cancel(const std::string& job) {
    ok(customer_.cancel(*number_of(chain::Series::job, job), false));
  }
  // What the next payment would need, by the site's own estimate.
  std::int64_t payment_gas() {
    std::int64_t gas = 0;
    ok(chain::Nodes{network_, clock_}.visit(
        [&](const chain::View& view) { gas = chain::payment_gas(view.rewards_made()); }));
    return gas;
  }
  Seen seen(const std::string& job) {
    const auto purchase = ok(customer_.own_job(*number_of(chain::Series::job, job)));
    return {std::string{name_of(purchase.posting.head.state)}, {purchase.paid}, {purchase.held}};
  }

 private:
  StandIn node_;
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("spillway-stall." + random_hex(8));
  chain::Network network_{"stand-in-1", {node_.url + "/only"}};
  chain::Key site_ = chain::Key::generate();
  chain::Key tenant_ = chain::Key::generate();
  SystemClock clock_;
  chain::Customer customer_{network_, tenant_, {}, clock_};
};

}  // namespace spillway::test
