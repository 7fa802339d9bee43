// What a site signs to say where its chain of records ends, so that an export can be proved whole
// before its month is closed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/billing/usage.hpp"
#include "core/crypto/handover.hpp"

namespace spillway {

struct SignedHead {
  std::string ledger;
  std::string site;
  std::string tenant;  // Empty for the site's whole chain.
  Timestamp at;        // The site had signed no further record by then.
  ChainHead last;      // By the site's `seq`, also for a tenant.
  std::map<std::string, std::int64_t> open_months;  // How many records are billed in each.
  std::vector<std::string> handovers;               // All of the site's.
};
void describe(Json& json, SignedHead& head);

std::string sign_head(const SignedHead& head, const SecretKey& key);

// The head, if one of the keys signed it, or one that they handed over to.
Result<SignedHead> open_head(std::string_view compact, Lineage keys);
Result<SignedHead> peek_head(std::string_view compact);

}  // namespace spillway
