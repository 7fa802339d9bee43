#include "adapters/sbatch/effects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "adapters/sbatch/conditions.hpp"
#include "adapters/sbatch/dates.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::sbatch::effects {
namespace {

bool is_at_site(const Draft& draft) { return !draft.spec.site_folder.empty(); }

Result<std::string> one_of(std::string_view value, std::span<const std::string_view> choices) {
  std::string word = lower_case(value);
  if (std::ranges::count(choices, word) > 0) return word;
  return fail(Reason::not_offered, "is not supported",
              fmt::format("use one of {}", fmt::join(choices, ", ")));
}

}  // namespace

Result<void> add_gpus(Draft& draft, const Result<Gpus>& gpus) {
  if (!gpus) return fail(gpus.error());
  if (gpus->count > 0) draft.gpus.emplace_back(draft.setting, *gpus);
  return {};
}

Result<void> nodes(Draft& draft, std::string_view value) {
  const auto range = parse_nodes(value);
  if (!range) return fail(range.error());
  draft.spec.resources.nodes = range->least;
  draft.spec.resources.nodes_max = range->most;
  return {};
}

Result<void> least_cpus(Draft& draft, std::string_view value) {
  return store(parse_count(value), draft.least_cpus);
}

Result<void> walltime(Draft& draft, std::string_view value) {
  return store(parse_minutes(value), draft.spec.resources.minutes);
}

Result<void> array(Draft& draft, std::string_view value) {
  if (!value.empty()) return store(parse_array(value), draft.spec.array);
  draft.spec.array.reset();
  return {};
}

Result<void> warning(Draft& draft, std::string_view value) {
  if (lower_case(value).starts_with('r') || lower_case(value).starts_with("br")) {
    draft.notice("the R of --signal is ignored: jobs use no reservation");
  }
  return store(parse_signal(value), draft.spec.signal);
}

Result<void> constraint(Draft& draft, std::string_view value) {
  draft.spec.resources.constraint = value;
  return {};
}

Result<void> exclusive(Draft& draft, std::string_view value) {
  const std::string kind = lower_case(value);
  draft.spec.resources.exclusive = kind.empty() || kind == "exclusive";
  if (draft.spec.resources.exclusive || kind == "oversubscribe") return {};
  return fail(Reason::not_offered, "is not supported", "use plain --exclusive for whole nodes");
}

Result<void> exports(Draft& draft, std::string_view value) {
  const auto items = split_exports(value);
  if (!items) return fail(items.error());
  if (std::ssize(*items) > limits::variables + 1) {  // One may be ALL.
    return fail(Reason::too_large, fmt::format("names more than {} variables", limits::variables),
                "send the others in a file");
  }
  draft.exports_all = false;
  for (const std::string_view item : *items) {
    const std::size_t equals = item.find('=');
    const std::string name{item.substr(0, equals)};
    const std::string word = lower_case(item);
    if (word == "none" || word == "nil") continue;
    if (word == "all") {
      draft.exports_all = true;
      if (!is_at_site(draft))
        draft.notice("the ALL of --export is ignored: only variables that it names go to the site");
    } else if (equals != std::string_view::npos) {
      draft.spec.environment[name] = item.substr(equals + 1);
    } else if (draft.environment->contains(name)) {
      draft.spec.environment[name] = draft.environment->at(name);
    } else {
      draft.notice(fmt::format("--export names {}, which is not set here", in_quotes(name)));
    }
  }
  return {};
}

Result<void> gres(Draft& draft, std::string_view value) {
  auto parsed = parse_gres(value);
  if (parsed) parsed->as_gres = true;
  return add_gpus(draft, parsed);
}

// A path of the script's home cluster means nothing at the site.
Result<void> folder(Draft& draft, std::string_view value) {
  if (is_at_site(draft)) {
    std::string& path = draft.spec.site_folder;
    path = value.starts_with('/') ? std::string{value} : fmt::format("{}/{}", path, value);
    return {};
  }
  if (!stays_inside(value)) {
    draft.notice(fmt::format("--chdir {} is ignored: the job starts in its own folder at the site",
                             in_quotes(value)));
    return {};
  }
  auto names = split_at(value, '/');
  std::erase_if(names, [](std::string_view name) { return name.empty() || name == "."; });
  draft.spec.folder = fmt::to_string(fmt::join(names, "/"));
  return {};
}

std::string log_pattern(Draft& draft, std::string_view value) {
  if (lower_case(value) == "none" || value == "/dev/null") return "/dev/null";
  if (stays_inside(value) || is_at_site(draft)) return std::string{value};
  std::string name{value.substr(value.rfind('/') + 1)};
  draft.notice(fmt::format("--{} leads out of the working folder, so it becomes {}",
                           draft.setting->option->name,
                           name.empty() ? "the default" : in_quotes(name)));
  return name;
}

Result<void> input(Draft& draft, std::string_view value) {
  if (lower_case(value) == "none" || value == "/dev/null") return {};
  if (!stays_inside(value) && !is_at_site(draft)) {
    return fail(Reason::invalid, "lies outside the job's folder",
                "upload the file with --send, and name it by a relative path");
  }
  draft.spec.input = value;
  return {};
}

// sbatch goes by the first letter.
Result<void> open_mode(Draft& draft, std::string_view value) {
  const std::string mode = lower_case(value);
  draft.spec.append = mode.starts_with('a');
  if (draft.spec.append || mode.starts_with('t')) return {};
  return fail(Reason::invalid, "is no mode", "use append or truncate");
}

Result<void> hint(Draft& draft, std::string_view value) {
  constexpr auto hints = words("nomultithread", "multithread", "compute_bound", "memory_bound");
  return store(one_of(value.substr(value.rfind(',') + 1), hints),
               draft.spec.resources.placement.hint);
}

Result<void> gres_flags(Draft& draft, std::string_view value) {
  return store(one_of(value, words("enforce-binding", "disable-binding")),
               draft.spec.resources.placement.gres_flags);
}

Result<void> gpu_bind(Draft& draft, std::string_view value) {
  draft.spec.resources.placement.gpu_bind = value;
  return {};
}

Result<void> distribution(Draft& draft, std::string_view value) {
  return store(parse_distribution(value), draft.spec.resources.placement.distribution);
}

Result<void> begin(Draft& draft, std::string_view value) {
  draft.begin = value;
  const auto readable = parse_time(value, Timestamp{}, Looking::ahead);
  return readable ? Result<void>{} : fail(readable.error());
}

Result<void> dependency(Draft& draft, std::string_view value) {
  return read_dependencies(value, draft.spec.conditions);
}

Result<void> hold(Draft& draft, std::string_view) {
  draft.spec.conditions.held = true;
  return {};
}

// Mail is no reason to refuse a job.
Result<void> mail_type(Draft& draft, std::string_view value) {
  using enum MailEvent;
  std::set<MailEvent> events;
  for (const std::string_view item : split_at(value, ',')) {
    const std::string word = lower_case(trimmed(item));
    if (word == "none") {
      events.clear();
      break;
    }
    if (word == "all") {
      events.insert({begin, end, fail, requeue, invalid_depend});
    } else if (const auto event = from_name<MailEvent>(word)) {
      events.insert(*event);
    } else {
      draft.notice(fmt::format(
          "--mail-type {} is ignored: mail is sent for BEGIN, END, FAIL, REQUEUE, INVALID_DEPEND "
          "and TIME_LIMIT, and for an array as a whole",
          in_quotes(item)));
    }
  }
  draft.mail.events.assign(events.begin(), events.end());
  return {};
}

Result<void> mail_user(Draft& draft, std::string_view value) {
  std::set<std::string> addresses;
  for (const std::string_view item : split_at(value, ',')) {
    const auto address = plain_address(item);
    if (address && addresses.size() < limits::mail_users) {
      addresses.insert(*address);
    } else {
      draft.notice(fmt::format("--mail-user {} is ignored: it takes up to {} whole addresses",
                               in_quotes(item), limits::mail_users));
    }
  }
  draft.mail.addresses.assign(addresses.begin(), addresses.end());
  return {};
}

Result<void> invalid_dependency(Draft& draft, std::string_view value) {
  const auto answer = one_of(value, words("yes", "no"));
  if (!answer) return fail(answer.error());
  if (*answer == "no") {
    draft.notice("--kill-on-invalid-dep=no is ignored: a job that can never start is always ended");
  }
  return {};
}

}  // namespace spillway::sbatch::effects
