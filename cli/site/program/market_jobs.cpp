#include "cli/site/program/market_jobs.hpp"

#include <fmt/core.h>

#include "cli/framework/output.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr std::int64_t page_jobs = 1000;

std::optional<SlurmJobId> newest_slurm_job(const MarketJob& job) {
  const auto& attempts = job.progress.attempts;
  return attempts.empty() ? std::nullopt : attempts.back().slurm_job();
}

}  // namespace

void describe_fields(Json& json, MarketJob& job) {
  Status& status = job.progress.reported;
  auto slurm_job = newest_slurm_job(job);
  json.field("id", job.row.id);
  json.field("market", job.row.market);
  json.field("tenant", job.row.tenant);
  json.field("user", job.row.user);
  json.field("slurm_job_id", slurm_job);
  json.field("name", job.row.name);
  json.field("partition", job.row.partition);
  json.field("state", status.state);
  describe_reason(json, status.reason, status.reason_code);
  json.field("earned", job.earned);
  json.field("currency", job.currency);
  json.field("posted_at", job.progress.posted_at);
  json.field("started_at", status.started_at);
  json.field("ended_at", status.ended_at);
}

std::string currency_on(Journal& journal, const std::string& market) {
  const auto offerings = intact(from_json<std::vector<Offering>>(journal.market(market).offerings));
  return offerings.empty() ? "" : offerings.back().currency;
}

void for_each_job(Journal& journal, const JobSearch& search,
                  const std::function<void(MarketJob)>& take) {
  std::map<std::string, std::string> currencies;
  for (std::int64_t after = 0;;) {
    const auto page = must(journal.read([&]() -> Result<std::vector<JobLabel>> {
      return journal.labels_after(after, page_jobs, search);
    }));
    if (page.empty()) return;
    after = page.back().number;
    for (const JobLabel& label : page) {
      auto job = journal.read([&]() -> Result<MarketJob> {
        auto stored = journal.job(label.digest);
        if (!stored) return fail(Reason::not_found, "it has just left the journal");
        if (!currencies.contains(label.market))
          currencies[label.market] = currency_on(journal, label.market);
        JobProgress progress = intact(progress_of(*stored), label.digest);
        return MarketJob{std::move(stored->row), std::move(progress),
                         journal.billed(label.digest).amount, currencies.at(label.market)};
      });
      job ? take(std::move(*job))
          : say(fmt::format("job {} is left out: {}", label.id, job.error().cause));
    }
  }
}

std::pair<MarketJob, std::optional<TaskIndex>> named_job(Journal& journal,
                                                         const Arguments& arguments) {
  const std::string name = arguments.get("JOB");
  const std::size_t mark = name.find('_');
  const std::string id = name.substr(0, mark);
  const auto task = mark == std::string::npos ? std::nullopt : parse_integer(name.substr(mark + 1));
  std::vector<MarketJob> found;
  if (!id.empty() && (task || mark == std::string::npos)) {
    for_each_job(journal, {.id = id}, [&](MarketJob job) {
      if (lower_case(arguments.get("--market", job.row.market)) == job.row.market)
        found.push_back(std::move(job));
    });
  }
  if (found.empty()) {
    throw Failure{
        Reason::not_found, fmt::format("the site has no job {}", in_quotes(name)),
        "give its id on the market; 'spillway site jobs --slurm ID' finds that from Slurm's"};
  }
  if (found.front().row.market != found.back().row.market) {
    throw Failure{Reason::invalid, fmt::format("both markets have a job {}", id),
                  "choose with --market ledger or --market chain"};
  }
  // A restored ledger may have given the id out again.
  return {std::move(found.back()), task};
}

std::string slurm_id_of(const MarketJob& job) {
  const auto id = newest_slurm_job(job);
  return id ? std::to_string(std::to_underlying(*id)) : "-";
}

}  // namespace spillway::cli
