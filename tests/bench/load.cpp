// Load on a ledger, through the product's own client. Times are Unix seconds.
//
//   bench-load post URL KEY COUNT CLIENTS        prints when posting began and ended
//   bench-load trickle URL KEY COUNT PAUSE_MS    prints each job's id, acknowledgement, end and
//   post bench-load follow URL KEY COUNT PAUSE_MS     the same, where its end is when it was
//   settled bench-load calls URL KEY COUNT 0             prints the seconds of a page, a balance
//   and a post bench-load sites URL ADMIN_KEY COUNT 0       adds sites that long-poll until its
//   input ends
#include <fmt/core.h>

#include <cstdio>
#include <latch>
#include <random>
#include <thread>

#include "adapters/files/files.hpp"
#include "adapters/http/client.hpp"
#include "core/request/quote.hpp"
#include "ledger/client/caller.hpp"

namespace spillway {
namespace {

constexpr Seconds long_poll{25};

template <class T>
T must(Result<T> result) {
  if (result) return std::move(*result);
  fmt::print(stderr, "bench-load: {}\n", to_string(result.error()));
  std::_Exit(1);
}

double now() {
  return std::chrono::duration<double>{std::chrono::system_clock::now().time_since_epoch()}.count();
}

struct Load {
  ledger::Endpoint endpoint;
  SecretKey key;
  std::size_t count = 0;
  std::size_t figure = 0;

  [[nodiscard]] std::vector<std::string> signed_requests() const {
    ledger::Client client{endpoint, key};
    const ledger::Info info = must(client.info());
    const Offering offering = must(client.offers("")).items.at(0).offering;
    const Quote quoted = must(quote(
        {.name = "bench", .script = {"#!/bin/sh\ntrue\n"}, .resources = {.minutes = 1}}, offering));
    JobRequest request{.ledger = info.id,
                       .site = offering.site,
                       .tenant = must(client.whoami()).name,
                       .expires_at = info.now + std::chrono::days{1},
                       .spec = quoted.spec,
                       .prices = quoted.prices,
                       .currency = info.currency,
                       .ceiling = quoted.ceiling};
    std::vector<std::string> texts(count);
    for (std::string& text : texts) {
      request.request_id = random_hex(16);
      text = sign_request(request, key);
    }
    return texts;
  }

  void post() const {
    const std::vector<std::string> texts = signed_requests();
    std::atomic<std::size_t> next = 0;
    std::latch connected{static_cast<std::ptrdiff_t>(figure) + 1};
    std::vector<std::jthread> clients(figure);
    for (std::jthread& thread : clients) {
      thread = std::jthread{[&] {
        ledger::Client client{endpoint, key};
        must(client.info());
        connected.arrive_and_wait();
        for (std::size_t at = next++; at < texts.size(); at = next++)
          must(client.post({texts[at]}));
      }};
    }
    connected.arrive_and_wait();
    const double began = now();
    clients.clear();
    fmt::print("{:.6f} {:.6f}\n", began, now());
  }

  // The pauses vary, so that the jobs fall anywhere in the daemon's cycle.
  void trickle(bool follows) const {
    ledger::Client client{endpoint, key};
    std::minstd_rand random{static_cast<unsigned>(count)};
    for (const std::string& text : signed_requests()) {
      std::this_thread::sleep_for(Millis{figure / 2 + random() % (figure + 1)});
      const double sent = now();
      ledger::Job job = must(client.post({text}));
      const double acknowledged = now();
      while (follows && !is_final(job.status.state)) job = must(client.job(job.id, long_poll));
      fmt::print("{} {:.6f} {:.6f} {:.6f}\n", job.id, acknowledged, now(), sent);
    }
  }

  void calls() const {
    ledger::Client client{endpoint, key};
    const auto seconds_for = [](const auto& call) {
      const double began = now();
      must(call());
      return now() - began;
    };
    for (const std::string& text : signed_requests()) {
      const double page =
          seconds_for([&] { return client.search({.newest_first = true, .limit = 100}); });
      const double balance = seconds_for([&] { return client.balance(); });
      fmt::print("{:.6f} {:.6f} {:.6f}\n", page, balance,
                 seconds_for([&] { return client.post({text}); }));
    }
  }

  // Each waits on its feed and for file calls, as a daemon does.
  void sites() const {
    ledger::Client admin{endpoint, key};
    for (std::size_t number = 0; number < count; ++number) {
      const SecretKey own = SecretKey::generate();
      must(admin.add_party({ledger::Role::site, fmt::format("site{}", number), own.public_key()}));
      for (const char* target : {"/v1/site/feed", "/v1/site/errands"}) {
        std::thread{[=, this] {
          ledger::Caller caller{endpoint, own, nullptr};
          while (true) must(caller.exchange("GET", target, {}, long_poll));
        }}.detach();
      }
    }
    fmt::print("polling\n");
    std::fflush(stdout);
    std::getchar();
    std::_Exit(0);
  }
};

}  // namespace
}  // namespace spillway

int main(int argc, char** argv) try {
  using namespace spillway;
  const std::vector<std::string> words{argv + 1, argv + argc};
  const Load load{{words.at(1)},
                  must(read_secret_key(words.at(2))),
                  std::stoul(words.at(3)),
                  std::stoul(words.at(4))};
  if (words[0] == "post") {
    load.post();
  } else if (words[0] == "calls") {
    load.calls();
  } else if (words[0] == "sites") {
    load.sites();
  } else {
    load.trickle(words[0] == "follow");
  }
  return 0;
} catch (const std::exception& problem) {
  std::fputs(problem.what(), stderr);
  return 1;
}
