#include "adapters/toml/reader.hpp"

#include <filesystem>
#include <ranges>

#include "core/base/spelling.hpp"
#include "core/pricing/prices.hpp"

namespace spillway::settings {
namespace {

void refuse_unknown(const Value& parent, std::string_view key, std::span<const Key> keys) {
  const auto names = keys | std::views::transform(&Key::name);
  const std::vector<std::string_view> known(names.begin(), names.end());
  if (std::ranges::find(known, key) != known.end()) return;
  const auto nearest = nearest_word(key, known);
  parent.at(key).refuse("is not a known key",
                        nearest ? fmt::format("did you mean '{}'?", *nearest)
                                : fmt::format("the keys here are {}", fmt::join(known, ", ")));
}

// toml++ bounds the nesting of values, but overflows the stack on a key of very many parts.
Result<void> check_depth(std::string_view text, const std::string& path) {
  constexpr std::size_t key_parts_max = 256;
  std::size_t line = 1;
  std::size_t parts = 1;
  char previous = 0;
  for (const char each : text) {
    if (each == '\n') ++line;
    if (each == '\n' || each == ',' || each == '=') parts = 1;
    if (std::exchange(previous, each) == '.' || each != '.' || ++parts <= key_parts_max) continue;
    return fail(Reason::too_large,
                fmt::format("{}:{}: a key has more than {} parts", path, line, key_parts_max),
                "check that it is the right file");
  }
  return {};
}

Result<void> check_line_ends(std::string_view text, const std::string& path) {
  if (text.contains('\n') || !text.contains('\r')) return {};
  return fail(Reason::invalid, path + ": its lines end with a bare carriage return",
              "save it with Unix or Windows line ends");
}

}  // namespace

Result<void> read_document(std::string_view text, const std::string& path, const Reader& read) try {
  for (const auto check : {check_line_ends, check_depth}) {
    if (auto checked = check(text, path); !checked) return checked;
  }
  const toml::table root = toml::parse(text, path);
  read({&root, "", &path});
  return {};
} catch (const toml::parse_error& error) {
  return fail(Reason::invalid,
              fmt::format("{}:{}: this is not valid TOML ({})", path, error.source().begin.line,
                          printable(error.description())),
              "write key = \"value\" with plain quotes, and save the file as UTF-8");
} catch (const Refusal& refusal) {
  return fail(refusal.error);
}

// Unknown keys come first: a misspelt key explains the missing one.
void read_keys(const Value& value, const Keys& keys) {
  for (const auto& entry : value.table()) refuse_unknown(value, entry.first.str(), keys);
  for (const Key& key : keys) {
    if (value.table().contains(key.name)) {
      key.read(value.at(key.name));
    } else if (key.need == required) {
      value.refuse(value.name.empty() ? fmt::format("has no [{}] table", key.name)
                                      : fmt::format("lacks the key '{}'", key.name),
                   "add it, as spillwayd.example.toml shows");
    }
  }
}

Reader text(std::string& into, std::string_view example) {
  return [&into, example](const Value& value) { into = value.text(example); };
}

Reader party_name(std::string& into) {
  return [&into](const Value& value) {
    into = value.text("hilltop");
    value.take(check_party_name(into));
  };
}

Reader path(std::string& into) {
  return [&into](const Value& value) {
    const std::string given = value.text("/etc/spillway");
    if (given.starts_with('~')) value.refuse("starts with ~", "write the whole path");
    const auto whole = (std::filesystem::path{*value.file}.parent_path() / given);
    std::error_code problem;
    into = std::filesystem::absolute(whole, problem).lexically_normal();
    if (problem) value.refuse("cannot be resolved: " + problem.message(), "write the whole path");
    if (into.size() > 1 && into.ends_with('/')) into.pop_back();
  };
}

Reader flag(std::optional<bool>& into) {
  return [&into](const Value& value) { flag(into.emplace())(value); };
}

Reader flag(bool& into) {
  return [&into](const Value& value) {
    if (!value.node->is_boolean()) value.refuse("must be true or false", "write it without quotes");
    into = value.node->as_boolean()->get();
  };
}

Reader price(Money& into) {
  return [&into](const Value& value) {
    if (value.node->is_number()) {
      value.refuse("is a TOML number, which cannot hold a price exactly",
                   "put it in quotes, such as \"0.02\"");
    }
    into = value.take(parse_money(value.text("0.02")));
    value.take(check_prices({.cpu_hour = into}));
  };
}

Reader prose(std::string& into, std::size_t bytes_max) {
  return [&into, bytes_max](const Value& value) {
    if (!value.node->is_string()) value.refuse("must be a string", "write it in quotes");
    into = trimmed(value.node->as_string()->get());
    std::erase(into, '\r');
    if (into.size() > bytes_max) {
      value.refuse("is too long", fmt::format("keep it within {} bytes", bytes_max));
    }
  };
}

std::vector<std::string> list_of(const Value& value, std::size_t most, std::string_view example) {
  if (!value.node->is_array() || value.node->as_array()->size() > most) {
    value.refuse(fmt::format("must be a list of at most {} strings", most),
                 fmt::format("write it in brackets, such as [\"{}\"]", example));
  }
  std::vector<std::string> all;
  for (const toml::node& each : *value.node->as_array()) {
    all.push_back(Value{&each, value.name, value.file}.text(example));
  }
  return all;
}

std::int64_t number_of(const Value& value, std::int64_t least, std::int64_t most) {
  const std::string fix = fmt::format("write a number from {} to {}, without quotes", least, most);
  if (!value.node->is_integer()) value.refuse("must be a whole number", fix);
  const std::int64_t number = value.node->as_integer()->get();
  if (number < least || number > most) value.refuse(fmt::format("cannot be {}", number), fix);
  return number;
}

std::string one_of(const Value& value, std::span<const std::string_view> choices) {
  std::string word = lower_case(value.text(choices.front()));
  if (std::ranges::find(choices, word) != choices.end()) return word;
  value.refuse("cannot be " + in_quotes(word),
               fmt::format("use one of {}", fmt::join(choices, ", ")));
}

Result<void> check_slurm_name(std::string_view name) {
  if (!name.empty() && name.size() <= limits::label_bytes && printable(name) == name &&
      name.find_first_of(" ,") == std::string_view::npos) {
    return {};
  }
  return fail(Reason::invalid, in_quotes(name) + " is not a name in Slurm",
              "spell it as slurm.conf does");
}

}  // namespace spillway::settings
