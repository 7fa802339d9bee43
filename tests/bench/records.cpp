// A long chain of usage records, and the baseline for verifying it.
//
//   bench-records write SITE_KEY COUNT LEDGER_ID   prints them, one a line
//   bench-records floor SITE_KEY FILE              prints the seconds that bare libsodium takes
#include <fmt/core.h>
#include <sodium.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "adapters/files/files.hpp"
#include "core/base/raw_bytes.hpp"
#include "core/billing/period.hpp"
#include "core/billing/usage.hpp"

namespace spillway {
namespace {

void write_chain(const SecretKey& key, std::int64_t count, const std::string& ledger) {
  const Timestamp start = std::chrono::sys_days{std::chrono::year{2026} / 1 / 1};
  UsageRecord record;
  record.ledger = ledger;
  record.site = "hilltop";
  record.tenant = "acme";
  record.name = "bench";
  record.partition = "batch";
  record.start = start;
  record.end = start + Seconds{60};
  record.seconds = 60;
  record.quantities = held_for({1, 2, 200}, 60);
  record.last = true;
  record.prices = {{23'000}, {7'100}};
  record.ceiling = {1'000'000};
  record.currency = "USD";
  record.period = period_at(start);
  record.amount = record.run_total = cost_of(record.quantities, record.prices);
  for (record.seq = 1; record.seq <= count; ++record.seq) {
    record.tenant_seq = record.seq;
    record.job = std::to_string(record.seq);
    record.request = sha256_hex(record.job);
    record.slurm_job_id = static_cast<SlurmJobId>(record.seq);
    const std::string line = sign_usage(record, key);
    record.prev = record.tenant_prev = sha256_hex(line);
    fmt::print("{}\n", line);
  }
}

// Only the signature checks are timed, on all cores, with all that they need in memory.
double bare_seconds(const PublicKey& key, const std::string& path) {
  std::vector<std::pair<std::string, std::string>> signatures;
  std::ifstream file{path};
  for (std::string line; std::getline(file, line);) {
    const std::size_t dot = line.rfind('.');
    signatures.emplace_back(line.substr(0, dot), from_base64url(line.substr(dot + 1)).value());
  }
  const std::string raw_key = from_base64url(key.text()).value();
  std::atomic<std::size_t> next = 0;
  const auto began = std::chrono::steady_clock::now();
  std::vector<std::jthread> threads(std::thread::hardware_concurrency());
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      for (std::size_t at = next++; at < signatures.size(); at = next++) {
        const auto& [message, signature] = signatures[at];
        if (crypto_sign_verify_detached(bytes_of(signature), bytes_of(message), message.size(),
                                        bytes_of(raw_key)) != 0)
          std::abort();
      }
    }};
  }
  threads.clear();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - began}.count();
}

}  // namespace
}  // namespace spillway

int main(int argc, char** argv) try {
  using namespace spillway;
  const std::vector<std::string> words{argv + 1, argv + argc};
  const SecretKey key = read_secret_key(words.at(1)).value();
  if (words[0] == "write") {
    write_chain(key, std::stol(words.at(2)), words.at(3));
  } else {
    fmt::print("{:.6f}\n", bare_seconds(key.public_key(), words.at(2)));
  }
  return 0;
} catch (const std::exception& problem) {
  std::fputs(problem.what(), stderr);
  return 1;
}
