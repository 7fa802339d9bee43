// spillway submit
#include "cli/submit/commands.hpp"
#include "cli/submit/post.hpp"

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
  return submit_draft(draft);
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
