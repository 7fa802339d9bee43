#include "cli/submit/paid_runs.hpp"

#include <fmt/core.h>

#include "adapters/files/environment.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr std::int64_t runs_in_workflow = 4;  // submitit requeues a job three times by default.

}  // namespace

void read_runs(JobDraft& draft) {
  const Arguments& options = draft.options;
  JobSpec& spec = draft.job.spec;
  const bool has_bound = options.has("--ceiling") || options.has("--max-cost");
  if (has_bound && options.has("--runs")) {
    throw Failure{Reason::invalid,
                  "--runs says what the job may cost, as --ceiling and --max-cost do",
                  "give one of them"};
  }
  if (has_bound) spec.runs.reset();
  const std::string text = options.get("--runs", environment_variable("SBATCH_RUNS"));
  draft.has_set_runs = has_bound || !text.empty();
  if (has_bound || (text.empty() && !options.has("--runs"))) return;
  const auto runs = parse_integer(text);
  if (runs < 1) {
    throw Failure{Reason::invalid,
                  fmt::format("{} cannot be {}", options.has("--runs") ? "--runs" : "SBATCH_RUNS",
                              in_quotes(text)),
                  "give 1 or more"};
  }
  spec.runs = runs > 1 ? runs : std::nullopt;
}

void add_runs_from_budget(Quote& quote, JobDraft& draft, ledger::Client& client) {
  JobSpec& spec = quote.spec;
  if (draft.has_set_runs || draft.job.forbids_requeue || (!spec.signal && !spec.requeue)) return;
  // A ledger that is older than the site would refuse the job.
  if (!supports(must(draft.retry([&] { return client.info(); })).features, Feature::runs)) return;
  // The other half of the budget is left for the first runs of later jobs.
  const ledger::Balance budget = must(draft.retry([&] { return client.balance(); }));
  const std::int64_t room = (budget.available - budget.held).micros / 2;
  const std::int64_t runs =
      std::min({quote.ceiling == Money{} ? runs_in_workflow : room / quote.ceiling.micros,
                runs_in_workflow, limits::runs / std::ssize(tasks_of(spec))});
  if (runs < 2) return;
  spec.runs = runs;
  quote.ceiling.micros *= runs;
}

}  // namespace spillway::cli
