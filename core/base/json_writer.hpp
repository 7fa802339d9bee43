// Lays out JSON value by value. The library writes only a whole tree of its own, which would cost
// an allocation for each value.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "core/base/json.hpp"
#include "core/base/json_library.hpp"

namespace spillway {

class JsonWriter {
 public:
  explicit JsonWriter(Layout layout) : layout_(layout) {}

  [[nodiscard]] std::string document() const { return {buffer_.data(), buffer_.size()}; }

  void open(char bracket) {
    start_value();
    buffer_.push_back(bracket);
    ++depth_;
    last_ = Last::opening;
  }

  void close(char bracket) {
    --depth_;
    if (last_ != Last::opening) break_line();
    buffer_.push_back(bracket);
    last_ = Last::value;
  }

  void name(std::string_view name) {
    string(name);
    buffer_.push_back(':');
    if (layout_ == Layout::indented) buffer_.push_back(' ');
    last_ = Last::name;
  }

  void string(std::string_view text) {
    if (!is_plain(text)) return literal(json_string(text));
    start_value();
    buffer_.reserve(buffer_.size() + 2 * text.size());  // Else a long text is at once moved again.
    buffer_.push_back('"');
    buffer_.append(text);
    buffer_.push_back('"');
  }

  void integer(std::int64_t value) {
    const fmt::format_int digits{value};
    literal({digits.data(), digits.size()});
  }

  void boolean(bool value) { literal(value ? "true" : "false"); }

  // A value that is already spelled as JSON.
  void literal(std::string_view spelled) {
    start_value();
    buffer_.append(spelled);
  }

 private:
  enum class Last { opening, name, value };

  void start_value() {
    if (last_ == Last::value) buffer_.push_back(',');
    if (last_ != Last::name && depth_ > 0) break_line();
    last_ = Last::value;
  }

  void break_line() {
    if (layout_ == Layout::compact) return;
    buffer_.push_back('\n');
    for (int level = 0; level < depth_; ++level) buffer_.append(std::string_view{"  "});
  }

  Layout layout_;
  fmt::memory_buffer buffer_;
  int depth_ = 0;
  Last last_ = Last::opening;
};

}  // namespace spillway
