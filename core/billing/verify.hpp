// Checks a site's records with nothing but its public key.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "core/billing/period.hpp"
#include "core/billing/signed_head.hpp"
#include "core/billing/statement.hpp"

namespace spillway {

// A whole chain has every record of the site; a tenant's chain has all of one tenant's. Records of
// a single tenant may be either, and count as whole while `seq` has no gap.
// With a statement, just the records that it covers will do, and with a head those of open months.
enum class Coverage { site, tenant, statement, months };
constexpr auto names_of(Coverage) { return words("site", "tenant", "statement", "months"); }

// The part of a record's check that needs no other record, and so can run on any thread.
struct Opened {
  Opened(std::string_view compact, const PublicKey& tried);
  PublicKey key;
  Result<UsageRecord> record;
  std::string hash;
};

// Adds a record's amount to its job's, and returns the sum. A job can get a record at any later
// time.
using JobTotals = std::function<Money(const UsageRecord&)>;
JobTotals totals_in_memory();

class UsageVerifier {
 public:
  // The site's first key, and any later one that no handover leads to. The statement must have been
  // opened with the same.
  explicit UsageVerifier(Lineage site_keys, std::optional<Statement> statement = {},
                         JobTotals totals = totals_in_memory());

  // Before the first record, in place of a statement. Without `months` the records must be the
  // whole chain. The head must have been opened with the site's keys.
  Result<void> hold_against(SignedHead head, const std::optional<Periods>& months);

  // Takes the next record. It checks the signature, both sequences and hashes, that the amounts
  // follow from the quantities and prices, and that the job stays under its ceiling.
  Result<UsageRecord> add(std::string_view compact) { return add(compact, {compact, key()}); }
  Result<UsageRecord> add(std::string_view compact, Opened opened);

  // After the last record: whether they are all that the statement covers, and add up to it.
  [[nodiscard]] Result<void> finish() const;

  // After `finish`: whether a statement or a head proves that no record is missing at the end.
  [[nodiscard]] bool is_complete() const {
    return statement_ || (signed_head_ && head_.seq <= signed_head_->last.seq);
  }

  [[nodiscard]] Coverage coverage() const {
    if (months_) return Coverage::months;
    return gap_ ? Coverage::statement : coverage_;
  }
  [[nodiscard]] const PublicKey& key() const { return keys_.at(present_key_); }
  [[nodiscard]] const ChainHead& head() const { return head_; }

 private:
  Result<UsageRecord> follow_key(std::string_view compact, Result<UsageRecord> record);
  Result<void> check_against_head(const UsageRecord& record, const std::string& hash);
  [[nodiscard]] Result<void> finish_with_head() const;
  Result<void> check_origin(const UsageRecord& record);
  Result<void> check_links(const UsageRecord& record);
  Result<void> check_order(const UsageRecord& record);
  Result<void> check_history(const UsageRecord& record);

  Lineage keys_;
  std::size_t present_key_ = 0;
  std::optional<Statement> statement_;
  std::optional<SignedHead> signed_head_;
  std::optional<Periods> months_;
  std::map<std::string, std::int64_t> records_by_month_;  // Up to the head.
  bool has_met_head_ = false;
  Summary covered_;
  bool all_covered_ = true;
  std::optional<Error> gap_;  // The first. Only a file of nothing but covered records may have any.
  Coverage coverage_ = Coverage::site;
  std::int64_t first_gap_ = 0;
  std::string origin_;
  ChainHead head_;
  std::map<std::string, ChainHead> tenant_heads_;
  std::map<std::tuple<Digest, TaskIndex, std::int64_t>, Quantities> open_runs_;
  JobTotals job_totals_;
};

}  // namespace spillway
