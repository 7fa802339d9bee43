#include "cli/wording.hpp"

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
  if (const auto& gpus = resources.gpus) {
    options.push_back(fmt::format("--gpus{}={}{}{}", per(gpus->per, Per::job), gpus->type,
                                  gpus->type.empty() ? "" : ":", gpus->count));
  }
  if (resources.minutes) {
    options.push_back("--time=" + format_duration(std::chrono::minutes{*resources.minutes}));
  }
  if (resources.exclusive) options.emplace_back("--exclusive");
  if (!resources.constraint.empty()) options.push_back("--constraint=" + resources.constraint);
  if (array) options.push_back("--array=" + array->indexes);
  if (array && array->throttle > 0) options.back() += fmt::format("%{}", array->throttle);
  return fmt::to_string(fmt::join(options, " "));
}

}  // namespace spillway::cli
