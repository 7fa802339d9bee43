// Checks a site's records with nothing but its public key.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "core/usage.hpp"

namespace spillway {

// A whole chain has every record of the site; a tenant's chain has all of one tenant's. Records of
// a single tenant may be either, and count as whole while `seq` has no gap.
enum class Coverage { site, tenant };
constexpr auto names_of(Coverage) { return words("site", "tenant"); }

class Audit {
 public:
  explicit Audit(PublicKey site_key) : key_(site_key) {}

  // Takes the next record. It checks the signature, both sequences and hashes, that the amounts
  // follow from the quantities and prices, and that the job stays under its ceiling.
  Result<UsageRecord> add(std::string_view compact);

  [[nodiscard]] Coverage coverage() const { return coverage_; }
  [[nodiscard]] const ChainHead& head() const { return head_; }

 private:
  struct Run {
    Quantities quantities;
    Money total;
  };

  Result<void> check_links(const UsageRecord& record);
  Result<void> check_amounts(const UsageRecord& record);

  PublicKey key_;
  Coverage coverage_ = Coverage::site;
  std::int64_t first_gap_ = 0;
  std::string origin_;
  ChainHead head_;
  std::map<std::string, ChainHead> tenant_heads_;
  std::map<std::tuple<Digest, TaskIndex, std::int64_t>, Run> open_runs_;
  std::map<Digest, Money> job_totals_;
};

}  // namespace spillway
