#include "cli/framework/connection.hpp"

#include "adapters/files/keys.hpp"

namespace spillway::cli {

std::vector<Parameter> with_connection(std::vector<Parameter> parameters) {
  constexpr auto option = Parameter::Kind::option;
  parameters.push_back({option, "--ledger", "The ledger, instead of $SPILLWAY_LEDGER", "URL"});
  parameters.push_back({option, "--key", "Your private key, instead of $SPILLWAY_KEY", "FILE"});
  parameters.push_back({option, "--ca-file", "A private CA, instead of $SPILLWAY_CA_FILE", "FILE"});
  parameters.push_back({option, "--profile", "One of the profiles that `setup` made", "NAME"});
  return parameters;
}

std::string key_path(const Arguments& arguments) {
  return setting_of(arguments, key_setting).value;
}

std::vector<std::string> all_key_paths(const Arguments& arguments) {
  std::vector<std::string> paths{key_path(arguments)};
  for (const auto& [name, profile] : all_profiles()) {
    if (profile.contains(key_setting.key)) paths.push_back(profile.at(key_setting.key));
  }
  return paths;
}

SecretKey caller_key(const Arguments& arguments) {
  const std::string key = key_path(arguments);
  if (key.empty()) {
    throw Failure{Reason::unauthenticated, "no key is named",
                  "run 'spillway setup LEDGER_URL', set SPILLWAY_KEY to the path of your private "
                  "key, or pass --key"};
  }
  return must(read_secret_key(key));
}

Lineage lineage_for(const ledger::Party& caller, const Arguments& arguments) {
  if (caller.delegation) return caller.delegation->tenant_keys;
  return lineage_of(caller.key, must(read_handovers(key_path(arguments), caller.key)));
}

std::optional<ledger::Party> party_if_known(const Arguments& arguments) {
  const auto key = read_secret_key(key_path(arguments));
  if (!key) return std::nullopt;
  return connect(arguments).whoami().value_or(ledger::Party{.key = key->public_key()});
}

Lineage caller_if_known(const Arguments& arguments) {
  const auto party = party_if_known(arguments);
  return party ? lineage_for(*party, arguments) : Lineage{};
}

ledger::Endpoint endpoint_of(const Arguments& arguments) {
  ledger::Endpoint endpoint{.url = setting_of(arguments, ledger_setting).value,
                            .ca_file = setting_of(arguments, ca_setting).value};
  if (endpoint.url.empty()) {
    throw Failure{
        Reason::invalid, "no ledger is named",
        "run 'spillway setup LEDGER_URL', set SPILLWAY_LEDGER to its URL, or pass --ledger"};
  }
  return endpoint;
}

ledger::Client connect(const Arguments& arguments, Caller caller) {
  ledger::Endpoint endpoint = endpoint_of(arguments);
  if (caller == Caller::anyone) return {std::move(endpoint), std::nullopt};
  return {std::move(endpoint), caller_key(arguments)};
}

}  // namespace spillway::cli
