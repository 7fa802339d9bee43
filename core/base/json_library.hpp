// What nlohmann/json does for the files beside this one: the grammar, escapes and UTF-8.
#pragma once

#include <cstdint>
#include <forward_list>
#include <span>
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
  struct BadText {  // Was not UTF-8, and is mended.
    std::string_view text;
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
  struct String {
    std::string_view plain;  // What was taken out, if anything.
    bool is_mended = false;
  };

  std::string text;
  std::vector<String> strings;  // One for each string in the text, names included.
  std::size_t separators = 0;   // Its commas and opening brackets, for sizing the tree.
};

// The tree points into `document`, of which `outline` was made.
Result<JsonTree> parse_outline(const JsonOutline& outline, std::string_view document);

// Whether the text is ASCII that JSON spells as it is.
bool is_plain(std::string_view text);

// The text with U+FFFD for each byte that is not UTF-8.
std::string mended(std::string_view text);

// The mended text as a JSON string.
std::string json_string(std::string_view text);

}  // namespace spillway
