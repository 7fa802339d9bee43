// A command's way to the ledger.
#pragma once

#include "cli/framework/command.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/settings.hpp"
#include "core/crypto/handover.hpp"
#include "ledger/client/client.hpp"

namespace spillway::cli {

// The given parameters, and those that `connect` reads.
std::vector<Parameter> with_connection(std::vector<Parameter> parameters);

// Empty if none is named.
std::string key_path(const Arguments& arguments);

// That, and those of the other profiles.
std::vector<std::string> all_key_paths(const Arguments& arguments);

SecretKey caller_key(const Arguments& arguments);
template <class T>
T value_of(const std::string& option, const Result<T>& parsed) {
  if (parsed) return *parsed;
  throw Failure{parsed.error().reason, option + ": " + parsed.error().cause, parsed.error().fix};
}

// The keys by which a site may know the caller's tenant.
Lineage lineage_for(const ledger::Party& caller, const Arguments& arguments);

// For commands that also work without a key.
std::optional<ledger::Party> party_if_known(const Arguments& arguments);
Lineage caller_if_known(const Arguments& arguments);
ledger::Endpoint endpoint_of(const Arguments& arguments);

enum class Caller { known, anyone };  // Anyone needs no key.
ledger::Client connect(const Arguments& arguments, Caller caller = Caller::known);

}  // namespace spillway::cli
