#include "adapters/sbatch/foreign.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "adapters/sbatch/options.hpp"
#include "adapters/sbatch/values.hpp"
#include "core/base/text.hpp"

namespace spillway::sbatch {
namespace {

// Gives sbatch's options their values, for one word of a line.
class Writer {
 public:
  Writer(Directives& into, const std::string& where) : into_(into), where_(where) {}

  void set(std::string_view name, std::string_view value) const { setting(name).value = value; }

  void extend(std::string_view name, std::string_view item) const {
    std::string& list = setting(name).value;
    list.append(list.empty() ? "" : ",").append(item);
  }

  void ignore(std::string_view what) const {
    into_.notice(where_, fmt::format("{} is ignored, as in sbatch", in_quotes(what)));
  }

 private:
  // The option's last use, now as the last of all. So however long a line is, the list stays short.
  [[nodiscard]] Setting& setting(std::string_view name) const {
    Setting last{&*std::ranges::find(all_options(), name, &Option::name), "", where_};
    for (Setting& earlier : into_.settings) {
      if (earlier.option == last.option) last.value = std::move(earlier.value);
    }
    std::erase_if(into_.settings, [&](const Setting& each) { return each.option == last.option; });
    return into_.settings.emplace_back(std::move(last));
  }

  Directives& into_;
  const std::string& where_;
};

struct ForeignOption {
  char letter;
  std::string_view name;
  std::string_view means;  // The option of sbatch that takes the same value, if there is one.
  void (*translate)(const Writer&, std::string_view value) = nullptr;
  Takes takes = Takes::value;
};

std::pair<std::string, std::string_view> key_and_value(std::string_view item) {
  const std::size_t equals = item.find('=');
  return {lower_case(item.substr(0, equals)),
          equals == std::string_view::npos ? "" : item.substr(equals + 1)};
}

// "2:ppn=4:gpus=1+node7"
void pbs_nodes(const Writer& writer, std::string_view value) {
  std::int64_t nodes = 0;
  std::int64_t per_node = 0;
  for (const std::string_view group : split_at(value, '+')) {
    for (const std::string_view part : split_at(group, ':')) {
      const auto [key, count] = key_and_value(part);
      if (key == "gpus") {
        writer.set("gpus-per-node", count);
      } else if (const auto number = parse_count(key == "ppn" ? count : part)) {
        std::int64_t& sum = key == "ppn" ? per_node : nodes;
        sum = std::min<std::int64_t>(sum + *number, INT32_MAX);
      } else if (!part.empty()) {
        writer.set("nodelist", part);
      }
    }
  }
  if (nodes > 0) writer.set("nodes", std::to_string(nodes));
  if (per_node > 0)
    writer.set("ntasks", std::to_string(per_node * std::max<std::int64_t>(nodes, 1)));
}

// "select=2:ncpus=8:mpiprocs=4,walltime=1:00:00"
void pbs_resources(const Writer& writer, std::string_view list) {
  const std::map<std::string, std::string_view> options{
      {"cput", "time"},     {"pcput", "time"}, {"walltime", "time"},
      {"file", "tmp"},      {"mem", "mem"},    {"mpiprocs", "ntasks-per-node"},
      {"ncpus", "mincpus"}, {"nice", "nice"},  {"select", "nodes"}};
  std::map<std::string, std::string_view> given;
  while (!list.empty()) {
    const std::string key = key_and_value(list.substr(0, list.find_first_of(",:"))).first;
    const auto option = options.find(key);
    const bool has_colons = key == "nodes" || (option != options.end() && option->second == "time");
    const std::string_view item = list.substr(0, list.find_first_of(has_colons ? "," : ",:"));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    const std::string_view value = key_and_value(item).second;
    if (option != options.end() || key.contains("accelerator")) given[key] = value;
    if (option != options.end()) {
      writer.set(option->second, value);
    } else if (key == "nodes") {
      pbs_nodes(writer, value);
    } else if (key == "proc") {
      writer.set("constraint", value);
    } else if (key != "accelerator" && key != "naccelerators" && !item.empty()) {
      writer.ignore(item);
    }
  }
  const std::int64_t cpus = parse_count(given["ncpus"]).value_or(0);
  const auto tasks = parse_count(given["mpiprocs"]);
  if (given.contains("select") && tasks && cpus > *tasks)
    writer.set("cpus-per-task", std::to_string(cpus / *tasks));
  if (given.contains("naccelerators")) {
    writer.extend("gres", fmt::format("gpu:{}", given["naccelerators"]));
  } else if (lower_case(given["accelerator"]) == "true") {
    writer.extend("gres", "gpu:1");
  }
}

void pbs_mail(const Writer& writer, std::string_view value) {
  std::vector<std::string_view> events;
  for (const auto& [letter, event] :
       {std::pair{'b', "BEGIN"}, {'e', "END"}, {'a', "FAIL"}, {'n', "NONE"}}) {
    if (lower_case(value).contains(letter)) events.emplace_back(event);
  }
  writer.set("mail-type", fmt::to_string(fmt::join(events, ",")));
}

void pbs_attribute(const Writer& writer, std::string_view item) {
  const auto [key, value] = key_and_value(item);
  key == "depend" ? writer.set("dependency", value) : writer.ignore(item);
}

void pbs_variables(const Writer& writer, std::string_view list) { writer.extend("export", list); }

// LSF counts in KiB.
void bsub_memory(const Writer& writer, std::string_view size) {
  writer.set("mem-per-cpu", fmt::format("{}{}", size, parse_integer(size) ? "K" : ""));
}

// "4" or "2,4"
void bsub_tasks(const Writer& writer, std::string_view range) {
  writer.set("ntasks", range.substr(range.find(',') + 1));
}

// clang-format off
constexpr auto pbs_options = std::to_array<ForeignOption>({
  {'a', "start_time",     "begin"},
  {'A', "account",        "account"},
  {'c', "checkpoint",     ""},
  {'C', "working_dir",    ""},
  {'d', "",               "chdir"},
  {'e', "error",          "error"},
  {'h', "hold",           "hold", nullptr, Takes::nothing},
  {'I', "interactive",    "", nullptr, Takes::nothing},
  {'j', "join",           ""},
  {'J', "job_array",      "array"},
  {'k', "keep",           ""},
  {'l', "resource_list",  "", pbs_resources},
  {'m', "mail_options",   "", pbs_mail},
  {'M', "mail_user_list", "mail-user"},
  {'N', "job_name",       "job-name"},
  {'o', "out",            "output"},
  {'p', "priority",       "nice"},
  {'q', "destination",    "partition"},
  {'r', "rerunable",      ""},
  {'S', "script_path",    ""},
  {'t', "array",          "array"},
  {'u', "running_user",   ""},
  {'v', "variable_list",  "", pbs_variables},
  {'V', "all_env",        "", nullptr, Takes::nothing},
  {'w', "",               "chdir"},
  {'W', "attributes",     "", pbs_attribute},
  {'z', "no_std",         "", nullptr, Takes::nothing},
});

constexpr auto bsub_options = std::to_array<ForeignOption>({
  {'c', "cwd",          "chdir"},
  {'e', "error_file",   "error"},
  {'J', "job_name",     "job-name"},
  {'m', "hostname",     "nodelist"},
  {'M', "memory_limit", "", bsub_memory},
  {'n', "",             "", bsub_tasks},
  {'o', "output_file",  "output"},
  {'q', "queue_name",   "partition"},
  {'W', "time",         "time"},
  {'x', "exclusive",    "exclusive", nullptr, Takes::nothing},
});
// clang-format on

// Takes the next option from a word that has lost its first dash.
const ForeignOption* take_option(std::string_view& text, std::span<const ForeignOption> options) {
  const bool is_long = text.starts_with('-');
  const std::string_view name = is_long ? text.substr(1, text.find('=') - 1) : text.substr(0, 1);
  const auto found = std::ranges::find_if(options, [&](const ForeignOption& each) {
    return !name.empty() && (is_long ? each.name.starts_with(name) : each.letter == name[0]);
  });
  text.remove_prefix(is_long ? std::min(name.size() + 2, text.size()) : name.size());
  return found == options.end() ? nullptr : &*found;
}

Result<void> translate(std::span<const Word> words, std::span<const ForeignOption> options,
                       Directives& into) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    const Word& start = *word;
    const auto refuse = [&](std::string_view problem) {
      return fail(Reason::invalid,
                  fmt::format("{}: {} {}", start.where, in_quotes(start.text), problem),
                  "write it as an #SBATCH line, or skip all such lines with --ignore-pbs");
    };
    if (start.text.size() < 2 || start.text[0] != '-') return refuse("is not an option");
    std::string_view rest = start.text == "-cwd" ? "c" : std::string_view{start.text}.substr(1);
    while (!rest.empty()) {
      const ForeignOption* option = take_option(rest, options);
      if (option == nullptr) return refuse("is not an option that sbatch translates");
      std::string_view value = option->takes == Takes::value ? std::exchange(rest, {}) : "";
      if (option->takes == Takes::value && value.empty()) {
        if (++word == words.end()) return refuse("has no value");
        value = word->text;
      }
      const Writer writer{into, start.where};
      if (option->translate != nullptr) option->translate(writer, value);
      if (!option->means.empty()) writer.set(option->means, value);
    }
  }
  return {};
}

}  // namespace

Result<void> translate_pbs(std::span<const Word> words, Directives& into) {
  return translate(words, pbs_options, into);
}

Result<void> translate_bsub(std::span<const Word> words, Directives& into) {
  return translate(words, bsub_options, into);
}

}  // namespace spillway::sbatch
