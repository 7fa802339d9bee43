#include "cli/submit/container_options.hpp"

#include <fmt/format.h>

#include <set>

#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

// A password must not go to a registry that it is not for.
std::string registry_meant(std::string_view named, const JobSpec& spec) {
  std::set<std::string> registries;
  for (const std::string& image : images_of(spec)) registries.emplace(registry_of(image));
  if (named.empty() && registries.size() == 1) return *registries.begin();
  if (registries.contains(lower_case(named))) return lower_case(named);
  if (registries.empty())
    throw Failure{Reason::invalid, "--pull-secret is for a job that has an image", "add --image"};
  throw Failure{Reason::invalid,
                fmt::format("--pull-secret must name one of the job's registries: {}",
                            fmt::join(registries, ", ")),
                fmt::format("write {}=NAME, where the variable NAME holds USER:PASSWORD",
                            *registries.begin())};
}

// No message shows a value, nor what may be one.
void read_pull_secrets(JobDraft& draft, const sbatch::Environment& variables) {
  JobSpec& spec = draft.job.spec;
  std::size_t count = 0;
  for (const std::string& word : draft.options.all("--pull-secret")) {
    const std::size_t equals = word.find('=');
    const auto login = variables.find(word.substr(equals + 1));
    if (login == variables.end() || !login->second.contains(':') || !is_utf8(login->second)) {
      throw Failure{Reason::invalid, "--pull-secret names no variable that holds USER:PASSWORD",
                    "export one, and give its name without a $"};
    }
    const std::string name = pull_secret_variable(count++);
    draft.secrets[name] = fmt::format(
        "{} {}", registry_meant(equals == std::string::npos ? "" : word.substr(0, equals), spec),
        login->second);
    spec.secrets[name] = {};  // Sealed once the site is known.
    spec.sealed_for.erase(name);
  }
}

}  // namespace

std::vector<Parameter> container_parameters() {
  return {{option, "--image", "Run the script inside this container image", "IMAGE"},
          {flag, "--entrypoint", "Run the image's own entrypoint, with the words after --"},
          {option, "--workdir", "The working folder inside the image", "PATH"},
          {option, "--pull-secret", "The variable with USER:PASSWORD for a private image",
           "[REGISTRY=]NAME"}};
}

sbatch::Submission read_entrypoint_job(const Arguments& options, sbatch::CommandLine line,
                                       const sbatch::Environment& variables) {
  if (!options.has("--image") || line.wrap) {
    throw Failure{Reason::invalid, "--entrypoint runs an image's own program, in place of a script",
                  "give --image, and no --wrap"};
  }
  const std::string image = value_of("--image", full_image_name(options.get("--image")));
  if (!line.file.empty()) line.arguments.insert(line.arguments.begin(), line.file);
  const std::string last = image.substr(image.rfind('/') + 1);
  line.file = last.substr(0, last.find_first_of(":@"));  // It names the job.
  sbatch::Submission job = must(sbatch::read_job(line, "#!/bin/sh\n", variables));
  job.spec.script = {};
  job.spec.container = {image, Runs::entrypoint};
  return job;
}

void read_container_options(JobDraft& draft, const sbatch::Environment& variables) {
  const Arguments& options = draft.options;
  auto& container = draft.job.spec.container;
  if (options.has("--image")) {
    if (!container) container.emplace();
    container->image = value_of("--image", full_image_name(options.get("--image")));
  }
  if (options.has("--workdir")) {
    if (!container) {
      throw Failure{Reason::invalid, "--workdir is a folder inside the image that --image names",
                    "use --chdir for a folder of the job's, or workingDir in a manifest"};
    }
    container->workdir = options.get("--workdir");
  }
  read_pull_secrets(draft, variables);
}

}  // namespace spillway::cli
