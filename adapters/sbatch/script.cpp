#include "adapters/sbatch/script.hpp"

#include <fmt/core.h>

#include <ranges>

#include "adapters/sbatch/foreign.hpp"
#include "core/base/text.hpp"

namespace spillway::sbatch {
namespace {

constexpr std::string_view blanks = " \t\v\f\r";
constexpr std::size_t words_max = 10'000;
constexpr std::size_t notices_max = 20;
constexpr int foreign_commands_max = 100;  // sbatch looks no further for #PBS and #BSUB.

std::string_view without_indent(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

// Removes the next word from `line`. An empty word ends the line.
Result<std::string> take_directive_word(std::string_view& line, const std::string& where) {
  std::string word;
  char quote = 0;
  bool escaped = false;
  for (; !line.empty() && (quote != 0 || !blanks.contains(line.front())); line.remove_prefix(1)) {
    const char each = line.front();
    const bool literal = std::exchange(escaped, !escaped && each == '\\');
    if (escaped) continue;
    if (!literal && each == quote) {
      quote = 0;
    } else if (!literal && quote == 0 && (each == '"' || each == '\'')) {
      quote = each;
    } else if (!literal && quote == 0 && each == '#') {
      break;
    } else {
      word += each;
    }
  }
  if (quote == 0) return word;
  return fail(Reason::invalid, fmt::format("{}: the quote {} is not closed", where, quote),
              "close it on the same line");
}

Result<void> read_words(std::string_view line, const std::string& where, std::vector<Word>& words,
                        Directives& directives) {
  for (bool first = true; words.size() < words_max;) {
    line = without_indent(line);
    if (line.empty() || line.starts_with('#')) return {};
    auto word = take_directive_word(line, where);
    if (!word) return fail(word.error());
    const std::string lower = std::exchange(first, false) ? lower_case(*word) : "";
    if (lower == "hetjob" || lower == "packjob" || *word == ":") {
      return fail(Reason::not_offered, where + ": heterogeneous jobs are not supported",
                  "submit each component as a job of its own");
    }
    if (word->empty()) {
      if (!trimmed(line).empty())
        directives.notice(where, "an empty word ends the line, as in sbatch");
      return {};
    }
    if (line.starts_with('#'))
      directives.notice(where, "the # ends the line, as in sbatch; quotes keep it");
    words.push_back({std::move(*word), where});
  }
  return fail(Reason::too_large, fmt::format("{}: the directives have {} words", where, words_max),
              "remove those that repeat");
}

class Scanner {
 public:
  Result<void> read(std::string_view line, const std::string& where) {
    if (line.starts_with("#SBATCH") || line.starts_with("#SLURM")) {
      if (!in_commands_)
        return read_words(line.substr(line.starts_with("#SB") ? 7 : 6), where, words_, directives_);
      if (!std::exchange(told_of_late_, true)) {
        directives_.notice(where, "directives below the first command are ignored, as in sbatch");
      }
      return {};
    }
    const std::string_view text = without_indent(line);
    if (!in_commands_ && lower_case(text.substr(0, 7)) == "#sbatch") {
      directives_.notice(
          where, "this line is a comment: a directive has #SBATCH in capitals, in column 1");
    }
    in_commands_ = in_commands_ || !(text.empty() || text.starts_with('#'));
    return {};
  }

  Result<Directives> finish() {
    auto options = read_options(words_, {});
    if (!options) return fail(options.error());
    if (!options->rest.empty()) {
      const Word& stray = options->rest.front();
      return fail(Reason::invalid,
                  fmt::format("{}: {} is not an option", stray.where, in_quotes(stray.text)),
                  "write --name=value with plain dashes, and quote a value that has blanks");
    }
    directives_.settings = std::move(options->settings);
    return std::move(directives_);
  }

 private:
  Directives directives_;
  std::vector<Word> words_;
  bool in_commands_ = false;
  bool told_of_late_ = false;
};

}  // namespace

void Directives::notice(const std::string& where, std::string_view text) {
  if (notices.size() < notices_max) notices.push_back(fmt::format("{}: {}", where, text));
}

Result<std::string> clean_script(std::string_view text, const std::string& name) {
  const auto refuse = [&](std::string_view problem, std::string fix) {
    return fail(Reason::invalid, fmt::format("{}: {}", name, problem), std::move(fix));
  };
  text = without_bom(text);
  if (trimmed(text).empty()) {
    return refuse("the script is empty", "name a batch script, or give a command with --wrap");
  }
  if (text.contains('\0')) {
    return refuse("the script holds NUL bytes, so it is UTF-16 or a program",
                  "save a script as UTF-8, or call the program from one");
  }
  if (!text.starts_with("#!")) {
    return refuse("the first line does not start with #!", "make it #!/bin/bash or the like");
  }
  std::string script;
  script.reserve(text.size());
  for (const char each : text) {
    while (each == '\n' && script.ends_with('\r')) script.pop_back();
    script += each;
  }
  if (script.find('\r') < script.find('\n')) {
    return refuse("its lines end with a bare carriage return", "save it with Unix line ends");
  }
  return script;
}

Result<Directives> read_directives(std::string_view script, const std::string& name) {
  Scanner scanner;
  std::size_t number = 0;
  for (const auto line : std::views::split(script, '\n')) {
    const auto read =
        scanner.read({line.begin(), line.end()}, fmt::format("{}:{}", name, ++number));
    if (!read) return fail(read.error());
  }
  return scanner.finish();
}

Result<void> add_foreign_directives(std::string_view script, const std::string& name,
                                    Directives& into) {
  for (const auto& [mark, translate] :
       {std::pair{std::string_view{"#BSUB"}, &translate_bsub}, {"#PBS", &translate_pbs}}) {
    std::vector<Word> words;
    bool found = false;
    int commands = 0;
    std::size_t number = 0;
    for (const auto range : std::views::split(script, '\n')) {
      const std::string_view line{range.begin(), range.end()};
      ++number;
      if (!line.starts_with('#') && ++commands > foreign_commands_max) break;
      if (!line.starts_with(mark)) continue;
      found = true;
      const std::string where = fmt::format("{}:{}", name, number);
      if (auto read = read_words(line.substr(mark.size()), where, words, into); !read) return read;
    }
    if (found) return translate(words, into);
  }
  return {};
}

}  // namespace spillway::sbatch
