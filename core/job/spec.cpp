#include "core/job/spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/crypto/crypto.hpp"
#include "core/job/containers.hpp"

namespace spillway {
namespace {

// Keeps the first of many checks that fails.
class Checks {
 public:
  void require(bool holds, std::string cause, std::string fix, Reason reason = Reason::invalid) {
    if (!holds && result_) result_ = fail(reason, std::move(cause), std::move(fix));
  }

  void count(std::string_view what, std::optional<std::int64_t> value, std::int64_t least,
             std::int64_t most) {
    if (!value || (*value >= least && *value <= most)) return;
    require(false, fmt::format("{} cannot be {}", what, *value),
            fmt::format("ask for {} to {}", least, most));
  }

  void size(std::string_view what, std::size_t bytes, std::size_t bytes_max) {
    if (bytes <= bytes_max) return;
    require(false, fmt::format("{} has {} bytes", what, bytes),
            fmt::format("keep it within {}", bytes_max), Reason::too_large);
  }

  // Slurm takes C strings, and JSON carries only UTF-8.
  void text(std::string_view what, std::string_view value) {
    if (value.empty() || (!value.contains('\0') && is_utf8(value))) return;
    require(false, fmt::format("{} holds a NUL or is not UTF-8", what), "write it as UTF-8 text");
  }

  void label(std::string_view what, std::string_view value, std::size_t bytes_max) {
    size(what, value.size(), bytes_max);
    if (!result_) return;
    text(what, value);
    if (printable(value) == value) return;
    require(false, fmt::format("{} holds a control character: {}", what, in_quotes(value)),
            "remove it");
  }

  [[nodiscard]] const Result<void>& result() const { return result_; }

 private:
  Result<void> result_;
};

void check_gpus(Checks& checks, const Gpus& gpus) {
  checks.count("the number of GPUs", gpus.count, 1, limits::per_node);
  checks.label("the GPU type", gpus.type, limits::label_bytes);
  // Slurm would read either as the start of a further request.
  checks.require(gpus.type.find_first_of(",:") == std::string::npos,
                 fmt::format("{} cannot be a GPU type", in_quotes(gpus.type)), "name one type");
  checks.require(gpus.per != Per::cpu && gpus.per != Per::gpu,
                 "GPUs are asked for per node, job, task or socket", "");
}

void check_placement(Checks& checks, const Placement& placement) {
  checks.count("sockets per node", placement.sockets_per_node, 1, limits::per_node);
  checks.count("threads per core", placement.threads_per_core, 1, limits::per_node);
  checks.count("tasks per socket", placement.tasks_per_socket, 1, limits::per_node);
  checks.count("tasks per core", placement.tasks_per_core, 1, limits::per_node);
  checks.count("tasks per GPU", placement.tasks_per_gpu, 1, limits::per_node);
  checks.label("the hint", placement.hint, limits::label_bytes);
  checks.label("the distribution", placement.distribution, limits::label_bytes);
  checks.label("the GPU binding", placement.gpu_bind, limits::label_bytes);
  checks.label("the GRES flags", placement.gres_flags, limits::label_bytes);
}

void check_resources(Checks& checks, const Resources& asked) {
  checks.count("the number of nodes", asked.nodes, 1, limits::nodes);
  checks.count("the largest number of nodes", asked.nodes_max, asked.nodes.value_or(1),
               limits::nodes);
  checks.count("the number of tasks", asked.tasks, 1, limits::tasks);
  checks.count("tasks per node", asked.tasks_per_node, 1, limits::per_node);
  checks.count("CPUs per task", asked.cpus_per_task, 1, limits::per_node);
  checks.count("CPUs per GPU", asked.cpus_per_gpu, 1, limits::per_node);
  checks.count("the time limit in minutes", asked.minutes, 0, limits::minutes);
  checks.label("the constraint", asked.constraint, limits::label_bytes);
  check_placement(checks, asked.placement);
  checks.require(!asked.cpus_per_gpu || !asked.cpus_per_task,
                 "--cpus-per-gpu and --cpus-per-task exclude each other", "keep one of them");
  if (asked.memory) {
    checks.count("memory in MiB", asked.memory->mib, 0, limits::memory_mib);
    checks.require(is_one_of(asked.memory->per, Per::node, Per::cpu, Per::gpu),
                   "memory is asked for per node, CPU or GPU", "");
  }
  checks.require(asked.more_gpus.size() <= (asked.gpus ? 4 : 0),
                 "GPUs are counted in too many ways", "");
  for (const Gpus& gpus : asked.more_gpus) check_gpus(checks, gpus);
  if (asked.gpus) {
    check_gpus(checks, *asked.gpus);
  } else if (!asked.placement.tasks_per_gpu) {
    checks.require(!asked.cpus_per_gpu && (!asked.memory || asked.memory->per != Per::gpu),
                   "CPUs or memory are asked for per GPU, but no GPU is", "add --gpus");
  }
  if (!checks.result()) return;
  const auto implied = spelled_out(asked);
  if (!implied) return checks.require(false, implied.error().cause, implied.error().fix);
  checks.count("the implied number of tasks", implied->tasks, 1, limits::tasks);
  if (implied->gpus)
    checks.count("the implied number of GPUs", implied->gpus->count, 1, limits::per_node);
}

bool is_variable_name(std::string_view name) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, plain);
}

void check_containers(Checks& checks, const JobSpec& spec) {
  checks.count("the number of images", std::ssize(spec.images), 0, limits::images);
  if (!checks.result()) return;
  // A site compares its lists with this very text.
  for (const std::string& image : images_of(spec)) {
    checks.require(full_image_name(image) == image,
                   fmt::format("{} is not an image's full name", in_quotes(image)),
                   "write it as docker.io/library/busybox:stable");
  }
  if (!spec.container) return;
  const auto& [image, runs, workdir] = *spec.container;
  checks.label("the container's working folder", workdir, limits::path_bytes);
  checks.require(workdir.empty() || workdir.starts_with('/'),
                 "the container's working folder is a relative path", "start it with /");
  checks.require(runs != Runs::command || !spec.arguments.empty(), "the container has no command",
                 "give one, or run the image's entrypoint");
  checks.require(runs == Runs::script || spec.script.data.empty(),
                 "the job has both a script and a container's command", "keep one of them");
}

void check_command(Checks& checks, const JobSpec& spec) {
  const bool needs_script = !spec.container || spec.container->runs == Runs::script;
  const std::string& script = spec.script.data;
  checks.size("the script", script.size(), limits::script_bytes);
  checks.require(!needs_script || script.starts_with("#!"), "the script does not start with #!",
                 "make its first line name an interpreter, such as #!/bin/bash");
  checks.require(!script.contains('\0'), "the script holds a NUL byte", "save it as UTF-8 text");

  std::size_t bytes = 0;
  for (const std::string& argument : spec.arguments) {
    bytes += argument.size() + 1;
    checks.text("an argument", argument);
  }
  checks.size("the list of arguments", bytes, limits::arguments_bytes);
}

void check_variables(Checks& checks, const JobSpec& spec) {
  std::size_t name_bytes = 0;
  std::size_t value_bytes = 0;
  const auto check = [&](const std::string& name, const std::string& value) {
    name_bytes += name.size();
    value_bytes += value.size();
    checks.require(is_variable_name(name),
                   fmt::format("{} cannot name a variable", in_quotes(name)),
                   "use letters, digits and '_'");
    checks.size("a variable's value", value.size(), limits::variable_bytes);
  };
  for (const auto& [name, value] : spec.environment) {
    check(name, value);
    checks.text("a variable's value", value);
  }
  for (const auto& [name, sealed] : spec.secrets) {
    check(name, sealed.data);
    checks.require(
        !spec.environment.contains(name),
        fmt::format("{} is a secret, but --export would send it in the clear", in_quotes(name)),
        "take it out of --export");
  }
  checks.count("the number of variables", std::ssize(spec.environment) + std::ssize(spec.secrets),
               0, limits::variables);
  checks.size("the list of variables' names", name_bytes, limits::variable_names_bytes);
  checks.size("the environment", name_bytes + value_bytes, limits::environment_bytes);
}

void check_path(Checks& checks, std::string_view what, const std::string& path,
                const JobSpec& spec) {
  checks.label(what, path, limits::path_bytes);
  if (!spec.site_folder.empty()) return;
  checks.require(stays_inside(path) || path == "/dev/null",
                 fmt::format("{} {} lies outside the job's folder", what, in_quotes(path)),
                 "use a relative path without '..'");
  checks.require(!path.ends_with('/'), fmt::format("{} {} is a folder", what, in_quotes(path)),
                 "add a file's name");
  const bool has_name = path.contains('%') && path.contains('x');
  checks.require(
      !has_name || stays_inside(spec.name),
      fmt::format("the name {} would take {} outside the job's folder", in_quotes(spec.name), what),
      "use a name without '..' or a leading '/'");
}

void check_workflow(Checks& checks, const JobSpec& spec) {
  checks.label("the folder at the site", spec.site_folder, limits::path_bytes);
  checks.require(
      spec.site_folder.empty() || (spec.site_folder.starts_with('/') && spec.folder.empty()),
      "a folder at the site is an absolute path, and takes the place of the working folder", "");
  if (!spec.workflow) return;
  checks.require(!spec.array, "a workflow's head cannot be an array", "submit each head by itself");
  checks.require(!spec.container, "a workflow's head cannot run in an image",
                 "leave out --image here, and give it to the jobs that the head submits");
}

void check_conditions(Checks& checks, const Conditions& conditions) {
  checks.count("the number of dependencies", std::ssize(conditions.dependencies), 0,
               limits::dependencies);
  for (const Dependency& each : conditions.dependencies) {
    checks.label("a dependency's job", each.job, limits::label_bytes);
    checks.label("a dependency's request", each.request, limits::label_bytes);
    checks.count("a dependency's task", each.task, 0, limits::array_index);
    checks.count("a dependency's delay in minutes", each.minutes, 0, limits::minutes);
  }
}

void check_rerun(Checks& checks, const JobSpec& spec) {
  checks.require(
      !spec.rerun_of || (is_plain_job_id(spec.rerun_of->job) && is_sha256(spec.rerun_of->request)),
      "a rerun names its first job by id and digest", "");
  checks.require(spec.whole_array.empty() || (spec.array && parse_indexes(spec.whole_array)),
                 "only an array is part of a whole array, which is a list of indexes", "");
  for (const auto& [name, earlier] : spec.sealed_for) {
    checks.label("an earlier request's id", earlier.request_id, limits::label_bytes);
    checks.require(spec.secrets.contains(name) && is_sha256(earlier.request),
                   "only a secret is sealed for an earlier request, which has a digest", "");
  }
}

}  // namespace

bool is_plain_job_id(std::string_view id) {
  return !id.empty() && id.size() <= job_id_bytes_max && id[0] != '-' &&
         std::ranges::all_of(id,
                             [](unsigned char each) { return std::isalnum(each) || each == '-'; });
}

Result<void> check_spec(const JobSpec& spec) {
  Checks checks;
  checks.label("the job's name", spec.name, limits::label_bytes);
  checks.label("the project", spec.project, limits::label_bytes);
  checks.label("the priority class", spec.priority_class, limits::label_bytes);
  checks.label("the partition", spec.partition, limits::label_bytes);
  check_command(checks, spec);
  check_containers(checks, spec);
  check_resources(checks, spec.resources);
  check_variables(checks, spec);
  check_conditions(checks, spec.conditions);
  check_workflow(checks, spec);
  check_rerun(checks, spec);
  checks.require(spec.max_cost.value_or(Money{}) >= Money{}, "--max-cost cannot be negative", "");
  check_path(checks, "the output path", spec.output, spec);
  check_path(checks, "the error path", spec.error, spec);
  check_path(checks, "the input path", spec.input, spec);
  checks.label("the working folder", spec.folder, limits::path_bytes);
  checks.require(stays_inside(spec.folder), "the working folder lies outside the job's",
                 "use a relative path without '..'");
  if (spec.inputs) {
    const auto& pages = spec.inputs->pages;
    checks.count("the file list's number of pages", std::ssize(pages), 1, limits::file_list_pages);
    checks.require(std::ranges::all_of(pages, is_sha256), "a file list lists SHA-256 hashes in hex",
                   "");
  }
  if (spec.signal) {
    checks.count("the signal", spec.signal->number, 1, 64);
    checks.count("the signal's lead in seconds", spec.signal->seconds_before, 0, 65535);
  }
  const auto tasks = parse_indexes(spec.array ? spec.array->indexes : "0");
  if (!tasks) return fail(tasks.error());
  if (spec.array)
    checks.count("the array's throttle", spec.array->throttle, 0, limits::array_index);
  checks.count("the number of runs", spec.runs, 1, limits::runs / std::ssize(*tasks));
  return checks.result();
}

bool stays_inside(std::string_view path) {
  // Slurm drops backslashes from a pattern.
  std::string plain = fmt::format("/{}/", path);
  std::erase(plain, '\\');
  return !plain.contains("/../") && (path.empty() || !plain.starts_with("//"));
}

std::string to_string(const Dependency& dependency) {
  std::string text = fmt::format("{}:{}", name_of(dependency.kind), dependency.job);
  if (dependency.task) text += fmt::format("_{}", *dependency.task);
  if (dependency.minutes > 0) text += fmt::format("+{}", dependency.minutes);
  return text;
}

Result<std::vector<TaskIndex>> parse_indexes(std::string_view text) {
  std::vector<TaskIndex> indexes;
  for (std::size_t from = 0; from <= text.size();) {
    const std::size_t comma = std::min(text.find(',', from), text.size());
    const std::string_view part = text.substr(from, comma - from);
    from = comma + 1;

    const std::size_t colon = std::min(part.find(':'), part.size());
    const std::size_t dash = std::min(part.find('-'), colon);
    const auto first = parse_integer(part.substr(0, dash));
    const auto last =
        dash == colon ? first : parse_integer(part.substr(dash + 1, colon - dash - 1));
    const auto step = colon == part.size() ? 1 : parse_integer(part.substr(colon + 1));
    if (!first || !last || !step || *first > *last || *step < 1) {
      return fail(Reason::invalid, fmt::format("{} is not a range of indexes", in_quotes(part)),
                  "write a list such as 0-9,20,30-50:5");
    }
    const std::int64_t count = (*last - *first) / *step;
    if (*last > limits::array_index || count >= limits::array_tasks - std::ssize(indexes)) {
      return fail(Reason::too_large, fmt::format("the array {} is too large", in_quotes(text)),
                  fmt::format("use at most {} tasks, with indexes up to {}", limits::array_tasks,
                              limits::array_index));
    }
    for (std::int64_t each = 0; each <= count; ++each) indexes.push_back(*first + each * *step);
  }
  std::ranges::sort(indexes);
  indexes.erase(std::ranges::unique(indexes).begin(), indexes.end());
  return indexes;
}

std::string format_indexes(const std::vector<TaskIndex>& sorted) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
    while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", sorted[first]);
    if (last > first) text += fmt::format("-{}", sorted[last]);
  }
  return text;
}

std::vector<TaskIndex> tasks_of(const JobSpec& spec) {
  return spec.array ? parse_indexes(spec.array->indexes).value() : std::vector<TaskIndex>{0};
}

void describe(Json& json, Array& array) {
  json.field("indexes", array.indexes);
  json.sparse("throttle", array.throttle);
}

void describe(Json& json, Signal& signal) {
  json.field("number", signal.number);
  json.field("seconds_before", signal.seconds_before);
  json.sparse("batch_only", signal.batch_only);
}

void describe(Json& json, Dependency& dependency) {
  json.field("kind", dependency.kind);
  json.field("job", dependency.job);
  json.field("request", dependency.request);
  json.sparse("task", dependency.task);
  json.sparse("minutes", dependency.minutes);
}

void describe(Json& json, Conditions& conditions) {
  json.object();
  json.sparse("dependencies", conditions.dependencies);
  json.sparse("singleton", conditions.singleton);
  json.sparse("any", conditions.any);
  json.sparse("begin", conditions.begin);
  json.sparse("held", conditions.held);
}

void describe(Json& json, Inputs& inputs) {
  json.field("manifest", inputs.pages);
  json.field("files", inputs.files);
  json.field("bytes", inputs.bytes);
}

void describe(Json& json, Container& container) {
  json.field("image", container.image);
  json.field("runs", container.runs);
  json.sparse("workdir", container.workdir);
}

void describe(Json& json, Rerun& rerun) {
  json.field("job", rerun.job);
  json.field("request", rerun.request);
}

void describe(Json& json, SealedFor& earlier) {
  json.field("request_id", earlier.request_id);
  json.field("request", earlier.request);
}

void describe(Json& json, JobSpec& spec) {
  json.sparse("name", spec.name);
  json.sparse("project", spec.project);
  json.sparse("class", spec.priority_class);
  json.sparse("partition", spec.partition);
  json.field("script", spec.script);
  json.sparse("arguments", spec.arguments);
  json.sparse("environment", spec.environment);
  json.field("resources", spec.resources);
  json.sparse("array", spec.array);
  json.sparse("output", spec.output);
  json.sparse("error", spec.error);
  json.sparse("requeue", spec.requeue);
  json.sparse("signal", spec.signal);
  json.sparse("input", spec.input);
  json.sparse("folder", spec.folder);
  json.sparse("secrets", spec.secrets);
  json.sparse("conditions", spec.conditions);
  json.sparse("inputs", spec.inputs);
  json.sparse("append", spec.append);
  json.sparse("workflow", spec.workflow);
  json.sparse("site_folder", spec.site_folder);
  json.sparse("market_ids", spec.market_ids);
  json.sparse("container", spec.container);
  json.sparse("images", spec.images);
  json.sparse("max_cost", spec.max_cost);
  json.sparse("runs", spec.runs);
  json.sparse("rerun_of", spec.rerun_of);
  json.sparse("whole_array", spec.whole_array);
  json.sparse("sealed_for", spec.sealed_for);
}

}  // namespace spillway
