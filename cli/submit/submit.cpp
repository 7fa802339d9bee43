// spillway submit
#include <fmt/core.h>

#include "cli/jobs/wait.hpp"
#include "cli/submit/commands.hpp"
#include "cli/submit/post.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

int submit(const Arguments& arguments) {
  const auto line = read_command_line(arguments.unparsed);
  if (line.help || line.version) {
    print(line.help ? arguments.help : version_line);
    return 0;
  }
  JobDraft draft = read_draft(line);
  if (ends_in_dry_run(draft)) return 0;
  auto client = connect(draft.options);
  const ledger::Job job = post(draft, client);
  const bool json = draft.options.has("--json");
  if (json && draft.job.wait) {  // Standard output holds one document: the job as it ended.
    draft.tell({fmt::format("waiting for job {}", job.id)});
  } else {
    announce(job, (json ? to_json(job, Layout::indented) : printable(job.id)) + "\n");
  }
  return draft.job.wait ? await_job(client, {job.id}, json) : 0;
}

}  // namespace

Command submit_command() {
  auto parameters = own_parameters();
  parameters.insert(parameters.begin(),
                    {flag, "--wait", "Wait for the job's end, and exit as `wait` does", "", 'W'});
  return {.name = "submit",
          .summary = "Post a batch script or a Kubernetes manifest as a job, and print its id",
          .parameters = parameters,
          .example = "spillway submit --time=30 --mem=4G --send input.dat job.sh input.dat",
          .run = submit,
          .details =
              "spillway submit [OPTIONS] [SBATCH OPTIONS] FILE [ARGS]\n\n"
              "Both kinds of option may be mixed before FILE. They override SBATCH_* "
              "variables,\nwhich override the script's #SBATCH lines. With no FILE, or "
              "with -, the script is read\nfrom standard input; --wrap=COMMAND needs none.",
          .parses_itself = true};
}

}  // namespace spillway::cli
