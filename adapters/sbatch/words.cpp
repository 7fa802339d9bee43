#include "adapters/sbatch/words.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/sbatch/options.hpp"
#include "core/base/spelling.hpp"
#include "core/base/text.hpp"

namespace spillway::sbatch {
namespace {

std::unexpected<Error> refuse_word(const Word& word, std::string_view problem, std::string fix) {
  return fail(Reason::invalid, fmt::format("{}: {}", word.where, problem), std::move(fix));
}

Result<const Option*> find_long(const Word& word, std::string_view name,
                                std::span<const OwnOption> own) {
  const Option* match = nullptr;
  std::vector<std::string_view> matching;
  std::vector<std::string_view> known;
  for (const Option& option : all_options()) {
    if (option.name == name) return &option;
    known.push_back(option.name);
    if (name.empty() || !option.name.starts_with(name)) continue;
    match = &option;
    matching.push_back(option.name);
  }
  if (matching.size() == 1) return match;
  const std::string typed = in_quotes("--" + std::string{name});
  if (match != nullptr) {
    std::ranges::sort(matching);
    return refuse_word(word, typed + " is ambiguous",
                       fmt::format("write one of --{}", fmt::join(matching, ", --")));
  }
  for (const OwnOption& option : own) known.push_back(option.name);
  const auto nearest = nearest_word(name, known);
  return refuse_word(word, typed + " is not an option",
                     nearest ? fmt::format("did you mean --{}?", *nearest) : "check its spelling");
}

Word take_word(Options& options) {
  Word word = options.rest.front();
  options.rest = options.rest.subspan(1);
  return word;
}

Result<std::string> take_value(Options& options, const Word& word, std::string_view name,
                               Takes takes, std::optional<std::string_view> attached) {
  if (takes == Takes::nothing && attached) {
    return refuse_word(word, fmt::format("--{} takes no value", name),
                       "remove the = and what follows");
  }
  if (takes != Takes::value || attached) return std::string{attached.value_or("")};
  if (options.rest.empty())
    return refuse_word(word, fmt::format("--{} has no value", name), "add one");
  return take_word(options).text;
}

Result<void> add_setting(Options& options, const Word& word, const Option& option,
                         std::optional<std::string_view> attached) {
  auto value = take_value(options, word, option.name, option.takes, attached);
  if (!value) return fail(value.error());
  options.settings.push_back({&option, std::move(*value), word.where});
  return {};
}

Result<void> read_long(Options& options, const Word& word, std::span<const OwnOption> own) {
  const std::string_view text = std::string_view{word.text}.substr(2);
  const std::string_view name = text.substr(0, text.find('='));
  std::optional<std::string_view> attached;
  if (name != text) attached = text.substr(name.size() + 1);

  if (const auto ours = std::ranges::find(own, name, &OwnOption::name); ours != own.end()) {
    const Takes takes = ours->takes_value ? Takes::value : Takes::nothing;
    auto value = take_value(options, word, name, takes, attached);
    if (!value) return fail(value.error());
    options.own[std::string{name}].push_back(std::move(*value));
    return {};
  }
  const auto option = find_long(word, name, own);
  if (!option) return fail(option.error());
  return add_setting(options, word, **option, attached);
}

Result<void> read_letters(Options& options, const Word& word) {
  for (std::string_view letters = std::string_view{word.text}.substr(1); !letters.empty();) {
    const auto option = std::ranges::find(all_options(), letters.front(), &Option::letter);
    if (option == all_options().end()) {
      return refuse_word(word, in_quotes(std::string{'-', letters.front()}) + " is not an option",
                         "check its letter case, and that a long name has two dashes");
    }
    letters.remove_prefix(1);
    std::optional<std::string_view> attached;
    if (option->takes != Takes::nothing && !letters.empty()) attached = std::exchange(letters, "");
    if (auto added = add_setting(options, word, *option, attached); !added) return added;
  }
  return {};
}

}  // namespace

Result<Options> read_options(std::span<const Word> words, std::span<const OwnOption> own) {
  Options options{.rest = words};
  while (!options.rest.empty() && options.rest.front().text.starts_with('-') &&
         options.rest.front().text != "-") {
    const Word word = take_word(options);
    if (word.text == "--") break;
    const auto read =
        word.text.starts_with("--") ? read_long(options, word, own) : read_letters(options, word);
    if (!read) return fail(read.error());
  }
  return options;
}

}  // namespace spillway::sbatch
