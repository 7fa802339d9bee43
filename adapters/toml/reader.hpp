// Reads TOML values into settings, with messages that name the file, the line and the fix.
#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "core/base/byte_sizes.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/money.hpp"
#include "core/base/text.hpp"
#include "core/base/time.hpp"

namespace spillway::settings {

inline constexpr Seconds duration_max{limits::minutes * 60};

// Carries the first fault out of the nested readers.
struct Refusal : std::exception {
  explicit Refusal(Error why) : error(std::move(why)) {}
  Error error;
};

// A value of the file, with what a message about it needs.
struct Value {
  const toml::node* node;
  std::string name;         // "site.key"; empty for the whole file.
  const std::string* file;  // Empty for a value from the command line.

  [[noreturn]] void refuse(std::string_view problem, std::string fix) const {
    const auto line = std::max<toml::source_index>(node->source().begin.line, 1);
    throw Refusal{{Reason::invalid,
                   fmt::format("{}{} {}", file->empty() ? "" : fmt::format("{}:{}: ", *file, line),
                               name.empty() ? "the file" : name, problem),
                   std::move(fix)}};
  }

  template <class T>
  [[nodiscard]] T take(Result<T> result) const {
    if (!result) refuse("is not valid: " + result.error().cause, result.error().fix);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
  }

  [[nodiscard]] const toml::table& table() const {
    if (!node->is_table()) refuse("must be a table", fmt::format("write it as [{}]", name));
    return *node->as_table();
  }

  [[nodiscard]] Value at(std::string_view key) const {
    return {table().get(key), name + (name.empty() ? "" : ".") + printable(key), file};
  }

  [[nodiscard]] std::string text(std::string_view example) const {
    const std::string fix = fmt::format("write it in quotes, such as \"{}\"", example);
    if (!node->is_string()) refuse("must be a string", fix);
    const std::string& content = node->as_string()->get();
    if (trimmed(content).empty()) refuse("is empty", fix);
    if (printable(content) != content) refuse("holds a control character", fix);
    return content;
  }
};

using Reader = std::function<void(const Value&)>;
enum class Need { required, optional };
using enum Need;

struct Key {
  std::string_view name;
  Need need;
  Reader read;
};

using Keys = std::vector<Key>;
inline Keys operator+(Keys some, const Keys& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

// `path` names the file in messages, and anchors its relative paths.
Result<void> read_document(std::string_view text, const std::string& path, const Reader& read);

void read_keys(const Value& value, const Keys& keys);

Reader text(std::string& into, std::string_view example);
Reader party_name(std::string& into);
Reader path(std::string& into);
Reader flag(bool& into);
Reader flag(std::optional<bool>& into);
Reader price(Money& into);

// Text of several lines.
Reader prose(std::string& into, std::size_t bytes_max);

// A list of strings, of which `example` shows one.
std::vector<std::string> list_of(const Value& value, std::size_t most, std::string_view example);

std::int64_t number_of(const Value& value, std::int64_t least, std::int64_t most);
std::string one_of(const Value& value, std::span<const std::string_view> choices);
Result<void> check_slurm_name(std::string_view name);

Reader count(auto& into, std::int64_t least, std::int64_t most) {
  return [&into, least, most](const Value& value) { into = number_of(value, least, most); };
}

Reader unix_user(auto& into) {
  return [&into](const Value& value) {
    const std::string user = value.text("acme");
    if (user == "root") value.refuse("may not be root", "name an unprivileged Unix user");
    into = user;
  };
}

Reader choice(std::string& into, auto choices) {
  return [&into, choices](const Value& value) { into = one_of(value, choices); };
}

template <NamedEnum E>
Reader choice(E& into) {
  return [&into](const Value& value) { into = *from_name<E>(one_of(value, names_of(E{}))); };
}

template <NamedEnum E>
Reader choice(std::optional<E>& into) {
  return [&into](const Value& value) { choice(into.emplace())(value); };
}

Reader duration(auto& into, Seconds least = Seconds{1}) {
  return [&into, least](const Value& value) {
    const Seconds length = value.take(parse_duration(value.text("5m")));
    if (length < least || length > duration_max) {
      value.refuse("is out of range", fmt::format("use from {}s to {}d", least.count(),
                                                  duration_max / std::chrono::days{1}));
    }
    into = length;
  };
}

Reader size(auto& into) {
  return [&into](const Value& value) { into = value.take(parse_bytes(value.text("100G"))); };
}

// A table whose keys the operator chooses. `reader` gives the reader of one entry.
template <class T>
Reader each(std::map<std::string, T>& into, Reader (*reader)(T&),
            Result<void> (*check_name)(std::string_view)) {
  return [&into, reader, check_name](const Value& value) {
    for (const auto& entry : value.table()) {
      const std::string name{entry.first.str()};
      value.at(name).take(check_name(name));
      reader(into[name])(value.at(name));
    }
  };
}

}  // namespace spillway::settings
