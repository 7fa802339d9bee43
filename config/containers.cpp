#include "config/containers.hpp"

namespace spillway::settings {
namespace {

using Words = ContainerSettings::Words;
using Names = std::vector<std::string_view>;

constexpr std::size_t words_max = 128;

Reader options(Words& into) {
  return [&into](const Value& value) { into = list_of(value, words_max, "--nv"); };
}

// Each {name} in a word.
Names placeholders_in(std::string_view word) {
  Names found;
  for (std::size_t at = word.find('{'); at < word.size(); at = word.find('{', at + 1)) {
    const std::size_t end = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz", at + 1);
    if (end < word.size() && word[end] == '}' && end > at + 1)
      found.push_back(word.substr(at, end + 1 - at));
  }
  return found;
}

Reader argument_template(Words& into, const Names& needed, const Names& further) {
  return [&into, needed, further](const Value& value) {
    constexpr auto lists = words("{arguments}", "{mounts}", "{variables}", "{gpus}");
    const std::string fix = fmt::format("it needs {}, and may have {}", fmt::join(needed, ", "),
                                        fmt::join(further, ", "));
    into = list_of(value, words_max, needed.front());
    Names missing = needed;
    for (const std::string& word : into) {
      for (const std::string_view name : placeholders_in(word)) {
        if (std::ranges::count(needed, name) + std::ranges::count(further, name) == 0)
          value.refuse(fmt::format("has the unknown placeholder {}", name), fix);
        if (name != word && std::ranges::count(lists, name) > 0) {
          value.refuse(fmt::format("has {} inside a word", name),
                       "it stands for several, so give it a string of its own");
        }
        std::erase(missing, name);
      }
    }
    if (!missing.empty()) value.refuse(fmt::format("lacks {}", missing.front()), fix);
  };
}

Reader command_template(Words& into) {
  return argument_template(into, {"{image}", "{arguments}", "{mounts}", "{variables}"},
                           {"{workdir}", "{hostname}", "{gpus}"});
}

Reader runtime(ContainerSettings& into) {
  return [&into](const Value& value) {
    read_keys(
        value,
        {{"exec", required, command_template(into.exec)},
         {"run", required, command_template(into.run)},
         {"mount", required, argument_template(into.mount, {"{source}", "{target}"}, {"{mode}"})},
         {"variable", required, argument_template(into.variable, {"{name}"}, {"{value}"})}});
  };
}

Reader patterns(std::optional<Words>& into) {
  return [&into](const Value& value) {
    into = list_of(value, limits::listed_images, "nvcr.io/*");
    for (std::string& pattern : *into) pattern = value.take(full_image_pattern(pattern));
  };
}

const toml::table& short_table(const Value& value) {
  if (value.table().size() <= limits::listed_images) return value.table();
  value.refuse("has too many entries", fmt::format("keep at most {}", limits::listed_images));
}

Reader local_copies(std::map<std::string, std::string>& into) {
  return [&into](const Value& value) {
    for (const auto& entry : short_table(value)) {
      const Value copy = value.at(entry.first.str());
      const std::string image = copy.take(full_image_name(entry.first.str()));
      if (into.contains(image)) copy.refuse("is a second copy of " + image, "keep one of them");
      path(into[image])(copy);
    }
  };
}

Reader gpu_types(std::map<std::string, std::string>& into) {
  return [&into](const Value& value) {
    for (const auto& entry : short_table(value)) {
      const Value type = value.at(entry.first.str());
      if (type.node->is_table()) type.refuse("is a table", "put a name that has dots in quotes");
      type.take(check_slurm_name(into[std::string{entry.first.str()}] = type.text("a100")));
    }
  };
}

}  // namespace

Reader containers(std::optional<ContainerSettings>& into) {
  return [&into](const Value& value) {
    ContainerSettings& settings = into.emplace();
    read_keys(value, {{"apptainer", optional, text(settings.apptainer, "/usr/bin/apptainer")},
                      {"options", optional, options(settings.options)},
                      {"gpu_options", optional, options(settings.gpu_options)},
                      {"allow", optional, patterns(settings.allow)},
                      {"local", optional, local_copies(settings.local)},
                      {"gpu_types", optional, gpu_types(settings.gpu_types)},
                      {"runtime", optional, runtime(settings)}});
    if (settings.apptainer.contains('/') && !settings.apptainer.starts_with('/'))
      value.at("apptainer").refuse("is a relative path", "write the whole path, as nodes see it");
    if (!settings.exec.empty() && !value.table().contains("gpu_options"))
      settings.gpu_options.clear();
  };
}

}  // namespace spillway::settings
