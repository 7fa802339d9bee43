// All that a tenant asks of `spillway submit`, from its command line, environment and files.
#pragma once

#include <memory>

#include "adapters/sbatch/sbatch.hpp"
#include "cli/choice.hpp"
#include "cli/transfer/upload.hpp"
#include "core/request/secrets.hpp"

namespace spillway::cli {

inline constexpr std::chrono::days usual_lifetime{7};

struct Order {
  Arguments options;
  sbatch::Submission job;
  std::string site;     // Empty for the cheapest.
  std::string any_gpu;  // A manifest's name for its GPUs, if it gives them no type.
  std::optional<Seconds> lifetime;
  std::optional<Money> ceiling;
  std::optional<Money> budget;  // For a workflow.
  Variables secrets;
  std::unique_ptr<Upload> upload;
  std::string intent;
  Lineage tenant;  // Its keys, by which a site knows it. Empty if they are not known.
  Patience patience = Patience::brief();

  void tell(const std::vector<std::string>& notices) const;
};

sbatch::Environment environment();

// Ours, beside sbatch's.
std::vector<Parameter> own_parameters();
Parameter workload_option();
sbatch::CommandLine read_command_line(const std::vector<std::string>& words);
Order read_order(const sbatch::CommandLine& line);

// Binds each dependency to its job's request, and the order to that job's site.
void resolve_dependencies(Order& order, ledger::Client& client);

Choice choose(const Order& order, std::span<const ledger::Offer> offers);
Timestamp expiry_of(const Order& order, Timestamp now);

// Tells the order's notices. If it asks only for a dry run, shows that and returns true.
bool ends_in_dry_run(Order& order);

}  // namespace spillway::cli
