// Maps our types to JSON and back. A type declares `void describe(Json&, T&)` beside itself and
// lists its fields once, for both directions. The JSON library stays in one source file, since its
// header costs seconds in each file that includes it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/base/error.hpp"
#include "core/base/money.hpp"
#include "core/base/names.hpp"
#include "core/base/time.hpp"

namespace spillway {

// Bytes that need not be text. They travel as base64url.
struct Bytes {
  std::string data;
  bool operator==(const Bytes&) const = default;
};

// For a call that has no argument or no answer.
struct Nothing {};

// Whoever acts on a signed document must understand all of it; other readers skip what is new.
enum class UnknownFields { skip, refuse };
enum class Layout { compact, indented };

// One JSON value that is being read or written.
class Json {
 public:
  using Visit = std::function<void(Json&)>;

  static std::string write(const Visit& visit, Layout layout);
  static Result<void> read(std::string_view text, const Visit& visit, UnknownFields unknown);

  [[nodiscard]] bool reading() const { return in_ != nullptr; }

  // Always written. It must be there when read, unless it is an optional.
  template <class T>
  void field(std::string_view name, T& value) {
    constexpr bool may_be_absent = requires { value.has_value(); };
    member(name, !may_be_absent, [&](Json& json) { describe(json, value); });
  }

  // Left out when empty, zero or false, which must be its default.
  template <class T>
  void sparse(std::string_view name, T& value) {
    if (!reading() && is_blank(value)) return;
    member(name, false, [&](Json& json) { describe(json, value); });
  }

  // The field "v". Reading fails on any other version than `current`.
  void version(std::int64_t current);

  // Ends the reading with an error that names this value's path.
  [[noreturn]] void refuse(std::string_view problem) const;

  // For reading a part that a newer program may have written. Returns why `visit` failed, if it
  // did, and the rest of the document is read all the same.
  static std::optional<std::string> attempt(const std::function<void()>& visit);
  [[nodiscard]] std::string source() const;  // The value that is being read, as JSON.

  // The primitives under the `describe` overloads below.
  void scalar(std::string& value);
  void scalar(std::int64_t& value);
  void scalar(bool& value);
  [[nodiscard]] bool is_null() const;
  void object();
  void array(std::size_t size_to_write, const std::function<void(Json&, std::size_t)>& each);
  [[nodiscard]] std::vector<std::string> keys() const;

 private:
  template <class T>
  static bool is_blank(const T& value) {
    if constexpr (requires { value.empty(); }) {
      return value.empty();
    } else if constexpr (requires { value.has_value(); }) {
      return !value.has_value();
    } else {
      return value == T{};
    }
  }

  struct In;
  struct Out;
  enum class Written { nothing, open_object, whole };

  void member(std::string_view name, bool required, const Visit& visit);
  void finish();
  [[nodiscard]] std::string path() const;

  const In* in_ = nullptr;
  Out* out_ = nullptr;
  const Json* parent_ = nullptr;
  std::string_view name_;
  std::size_t index_ = 0;
  UnknownFields unknown_ = UnknownFields::skip;
  Written written_ = Written::nothing;
  std::size_t next_member_ = 0;
  std::vector<bool> known_;
};

inline void describe(Json& json, std::string& value) { json.scalar(value); }
inline void describe(Json& json, std::int64_t& value) { json.scalar(value); }
inline void describe(Json& json, bool& value) { json.scalar(value); }
inline void describe(Json& json, Nothing&) { json.object(); }
void describe(Json& json, Bytes& value);
void describe(Json& json, Money& value);
void describe(Json& json, Timestamp& value);
void describe(Json& json, Error& value);

// A whole number of its own unit, which the field's name should give.
template <class Period>
void describe(Json& json, std::chrono::duration<std::int64_t, Period>& value) {
  std::int64_t count = value.count();
  json.scalar(count);
  if (json.reading()) value = std::chrono::duration<std::int64_t, Period>{count};
}

// A named enum is its word. Any other is a strong id, and so a number.
template <class E>
  requires std::is_enum_v<E>
void describe(Json& json, E& value) {
  if constexpr (NamedEnum<E>) {
    std::string word{name_of(value)};
    json.scalar(word);
    if (!json.reading()) return;
    const auto known = from_name<E>(word);
    if (!known) json.refuse("is not a word that this version knows");
    value = *known;
  } else {
    auto number = static_cast<std::int64_t>(value);
    json.scalar(number);
    if (!json.reading()) return;
    if (!std::in_range<std::underlying_type_t<E>>(number)) json.refuse("is out of range");
    value = static_cast<E>(number);
  }
}

template <class T>
void describe(Json& json, std::optional<T>& value) {
  if (json.reading() && !json.is_null()) value.emplace();
  if (value) describe(json, *value);
}

template <class T>
void describe(Json& json, std::vector<T>& values) {
  json.array(values.size(), [&](Json& element, std::size_t index) {
    if (index == values.size()) values.emplace_back();
    describe(element, values[index]);
  });
}

template <class T>
void describe(Json& json, std::map<std::string, T>& values) {
  json.object();
  if (json.reading()) {
    for (const std::string& key : json.keys()) {
      const auto [entry, is_new] = values.try_emplace(key);
      if (!is_new) json.refuse("has a field twice");
      json.field(key, entry->second);
    }
  } else {
    for (auto& [key, value] : values) json.field(key, value);
  }
}

template <class T>
std::string to_json(const T& value, Layout layout = Layout::compact) {
  // Writing changes nothing; `describe` takes a mutable value only because it also reads.
  return Json::write([&](Json& json) { describe(json, const_cast<T&>(value)); }, layout);
}

template <class T>
Result<T> from_json(std::string_view text, UnknownFields unknown = UnknownFields::skip) {
  T value{};
  auto read = Json::read(text, [&](Json& json) { describe(json, value); }, unknown);
  if (!read) return fail(std::move(read.error()));
  return value;
}

// Whether JSON can carry the text unchanged. Bad bytes in other text are written as U+FFFD.
bool is_utf8(std::string_view text);

}  // namespace spillway
