#include "cli/framework/wording.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace spillway::cli {

std::string short_price(Money price) {
  const std::string text = to_string(price);
  return text.substr(0, std::max(text.find('.') + 2, text.find_last_not_of('0')) + 1);
}

std::string gpu_prices(const Prices& prices) {
  std::vector<std::string> parts;
  parts.reserve(prices.gpu_hour.size());
  for (const auto& [type, price] : prices.gpu_hour)
    parts.push_back(type + " " + short_price(price));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string preemption_of(const Partition& partition) {
  std::string text = "preemptible";
  if (partition.grace > Seconds{})
    text += fmt::format(" with {} s of grace", partition.grace.count());
  if (partition.recent_runs == 0) return text;
  const std::int64_t percent =
      (100 * partition.preempted_runs + partition.recent_runs / 2) / partition.recent_runs;
  return fmt::format("{} ({}% of {} recent run(s) were preempted)", text, percent,
                     partition.recent_runs);
}

std::string size_of(std::int64_t mib) {
  return mib > 0 && mib % 1024 == 0 ? fmt::format("{}G", mib / 1024) : fmt::format("{}M", mib);
}

std::string as_options(const Resources& resources, const std::optional<Array>& array) {
  std::vector<std::string> options;
  const auto add = [&](std::string_view name, std::optional<std::int64_t> count) {
    if (count) options.push_back(fmt::format("--{}={}", name, *count));
  };
  const auto per = [](Per unit, Per implied) {
    return unit == implied ? "" : fmt::format("-per-{}", name_of(unit));
  };
  add("nodes", resources.nodes);
  if (resources.nodes && resources.nodes_max)
    options.back() += fmt::format("-{}", *resources.nodes_max);
  add("ntasks", resources.tasks);
  add("ntasks-per-node", resources.tasks_per_node);
  add("cpus-per-task", resources.cpus_per_task);
  add("cpus-per-gpu", resources.cpus_per_gpu);
  if (const auto& memory = resources.memory) {
    options.push_back(fmt::format("--mem{}={}", per(memory->per, Per::node), size_of(memory->mib)));
  }
  const auto add_gpus = [&](const Gpus& gpus) {
    const std::string name =
        gpus.as_gres ? "gres=gpu:" : fmt::format("gpus{}=", per(gpus.per, Per::job));
    options.push_back(
        fmt::format("--{}{}{}{}", name, gpus.type, gpus.type.empty() ? "" : ":", gpus.count));
  };
  if (resources.gpus) add_gpus(*resources.gpus);
  std::ranges::for_each(resources.more_gpus, add_gpus);
  const Placement& placement = resources.placement;
  add("sockets-per-node", placement.sockets_per_node);
  if (placement.hint.empty()) add("threads-per-core", placement.threads_per_core);
  add("ntasks-per-socket", placement.tasks_per_socket);
  add("ntasks-per-core", placement.tasks_per_core);
  add("ntasks-per-gpu", placement.tasks_per_gpu);
  for (const auto& [name, text] : {std::pair{"hint", &placement.hint},
                                   {"distribution", &placement.distribution},
                                   {"gpu-bind", &placement.gpu_bind},
                                   {"gres-flags", &placement.gres_flags},
                                   {"constraint", &resources.constraint}}) {
    if (!text->empty()) options.push_back(fmt::format("--{}={}", name, *text));
  }
  if (resources.minutes) {
    options.push_back("--time=" + format_duration(std::chrono::minutes{*resources.minutes}));
  }
  if (resources.exclusive) options.emplace_back("--exclusive");

  if (array) options.push_back("--array=" + array->indexes);
  if (array && array->throttle > 0) options.back() += fmt::format("%{}", array->throttle);
  return fmt::to_string(fmt::join(options, " "));
}

std::string as_options(const Conditions& conditions) {
  std::vector<std::string> items;
  items.reserve(conditions.dependencies.size());
  for (const Dependency& each : conditions.dependencies) items.push_back(to_string(each));
  if (conditions.singleton) items.emplace_back("singleton");
  std::vector<std::string> options;
  if (!items.empty())
    options.push_back(fmt::format("--dependency={}", fmt::join(items, conditions.any ? "?" : ",")));
  if (conditions.begin) options.push_back("--begin=" + to_rfc3339(*conditions.begin));
  if (conditions.held) options.emplace_back("--hold");
  return fmt::to_string(fmt::join(options, " "));
}

std::string as_option(const std::optional<Signal>& signal) {
  if (!signal) return {};
  return fmt::format("{}{}@{}", signal->batch_only ? "B:" : "", signal->number,
                     signal->seconds_before);
}

std::string with_code(const std::string& reason, ReasonCode code) {
  return code == ReasonCode::none ? reason : fmt::format("{} [{}]", reason, name_of(code));
}

}  // namespace spillway::cli
