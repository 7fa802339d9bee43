// spillway submit
#include <fmt/core.h>

#include "cli/groups.hpp"
#include "cli/job.hpp"
#include "cli/post.hpp"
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
  Order order = read_order(line);
  if (ends_in_dry_run(order)) return 0;
  auto client = connect(order.options);
  const ledger::Job job = post(order, client);
  const bool json = order.options.has("--json");
  if (json && order.job.wait) {  // Standard output holds one document: the job as it ended.
    order.tell({fmt::format("waiting for job {}", job.id)});
  } else {
    announce(job, (json ? to_json(job, Layout::indented) : printable(job.id)) + "\n");
  }
  return order.job.wait ? await_job(client, {job.id}, json) : 0;
}

}  // namespace

Group submit_group() {
  auto parameters = own_parameters();
  parameters.insert(parameters.begin(),
                    {flag, "--wait", "Wait for the job's end, and exit as `wait` does", "", 'W'});
  return {
      .commands = {
          {.name = "submit",
           .summary = "Post a batch script or a Kubernetes manifest as a job, and print its id",
           .parameters = parameters,
           .example = "spillway submit --time=30 --mem=4G --send input.dat job.sh input.dat",
           .run = submit,
           .details = "spillway submit [OPTIONS] [SBATCH OPTIONS] FILE [ARGS]\n\n"
                      "Both kinds of option may be mixed before FILE. They override SBATCH_* "
                      "variables,\nwhich override the script's #SBATCH lines. With no FILE, or "
                      "with -, the script is read\nfrom standard input; --wrap=COMMAND needs none.",
           .parses_itself = true},
          translate_command()}};
}

}  // namespace spillway::cli
