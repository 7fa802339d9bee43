#include "cli/connection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "adapters/files/environment.hpp"
#include "adapters/files/keys.hpp"

namespace spillway::cli {
namespace {

using std::chrono::steady_clock;

constexpr Millis pause_min{200};
constexpr Millis pause_max{3000};
constexpr std::size_t pages_max = 200'000;

}  // namespace

std::string setting(const Arguments& arguments, const std::string& option, const char* variable) {
  return arguments.get(option, environment_variable(variable));
}

std::vector<Parameter> with_connection(std::vector<Parameter> parameters) {
  constexpr auto option = Parameter::Kind::option;
  parameters.push_back({option, "--ledger", "The ledger, instead of $SPILLWAY_LEDGER", "URL"});
  parameters.push_back({option, "--key", "Your private key, instead of $SPILLWAY_KEY", "FILE"});
  parameters.push_back({option, "--ca-file", "A private CA, instead of $SPILLWAY_CA_FILE", "FILE"});
  return parameters;
}

std::string key_path(const Arguments& arguments) {
  return setting(arguments, "--key", "SPILLWAY_KEY");
}

SecretKey caller_key(const Arguments& arguments) {
  const std::string key = key_path(arguments);
  if (key.empty()) {
    throw Failure{Reason::unauthenticated, "no key is named",
                  "set SPILLWAY_KEY to the path of your private key, or pass --key"};
  }
  return must(read_secret_key(key));
}

Lineage lineage_for(const ledger::Party& caller, const Arguments& arguments) {
  if (caller.delegation) return caller.delegation->tenant_keys;
  return lineage_of(caller.key, must(read_handovers(key_path(arguments), caller.key)));
}

Lineage caller_if_known(const Arguments& arguments) {
  const auto key = read_secret_key(key_path(arguments));
  if (!key) return {};
  return lineage_for(connect(arguments).whoami().value_or(ledger::Party{.key = key->public_key()}),
                     arguments);
}

ledger::Endpoint endpoint_of(const Arguments& arguments) {
  ledger::Endpoint endpoint{.url = setting(arguments, "--ledger", "SPILLWAY_LEDGER"),
                            .ca_file = setting(arguments, "--ca-file", "SPILLWAY_CA_FILE")};
  if (endpoint.url.empty()) {
    throw Failure{Reason::invalid, "no ledger is named",
                  "set SPILLWAY_LEDGER to its URL, or pass --ledger"};
  }
  return endpoint;
}

ledger::Client connect(const Arguments& arguments, Caller caller) {
  ledger::Endpoint endpoint = endpoint_of(arguments);
  if (caller == Caller::anyone) return {std::move(endpoint), std::nullopt};
  return {std::move(endpoint), caller_key(arguments)};
}

bool Patience::pause_after(const Error& error) {
  if (error.reason != Reason::unavailable) return false;
  if (!down_since_) down_since_ = steady_clock::now();
  const auto outage = std::chrono::duration_cast<Millis>(steady_clock::now() - *down_since_);
  if (outage >= (reached_ ? outage_max_ : first_outage_max_)) return false;
  if (!std::exchange(told_, true)) say(error.cause + "; trying again");
  std::this_thread::sleep_for(std::clamp(outage / 2, pause_min, pause_max));
  return true;
}

void Patience::answered() {
  reached_ = true;
  down_since_.reset();
}

void Cursors::pass(const std::string& cursor) {
  if (hashes_.size() < pages_max && hashes_.insert(std::hash<std::string>{}(cursor)).second) return;
  throw Failure{Reason::invalid,
                fmt::format("the ledger's list repeats a page, or has over {} pages", pages_max),
                "check that no proxy caches its answers, or ask for less"};
}

void Pace::wait() {
  std::this_thread::sleep_until(next_);
  next_ = steady_clock::now() + pause_min;
}

}  // namespace spillway::cli
