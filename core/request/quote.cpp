#include "core/request/quote.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "core/pricing/sizing.hpp"

namespace spillway {
namespace {

std::string walltime(std::int64_t minutes) {
  return format_duration(std::chrono::minutes{minutes});
}

std::string in_words(const Memory& memory) {
  if (memory.mib == 0) return "all of each node's memory";
  return fmt::format("{} MiB per {}", memory.mib, name_of(memory.per));
}

std::string in_words(const Resources& asked) {
  std::string text;
  const auto add = [&](std::optional<std::int64_t> count, std::string_view what) {
    if (count) text += fmt::format("{} {}, ", *count, what);
  };
  add(asked.nodes, "node(s)");
  add(asked.tasks, "task(s)");
  add(asked.tasks_per_node, "task(s) per node");
  add(asked.cpus_per_task, "CPU(s) per task");
  add(asked.cpus_per_gpu, "CPU(s) per GPU");
  if (asked.gpus) {
    const std::string type = asked.gpus->type.empty() ? "" : in_quotes(asked.gpus->type) + " ";
    add(asked.gpus->count, fmt::format("{}GPU(s) per {}", type, name_of(asked.gpus->per)));
  }
  if (!asked.constraint.empty()) text += fmt::format("features {}, ", in_quotes(asked.constraint));
  return text + in_words(*asked.memory);
}

std::string in_words(const Partition& partition, const Offering& offering) {
  std::string shapes;
  for (const NodeShape& shape : partition.shapes) {
    shapes += (shapes.empty() ? "" : " and ") + to_string(shape);
  }
  SiteLimits held = tighter(offering.limits, partition.limits);
  std::erase_if(held.amounts, [](const auto& limit) {
    return !resource::is_held(limit.first) || limit.first == resource::jobs ||
           limit.first == resource::tasks;
  });
  return fmt::format("'{}' has {}, for jobs of up to {} node(s) and {}{}{}", partition.name, shapes,
                     partition.max_nodes, walltime(partition.max_minutes),
                     held.amounts.empty() ? "" : ", limited to ",
                     spillway::in_words(SiteLimits{held.amounts}));
}

void fill_in_defaults(Quote& quote, const Partition& partition) {
  Resources& asked = quote.spec.resources;
  if (!asked.minutes) {
    asked.minutes = partition.default_minutes;
    quote.notices.push_back(fmt::format("no --time was given, so the site's default of {} applies",
                                        walltime(*asked.minutes)));
  } else if (*asked.minutes == 0) {
    asked.minutes = partition.max_minutes;
    quote.notices.push_back(fmt::format("an unlimited --time becomes the site's maximum of {}",
                                        walltime(*asked.minutes)));
  }
  if (!asked.memory) {
    const bool per_gpu = spelled_out(asked)->gpus && partition.default_memory_per_gpu_mib > 0;
    asked.memory =
        per_gpu ? Memory{partition.default_memory_per_gpu_mib, Per::gpu} : partition.default_memory;
    quote.notices.push_back(fmt::format("no --mem was given, so the site's default of {} applies",
                                        in_words(*asked.memory)));
  } else if (asked.memory->mib == 0) {
    quote.notices.emplace_back("a memory of 0 is all of each node's, and is charged as such");
  }
}

// A site without classes has one without a name.
Result<PriorityClass> class_for(const JobSpec& spec, const Offering& offering) {
  if (const PriorityClass* named = find_class(offering, spec.priority_class)) return *named;
  if (spec.priority_class.empty()) {
    const auto usual = std::ranges::find_if(offering.classes, &PriorityClass::is_default);
    return usual == offering.classes.end() ? PriorityClass{} : *usual;
  }
  std::string known;
  for (const PriorityClass& each : offering.classes)
    known += (known.empty() ? "" : ", ") + each.name;
  return fail(Reason::not_offered,
              fmt::format("site '{}' has no priority class {}", offering.site,
                          in_quotes(spec.priority_class)),
              known.empty() ? "it has none, so leave --class out" : "it has " + known);
}

// The site would reject it.
Result<void> check_limits(const Quote& quote, const Partition& partition,
                          const Offering& offering) {
  const Resources& asked = quote.spec.resources;
  const auto types = possible_gpu_types(asked, partition);
  const JobSize size{held_by(quote.largest, types), std::chrono::minutes{*asked.minutes},
                     std::ssize(tasks_of(quote.spec)), types.size() > 1};
  auto fits = check_within(partition.limits, fmt::format("partition '{}'", partition.name), size);
  if (fits)
    fits = check_within(offering.limits, fmt::format("a job at site '{}'", offering.site), size);
  return fits ? fits : fail(Reason::not_offered, fits.error().cause, fits.error().fix);
}

Result<void> set_ceilings(Quote& quote) {
  const JobSpec& spec = quote.spec;
  const Money run = cost_of(held_for(quote.largest, *spec.resources.minutes * 60), quote.prices);
  const auto runs = std::ssize(tasks_of(spec)) * spec.runs.value_or(1);
  if (run.micros >= money_max.micros / runs) {
    return fail(Reason::too_large, "the job could cost more than a ledger can hold",
                "ask for less time or fewer resources");
  }
  if (run > spec.max_cost.value_or(run)) {
    return fail(Reason::not_offered,
                fmt::format("one {} could cost {}, which is over the --max-cost of {}",
                            spec.array ? "task" : "run", to_string(run), to_string(*spec.max_cost)),
                "raise it, or ask for less time or fewer resources");
  }
  quote.task_ceiling = run;
  quote.ceiling = std::min(Money{run.micros * runs}, spec.max_cost.value_or(money_max));
  return {};
}

Result<Quote> quote_in(const JobSpec& spec, const PriorityClass& priority,
                       const Partition& partition, const Offering& offering) {
  Quote quote{.spec = spec,
              .prices = scaled(partition.prices, priority.price_factor),
              .preemptible = partition.preemptible || priority.preemptible};
  quote.spec.priority_class = priority.name;
  quote.spec.partition = partition.name;
  fill_in_defaults(quote, partition);
  const Resources& asked = quote.spec.resources;
  if (*asked.minutes > partition.max_minutes) {
    return fail(Reason::not_offered,
                fmt::format("the walltime of {} is over the time limit of partition '{}'",
                            walltime(*asked.minutes), partition.name),
                fmt::format("ask for --time={} or less", walltime(partition.max_minutes)));
  }
  const Resources implied = spelled_out(asked).value();
  auto largest = largest_allocation(implied, partition);
  if (!largest) {
    return fail(Reason::not_offered,
                fmt::format("the job does not fit partition '{}': it asks for {}", partition.name,
                            in_words(implied)),
                "ask for less: " + in_words(partition, offering));
  }
  quote.largest = std::move(*largest);
  auto fits = check_limits(quote, partition, offering);
  if (fits) fits = set_ceilings(quote);
  if (!fits) return fail(fits.error());
  return quote;
}

using Choices = std::vector<const Partition*>;

// If none fits, the error is that of the first, or else `if_none`.
Result<Quote> cheapest_fit(const JobSpec& spec, const PriorityClass& priority,
                           const Offering& offering, const Choices& choices, const Error& if_none) {
  Result<Quote> best = fail(if_none);
  const auto order = [](const Quote& each) {
    return std::pair{risks_loss(each), each.task_ceiling};
  };
  for (const Partition* partition : choices) {
    auto each = quote_in(spec, priority, *partition, offering);
    if (each ? !best || order(*each) < order(*best) : !best && partition == choices.front()) {
      best = std::move(each);
    }
  }
  return best;
}

Choices partitions_asked(const JobSpec& spec, const Offering& offering) {
  Choices found;
  for (const std::string_view name : split_at(spec.partition, ',')) {
    std::ranges::copy(partitions_named(name, offering), std::back_inserter(found));
  }
  for (const Partition& partition : offering.partitions) {
    if (spec.partition.empty() && partition.is_default) return {&partition};
  }
  return found;
}

// A home cluster's name for a GPU or a feature. Asking for less would not help.
Result<void> check_names(const Resources& asked, const Offering& offering) {
  std::set<std::string> types;
  std::set<std::string> features;
  for (const Partition& partition : offering.partitions) {
    for (const NodeShape& shape : partition.shapes) {
      for (const auto& [type, count] : shape.gpus) types.insert(type);
      features.insert(shape.features.begin(), shape.features.end());
    }
  }
  const auto lacks = [&](std::string_view what, std::string_view name,
                         const std::set<std::string>& known, std::string_view way_out) {
    return fail(Reason::not_offered,
                fmt::format("site '{}' has no {} {}", offering.site, what, in_quotes(name)),
                fmt::format("it has {}{}; {}", known.empty() ? "none" : "", fmt::join(known, ", "),
                            way_out));
  };
  if (asked.gpus && !asked.gpus->type.empty() && !types.contains(asked.gpus->type)) {
    return lacks("GPU of type", asked.gpus->type, types,
                 "an option on the command line overrides the script's");
  }
  const std::string& feature = asked.constraint;
  if (!feature.empty() && feature.find_first_of("&|,[]()*") == std::string::npos &&
      !features.contains(feature)) {
    return lacks("node with the feature", feature, features, "--constraint= drops it");
  }
  return {};
}

std::string all_on_offer(const Offering& offering, const Partition* apart_from = nullptr) {
  std::string text;
  for (const Partition& partition : offering.partitions) {
    if (&partition == apart_from) continue;
    text += (text.empty() ? "on offer: " : "; ") + in_words(partition, offering);
  }
  return text.empty() ? "the site offers no partition just now" : text;
}

}  // namespace

Choices partitions_named(std::string_view name, const Offering& offering) {
  if (const Partition* own = find_partition(offering, name)) return {own};
  Choices found;
  for (const std::string_view alias : {name, std::string_view{"*"}}) {
    for (const Partition& partition : offering.partitions) {
      if (std::ranges::count(partition.aliases, alias) > 0) found.push_back(&partition);
    }
    if (!found.empty()) break;
  }
  return found;
}

Result<Quote> quote(JobSpec spec, const Offering& offering) {
  if (auto checked = check_spec(spec); !checked) return fail(checked.error());
  if (auto checked = check_offering(offering); !checked) return fail(checked.error());
  if (spec.array && tasks_of(spec).back() >= offering.max_array_size) {
    return fail(Reason::not_offered,
                fmt::format("the array's index {} is too high for site '{}'", tasks_of(spec).back(),
                            offering.site),
                fmt::format("keep indexes below its MaxArraySize of {}", offering.max_array_size));
  }

  if (auto allowed = check_images(spec, offering.containers, offering.site); !allowed)
    return fail(allowed.error());
  if (auto known = check_names(spec.resources, offering); !known) return fail(known.error());
  const auto priority = class_for(spec, offering);
  if (!priority) return fail(priority.error());

  // Each partition that is tried copies the spec, so the script stays aside.
  Bytes script = std::exchange(spec.script, {});
  const Choices asked = partitions_asked(spec, offering);
  const bool chosen = !asked.empty();
  const Error unknown{Reason::not_offered,
                      spec.partition.empty()
                          ? fmt::format("the job fits no partition of site '{}'", offering.site)
                          : fmt::format("site '{}' offers no partition {}", offering.site,
                                        in_quotes(spec.partition)),
                      chosen ? "" : all_on_offer(offering)};
  Result<Quote> result = cheapest_fit(spec, *priority, offering, asked, unknown);
  if (result && !spec.partition.empty() && result->spec.partition != spec.partition) {
    result->notices.push_back(fmt::format("at site '{}', --partition={} runs in '{}'",
                                          offering.site, spec.partition, result->spec.partition));
  }
  Choices all;
  all.reserve(offering.partitions.size());
  for (const Partition& partition : offering.partitions) all.push_back(&partition);
  if (result && spec.partition.empty() && risks_loss(*result)) {
    if (auto safe = cheapest_fit(spec, *priority, offering, all, unknown);
        safe && !risks_loss(*safe)) {
      safe->notices.push_back(
          fmt::format("chose partition '{0}', since '{1}' is preemptible and the job cannot be "
                      "requeued; --requeue or -p {1} takes that",
                      safe->spec.partition, result->spec.partition));
      result = std::move(safe);
    }
  }
  if (!result) {
    auto other = cheapest_fit(spec, *priority, offering, all, unknown);
    if (other && spec.partition.empty()) {
      other->notices.push_back(fmt::format(
          "no --partition was given, and '{}' is the cheapest that fits", other->spec.partition));
      result = std::move(*other);
    } else if (other) {
      result.error().fix = fmt::format("the job would fit with -p {}; {}{}", other->spec.partition,
                                       chosen ? "or " : "", result.error().fix);
    } else if (chosen && offering.partitions.size() > 1) {
      result.error().fix +=
          "; no other partition fits either; also " + all_on_offer(offering, asked.front());
    } else if (!chosen && spec.partition.empty() && offering.partitions.size() == 1) {
      result = std::move(other);
    }
  }
  if (result) result->spec.script = std::move(script);
  return result;
}

Result<Quote> check_terms(const JobRequest& request, const Offering& offering) {
  auto quoted = quote(request.spec, offering);
  if (!quoted) return quoted;
  if (quoted->spec != request.spec) {
    return fail(Reason::invalid, "the request leaves its partition, class, time or memory open",
                "state them all, as 'spillway submit' does");
  }
  if (request.prices != quoted->prices || request.preemptible != quoted->preemptible ||
      request.currency != offering.currency) {
    return fail(Reason::not_offered,
                fmt::format("site '{}' does not offer the prices in the request", offering.site),
                "submit again, at the prices that 'spillway offers' shows now");
  }
  if (request.ceiling < quoted->ceiling) {
    return fail(
        Reason::not_offered,
        fmt::format("the ceiling of {} does not cover a full run", to_string(request.ceiling)),
        fmt::format("raise it to {}, or ask for less time", to_string(quoted->ceiling)));
  }
  if (request.ceiling > request.spec.max_cost.value_or(request.ceiling))
    return fail(Reason::invalid, "the ceiling is over the job's own max_cost", "lower it");
  return quoted;
}

}  // namespace spillway
