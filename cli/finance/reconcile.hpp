// Holds signed records against the ledger's books. On a site's machine, more is held against them.
#pragma once

#include "cli/finance/selection.hpp"
#include "finance/reconcile.hpp"

namespace spillway::cli {

struct Reconciliation {
  std::int64_t records = 0;
  std::int64_t jobs = 0;
  std::optional<std::int64_t> runs;  // Unset if Slurm was not asked.
  std::vector<finance::Difference> differences;
};
void describe(Json& json, Reconciliation& found);

// Returns the exit status.
int print_reconciliation(const Arguments& arguments, const Reconciliation& found);

class Reconciler {
 public:
  explicit Reconciler(Selection selection) : selection_(std::move(selection)) {}

  // Of every month, since a job's cost has no period.
  [[nodiscard]] Selection everything() const {
    return {{selection_.query.site, selection_.query.tenant}};
  }

  void take(const UsageRecord& record);
  void compare_books(ledger::Client& client);

  Reconciliation found;

 protected:
  struct Charges {
    std::string id;
    Money amount;
    bool selected = false;
  };

  void differ(const std::string& job, std::string what) {
    found.differences.push_back({"ledger", job, std::move(what)});
  }

  Selection selection_;
  std::map<Digest, Charges> jobs_;
};

}  // namespace spillway::cli
