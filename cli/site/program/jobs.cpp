// spillway site jobs and cancel
#include <fmt/core.h>

#include "cli/framework/output.hpp"
#include "cli/framework/wording.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "cli/site/program/journal_source.hpp"
#include "cli/site/program/market_jobs.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"

namespace spillway::cli {
namespace {

// "12", or "12_3" as squeue shows an array's task.
std::optional<std::int64_t> slurm_id_in(const Arguments& arguments) {
  if (!arguments.has("--slurm")) return std::nullopt;
  const std::string given = arguments.get("--slurm");
  const auto id = parse_integer(given.substr(0, given.find_first_of("_.")));
  if (id > 0 && std::in_range<std::uint32_t>(*id)) return id;
  throw Failure{Reason::invalid, fmt::format("{} is not the id of a Slurm job", in_quotes(given)),
                "give one such as 1234 or 1234_5"};
}

// On its node, an array's task has an id of its own.
bool has_slurm_id(Journal& journal, const MarketJob& job, SlurmJobId id) {
  if (std::ranges::count(job.progress.attempts, id, &Attempt::slurm_job) > 0) return true;
  const auto tasks = must(journal.read(
      [&] { return Result<decltype(journal.tasks({}))>{journal.tasks(job.row.digest)}; }));
  return std::ranges::any_of(tasks, [&](const auto& stored) {
    const auto task = from_json<Task>(stored.second);
    return task && std::ranges::count(task->runs(), id, &Run::id) > 0;
  });
}

}  // namespace

int list_jobs(const Arguments& arguments) {
  if (arguments.has("--tenant")) must(check_party_name(arguments.get("--tenant")));
  const auto slurm_id = slurm_id_in(arguments);
  const bool json = arguments.has("--json");
  Journal journal = journal_of(arguments);
  JsonArray array;
  Table table{{">ID", "TENANT", "USER", ">SLURM", "STATE", ">EARNED", "REASON"}};
  const JobSearch search{.tenant = arguments.get("--tenant"),
                         .mentioning = slurm_id ? fmt::format(":{},", *slurm_id) : ""};
  for_each_job(journal, search, [&](const MarketJob& job) {
    if (slurm_id && !has_slurm_id(journal, job, SlurmJobId{static_cast<std::uint32_t>(*slurm_id)}))
      return;
    if (json) return array.add(job);
    const Status& status = job.progress.reported;
    table.add({job.row.id, job.row.tenant, job.row.user.empty() ? "-" : job.row.user,
               slurm_id_of(job), std::string{name_of(status.state)},
               with_currency(job.earned, job.currency),
               with_code(status.reason, status.reason_code)});
  });
  if (json) {
    array.close();
  } else if (!table.empty()) {
    print(table.text());
  } else {
    print(slurm_id ? fmt::format("No job from the market has had the Slurm id {}.\n", *slurm_id)
                   : "The journal has no such job.\n");
  }
  return 0;
}

int cancel_job(const Arguments& arguments) {
  const std::string reason{trimmed(arguments.get("--reason"))};
  if (reason.empty() || reason.size() > limits::label_bytes || printable(reason) != reason ||
      !is_utf8(reason)) {
    throw Failure{
        Reason::invalid, fmt::format("{} cannot be a reason", in_quotes(reason)),
        fmt::format("tell the tenant why, in 1 to {} printable characters", limits::label_bytes)};
  }
  Journal journal = journal_of(arguments);
  const auto [job, task] = named_job(journal, arguments);
  print_answer(must(ask_daemon(
      state_dir(arguments),
      {.verb = Verb::cancel_job, .subject = job.row.digest, .value = reason, .task = task})));
  return 0;
}

}  // namespace spillway::cli
