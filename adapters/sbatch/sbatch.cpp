#include "adapters/sbatch/sbatch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/sbatch/options.hpp"
#include "adapters/sbatch/script.hpp"
#include "adapters/sbatch/words.hpp"
#include "core/base/text.hpp"

namespace spillway::sbatch {
namespace {

constexpr const char* command_line = "the command line";

// The options that say what to do instead of reading a script.
bool take_action(const Setting& setting, CommandLine& line) {
  const std::string_view name = setting.option->name;
  if (name == "wrap") line.wrap = setting.value;
  line.help = line.help || name == "help" || name == "usage";
  line.version = line.version || name == "version";
  return name == "wrap" || name == "help" || name == "usage" || name == "version";
}

void forget(std::vector<Setting>& settings, const Option* option) {
  std::erase_if(settings, [&](const Setting& each) { return each.option == option; });
}

// The last use of each option, from the weakest source to the strongest. Earlier uses are never
// looked at, so the command line can override a value that would be refused.
std::vector<Setting> in_effect(std::span<const Setting> script, const Environment& environment,
                               std::span<const Setting> line) {
  std::vector<Setting> settings;
  const auto use = [&](const Setting& setting) {
    forget(settings, setting.option);
    settings.push_back(setting);
  };
  std::ranges::for_each(script, use);
  for (const Option& option : all_options()) {
    const auto variable = environment.find(std::string{option.variable});
    if (option.variable.empty() || variable == environment.end()) continue;
    const auto& [name, value] = *variable;
    if (option.takes != Takes::nothing || value.empty() || lower_case(value) == "yes" ||
        parse_integer(value).value_or(0) != 0) {
      use({&option, value, name, true});
    } else {
      forget(settings, &option);
    }
  }
  std::ranges::for_each(line, use);
  return settings;
}

// Holds a job with this one setting against our limits, so that a fault is reported at its place.
Result<void> check_alone(const Setting& setting, const Draft& draft) {
  Draft alone;
  alone.environment = draft.environment;
  alone.spec.site_folder = draft.spec.site_folder;
  alone.setting = &setting;
  if (auto applied = setting.option->handling.apply(alone, setting.value); !applied) return applied;
  alone.spec.script.data = "#!";
  alone.spec.resources.gpus = alone.gpus.empty() ? Gpus{} : alone.gpus.front().second;
  alone.spec.resources.gpus->per = Per::node;  // Other ways depend on other options.
  if (!alone.memory.empty()) alone.spec.resources.memory = alone.memory.front().second;
  auto checked = check_spec(alone.spec);
  if (!checked) checked.error().cause = fmt::format("{}: {}", setting.where, checked.error().cause);
  return checked;
}

Result<void> apply_setting(const Setting& setting, Draft& draft) {
  const std::string_view name = setting.option->name;
  const Handling& handling = setting.option->handling;
  draft.setting = &setting;
  if (handling.fate == Fate::refused) {
    const bool takes_value = setting.option->takes == Takes::value;
    if (takes_value && setting.value.empty()) return {};
    const bool overridable = takes_value && setting.where != command_line;
    return fail(
        Reason::not_offered,
        fmt::format("{}: --{} is not supported: {}", setting.where, name, handling.reason),
        fmt::format(
            "{}{}", handling.fix,
            overridable ? fmt::format("; --{}= on the command line overrides it", name) : ""));
  }
  if (handling.fate == Fate::ignored) {
    draft.notice(fmt::format("--{} is ignored: {}", name, handling.reason));
    return handling.apply == nullptr ? Result<void>{} : handling.apply(draft, setting.value);
  }
  if (auto applied = handling.apply(draft, setting.value); !applied) {
    const auto& [reason, cause, fix] = applied.error();
    return fail(reason,
                fmt::format("{}: --{} {} {}", setting.where, name, in_quotes(setting.value), cause),
                fix);
  }
  return check_alone(setting, draft);
}

std::unexpected<Error> clash(const Setting& first, const Setting& second) {
  return fail(Reason::invalid,
              fmt::format("{}: --{} conflicts with --{} from {}", second.where, second.option->name,
                          first.option->name, first.where),
              "keep one of them");
}

const Setting* find_setting(std::span<const Setting> settings, std::string_view name) {
  const auto found =
      std::ranges::find(settings, name, [](const Setting& each) { return each.option->name; });
  return found == settings.end() ? nullptr : &*found;
}

// As in sbatch, a variable yields to another kind of memory option, even to one in the script.
Result<void> settle_memory(Draft& draft) {
  const auto from_variable = [](const auto& each) { return each.first->from_variable; };
  if (!std::ranges::all_of(draft.memory, from_variable)) std::erase_if(draft.memory, from_variable);
  if (draft.memory.size() > 1) return clash(*draft.memory[0].first, *draft.memory[1].first);
  if (!draft.memory.empty()) draft.spec.resources.memory = draft.memory.front().second;
  return {};
}

// All options count the same GPUs, so a type that one names holds for all.
Result<void> settle_gpus(Draft& draft) {
  Resources& resources = draft.spec.resources;
  std::string type;
  for (const auto& [setting, gpus] : draft.gpus) {
    if (type.empty()) type = gpus.type;
  }
  for (auto& [setting, gpus] : draft.gpus) {
    if (gpus.type.empty()) gpus.type = type;
    if (resources.gpus) {
      resources.more_gpus.push_back(gpus);
    } else {
      resources.gpus = gpus;
    }
  }
  auto consistent = spelled_out(resources);
  if (consistent) return {};
  const std::string where = draft.gpus.empty() ? "" : draft.gpus.back().first->where + ": ";
  return fail(Reason::invalid, where + consistent.error().cause, consistent.error().fix);
}

// As in sbatch, a hint yields to the options that say the same more exactly, and a layout with a
// fixed number of nodes gives the number of tasks.
void settle_placement(Draft& draft) {
  Resources& resources = draft.spec.resources;
  Placement& placement = resources.placement;
  if (!placement.hint.empty() && (placement.threads_per_core || placement.tasks_per_core)) {
    draft.notices.emplace_back("--hint is ignored beside --threads-per-core or --ntasks-per-core");
    placement.hint.clear();
  }
  if (!placement.hint.empty() && placement.hint != "multithread") placement.threads_per_core = 1;
  if (resources.tasks || !resources.nodes || resources.nodes_max || resources.tasks_per_node ||
      placement.tasks_per_gpu || (!placement.sockets_per_node && !placement.threads_per_core)) {
    return;
  }
  resources.tasks = *resources.nodes * placement.sockets_per_node.value_or(1) *
                    placement.threads_per_core.value_or(1);
}

void fit_nodes_to_tasks(Draft& draft) {
  Resources& resources = draft.spec.resources;
  if (!resources.tasks || !resources.nodes) return;
  if (resources.tasks < resources.nodes) {
    draft.notices.push_back(fmt::format("--ntasks={0} cannot fill {1} nodes, so --nodes is now {0}",
                                        *resources.tasks, *resources.nodes));
    resources.nodes = resources.tasks;
  }
  resources.nodes_max = std::min(resources.nodes_max, resources.tasks);
  if (resources.nodes_max == resources.nodes) resources.nodes_max.reset();
}

// A request counts CPUs by task, so each of a node's tasks gets its share.
Result<void> settle_least_cpus(Draft& draft, const Setting* setting) {
  if (setting == nullptr) return {};
  Resources& asked = draft.spec.resources;
  const std::int64_t nodes = asked.nodes_max.value_or(asked.nodes.value_or(1));
  const std::int64_t tasks = asked.tasks_per_node.value_or(1);
  if (asked.cpus_per_task.value_or(1) * tasks >= draft.least_cpus) return {};
  if (asked.cpus_per_gpu || (!asked.tasks_per_node && asked.tasks > nodes)) {
    return fail(Reason::not_offered,
                setting->where + ": --mincpus does not tell how many CPUs each task needs",
                "give --ntasks-per-node too, or --cpus-per-task in its place");
  }
  asked.cpus_per_task = (draft.least_cpus + tasks - 1) / tasks;
  return {};
}

Result<void> apply_all(std::span<const Setting> settings, Draft& draft) {
  for (const Setting& setting : settings) {
    if (auto applied = apply_setting(setting, draft); !applied) return applied;
  }
  const Setting* per_task = find_setting(settings, "cpus-per-task");
  const Setting* per_gpu = find_setting(settings, "cpus-per-gpu");
  if (per_task != nullptr && per_gpu != nullptr) return clash(*per_task, *per_gpu);
  settle_placement(draft);
  fit_nodes_to_tasks(draft);
  auto settled = settle_least_cpus(draft, find_setting(settings, "mincpus"));
  if (settled) settled = settle_memory(draft);
  return settled ? settle_gpus(draft) : settled;
}

std::string default_name(const CommandLine& line) {
  if (line.wrap) return "wrap";
  return line.file.empty() ? "sbatch" : line.file.substr(line.file.rfind('/') + 1);
}

}  // namespace

Result<CommandLine> read_command_line(std::span<const std::string> words,
                                      std::span<const OwnOption> own) {
  std::vector<Word> placed;
  for (const std::string& word : words) placed.push_back({word, command_line});
  auto options = read_options(placed, own);
  if (!options) return fail(options.error());

  CommandLine line{.own = std::move(options->own)};
  for (const Setting& setting : options->settings) {
    if (!take_action(setting, line)) line.settings.push_back(setting);
  }
  if (options->rest.empty()) return line;
  const std::string& file = options->rest.front().text;
  if (line.wrap) {
    return fail(Reason::invalid,
                fmt::format("{}: {} follows --wrap", command_line, in_quotes(file)),
                "put the whole command in quotes, and name no script");
  }
  if (file == ":" || file.empty()) {
    return fail(Reason::invalid,
                fmt::format("{}: {} names no script", command_line, in_quotes(file)),
                file.empty() ? "name one" : "submit a heterogeneous job's components one by one");
  }
  if (file != "-") line.file = file;
  for (const Word& word : options->rest.subspan(1)) line.arguments.push_back(word.text);
  return line;
}

Result<Submission> read_job(const CommandLine& line, std::string_view script,
                            const Environment& environment) {
  const std::string stand_in = line.wrap ? "--wrap" : "standard input";
  const std::string name = line.file.empty() ? stand_in : printable(line.file);
  auto clean = clean_script(line.wrap ? "#!/bin/sh\n" + *line.wrap + "\n" : script, name);
  if (!clean) return fail(clean.error());
  auto directives = read_directives(*clean, name);
  if (!directives) return fail(directives.error());
  for (const Setting& setting : directives->settings) {
    if (CommandLine unused; !take_action(setting, unused)) continue;
    return fail(
        Reason::invalid,
        fmt::format("{}: --{} has no meaning in a script", setting.where, setting.option->name),
        "remove it");
  }

  auto settings = in_effect(directives->settings, environment, line.settings);
  if (find_setting(settings, "ignore-pbs") == nullptr) {
    if (auto read = add_foreign_directives(*clean, name, *directives); !read)
      return fail(read.error());
    settings = in_effect(directives->settings, environment, line.settings);
  }
  Draft draft;
  draft.environment = &environment;
  draft.notices = std::move(directives->notices);
  draft.spec.site_folder = line.site_folder;
  if (auto applied = apply_all(settings, draft); !applied) return fail(applied.error());

  if (draft.spec.name.empty()) draft.spec.name = default_name(line);
  draft.spec.script.data = std::move(*clean);
  draft.spec.arguments = line.arguments;
  if (auto checked = check_spec(draft.spec); !checked) return fail(checked.error());
  return static_cast<Submission&&>(draft);
}

Result<Submission> change_job(Submission job, const CommandLine& line,
                              const Environment& environment) {
  const auto settings = in_effect({}, {}, line.settings);
  const auto has = [&](auto... names) { return (... || find_setting(settings, names)); };
  Draft draft;
  static_cast<Submission&>(draft) = std::move(job);
  draft.environment = &environment;
  // These say the same in other ways, so the new one takes the place of all.
  Resources& resources = draft.spec.resources;
  if (has("gpus", "gres", "gpus-per-node", "gpus-per-socket", "gpus-per-task")) {
    resources.gpus.reset();
    resources.more_gpus.clear();
  }
  if (has("cpus-per-task", "cpus-per-gpu"))
    resources.cpus_per_task = resources.cpus_per_gpu = std::nullopt;
  if (has("dependency")) draft.spec.conditions = {};
  if (auto applied = apply_all(settings, draft); !applied) return fail(applied.error());
  return static_cast<Submission&&>(draft);
}

}  // namespace spillway::sbatch
