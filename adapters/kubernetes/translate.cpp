#include "adapters/kubernetes/translate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/kubernetes/groups.hpp"
#include "adapters/kubernetes/script.hpp"
#include "adapters/sbatch/sbatch.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

// Text that is pasted from a web page has them, and they look like the blanks that YAML needs.
std::unexpected<Error> with_no_break_hint(Error error, std::string_view bytes) {
  const std::size_t found = bytes.find("\u00a0");
  if (found == std::string_view::npos || error.reason == Reason::too_large) return fail(error);
  error.fix += fmt::format("{}line {} has a no-break space, which to YAML is no blank",
                           error.fix.empty() ? "" : "; ",
                           1 + std::ranges::count(bytes.substr(0, found), '\n'));
  return fail(error);
}

}  // namespace

bool is_manifest(std::string_view bytes, std::string_view file) {
  if (without_bom(bytes).starts_with("#!")) return false;
  const std::string name = lower_case(file);
  return name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json") ||
         (bytes.contains("apiVersion") && !bytes.contains("#SBATCH"));
}

Result<Translation> translate(std::string_view bytes, std::string_view file,
                              std::string_view workload) try {
  Reading reading{printable(file)};
  const auto documents = read_documents(bytes, reading.file);
  if (!documents) return with_no_break_hint(documents.error(), bytes);
  const Objects objects = read_objects(*documents, reading);
  const Plan plan = plan_job(objects, reading.file, workload);
  std::string script = script_of(plan, directives_of(plan));

  auto job = sbatch::read_job({.file = "its script"}, script, {});
  if (job) job->spec.images = needs_of(script).images;
  if (auto checked = job ? check_spec(job->spec) : fail(job.error()); !checked) {
    checked.error().cause.insert(0, reading.file + ": ");
    return fail(checked.error());
  }
  return Translation{std::move(script), std::move(reading.notices)};
} catch (const Refusal& refusal) {
  return with_no_break_hint(refusal.error, bytes);
}

Needs needs_of(std::string_view script) {
  Needs needs;
  while (script.starts_with('#')) {
    const std::string_view line = script.substr(0, script.find('\n'));
    script.remove_prefix(std::min(line.size() + 1, script.size()));
    const auto after = [&](std::string_view start) { return trimmed(line.substr(start.size())); };
    if (line.starts_with(image_line)) needs.images.emplace_back(after(image_line));
    if (line.starts_with(gpu_line)) needs.any_gpu = after(gpu_line);
    if (line.starts_with(nodes_line)) needs.nodes = parse_integer(after(nodes_line)).value_or(0);
  }
  return needs;
}

}  // namespace spillway::kubernetes
