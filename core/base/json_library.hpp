// What nlohmann/json does for the files beside this one: the grammar, escapes and UTF-8.
#pragma once

#include <cstdint>
#include <forward_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/error.hpp"

namespace spillway {

// A document as one list in the order of its text, since the library's own tree allocates for
// each value and drops a field that comes twice.
struct JsonTree {
  struct Text {
    std::string_view text;
  };
  struct BadText {  // Not UTF-8, and so left as the document spells it.
    std::string_view spelled;
  };
  struct OtherNumber {  // A fraction, or beyond 63 bits.
    std::string_view text;
  };
  struct Array {  // Its elements follow it.
    std::size_t nodes_inside = 0;
  };
  struct Object {  // Its fields follow it, each as a name and then a value.
    std::size_t nodes_inside = 0;
  };
  using Node =
      std::variant<std::monostate, bool, std::int64_t, OtherNumber, Text, BadText, Array, Object>;

  std::vector<Node> nodes;
  std::forward_list<std::string> decoded;  // The nodes' texts that are not in the document as such.
};

// A document as the parser gets it. Its plain strings are emptied, since they need no decoding and
// the parser spends some fifty instructions on each byte.
struct JsonOutline {
  std::string text;
  std::vector<bool> is_bad;  // For each string, names included, up to the last that is not UTF-8.
  std::size_t nodes_expected = 0;
};

// The tree points into `document`, of which `outline` was made.
Result<JsonTree> parse_outline(const JsonOutline& outline, std::string_view document);

// What stands between the quote at `start` and the one that closes it, or else the document's end.
std::string_view string_at(std::string_view document, std::size_t start);

// Whether the text is ASCII that JSON spells as it is.
bool is_plain(std::string_view text);

inline constexpr std::string_view replacement_letter = "\ufffd";

// The text with `replacement` for each byte that is not UTF-8.
std::string mended(std::string_view text, std::string_view replacement);

// The text as a JSON string, with U+FFFD for each bad byte.
std::string json_string(std::string_view text);

}  // namespace spillway
