#include "cli/submit/paid_runs.hpp"

#include <fmt/core.h>

#include "adapters/files/environment.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr std::int64_t runs_in_workflow = 4;  // submitit requeues a job three times by default.

}  // namespace

std::optional<std::int64_t> read_runs(const Arguments& options) {
  const bool has_bound = options.has("--ceiling") || options.has("--max-cost");
  if (has_bound && options.has("--runs")) {
    throw Failure{Reason::invalid,
                  "--runs says what the job may cost, as --ceiling and --max-cost do",
                  "give one of them"};
  }
  const std::string text = options.get("--runs", environment_variable("SBATCH_RUNS"));
  if (has_bound || (text.empty() && !options.has("--runs"))) return std::nullopt;
  const auto runs = parse_integer(text);
  if (runs >= 1 && runs <= limits::runs) return runs;
  throw Failure{Reason::invalid,
                fmt::format("{} cannot be {}", options.has("--runs") ? "--runs" : "SBATCH_RUNS",
                            in_quotes(text)),
                fmt::format("give a number from 1 to {}", limits::runs)};
}

std::int64_t runs_for(JobDraft& draft, const Quote& quote, ledger::Client& client,
                      const std::optional<ledger::Party>& caller) {
  const JobSpec& spec = quote.spec;
  if (draft.runs) return *draft.runs;
  const bool is_child = caller && caller->delegation && !caller->delegation->head.empty();
  if (!is_child || draft.ceiling || spec.max_cost || draft.job.forbids_requeue ||
      (!spec.signal && !spec.requeue) || quote.ceiling == Money{})
    return 1;
  // The other half of the budget is left for the first runs of later jobs.
  const ledger::Balance budget = must(draft.retry([&] { return client.balance(); }));
  const Money room = budget.available - budget.held;
  return std::clamp<std::int64_t>(room.micros / 2 / quote.ceiling.micros, 1, runs_in_workflow);
}

Money ceiling_for(const Quote& quote, std::int64_t runs) {
  if (quote.ceiling.micros <= money_max.micros / runs) return {quote.ceiling.micros * runs};
  throw Failure{Reason::too_large, "the job could cost more than a ledger can hold",
                "ask for fewer --runs"};
}

}  // namespace spillway::cli
