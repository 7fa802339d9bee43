#include "core/base/json_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

constexpr std::size_t values_allowed = 1'000'000;
constexpr std::size_t bytes_per_further_value = 8;
constexpr std::size_t npos = std::string_view::npos;

// Python writes a bad byte as the second half of a surrogate pair, such as \udcff. Alone, that
// stands for three bytes that are not UTF-8.
std::string with_lone_surrogates_mended(std::string_view spelled, std::string_view replacement) {
  constexpr std::size_t escape_bytes = 6;
  std::string whole;
  std::size_t copied = 0;
  std::size_t end_of_first_half = npos;
  for (std::size_t at = 0; (at = spelled.find('\\', at)) != npos; at += 2) {
    const std::string_view escape = spelled.substr(at, escape_bytes);
    unsigned unit = 0;
    if (escape.starts_with("\\u")) std::from_chars(escape.begin() + 2, escape.end(), unit, 16);
    if (unit >= 0xD800 && unit < 0xDC00) end_of_first_half = at + escape_bytes;
    if (unit < 0xDC00 || unit >= 0xE000 || at == end_of_first_half) continue;
    whole.append(spelled.substr(copied, at - copied)).append(replacement);
    copied = at + escape_bytes;
  }
  return whole.append(spelled.substr(copied));
}

// The parser would refuse the whole document for one bad string, so it gets a stand-in of the same
// length.
void add_string(JsonOutline& outline, std::string_view spelled, std::size_t index) {
  const std::string good = with_lone_surrogates_mended(mended(spelled, "?"), "??????");
  outline.text += good;
  if (good == spelled) return;
  outline.is_bad.resize(index);
  outline.is_bad.push_back(true);
}

// Counts before parsing, since each level and value costs the parser far more than its bytes.
Result<JsonOutline> outline_of(std::string_view document) {
  const std::size_t values_max = values_allowed + document.size() / bytes_per_further_value;
  JsonOutline outline;
  outline.text.reserve(std::min<std::size_t>(document.size(), 512));
  std::int64_t depth = 0;
  std::size_t values = 0;
  std::size_t strings = 0;
  std::size_t nodes = 1;
  for (std::size_t at = 0; at < document.size(); ++at) {
    const char each = document[at];
    // The parser's error would hold eight bytes for each of these.
    outline.text += each == '\n' || each == '\r' || each == '\t' ? ' ' : each;
    if (each == '"') {
      const std::string_view spelled = string_at(document, at);
      if (!is_plain(spelled)) add_string(outline, spelled, strings);
      ++strings;
      at += spelled.size() + 1;
      if (at < document.size()) outline.text += '"';
      continue;
    }
    if (each == ',' || each == ':' || each == '[' || each == '{') ++nodes;
    if (each == ']' || each == '}') --depth;
    if ((each == '[' || each == '{') && ++depth > limits::json_depth)
      return fail(Reason::too_large,
                  fmt::format("the JSON is nested more than {} deep", limits::json_depth));
    if ((each == ',' || each == '[') && ++values > values_max)
      return fail(Reason::too_large, fmt::format("the JSON has more than {} values", values_max));
  }
  outline.nodes_expected = std::min(nodes, values_max + 1);
  return outline;
}

}  // namespace

Result<JsonTree> read_json_tree(std::string_view document) {
  const auto outline = outline_of(document);
  if (!outline) return fail(outline.error());
  // The parser would take a NUL for the end.
  if (const std::size_t at = document.find('\0'); at != npos)
    return fail(Reason::invalid, fmt::format("the text is not JSON from byte {}", at + 1));
  return parse_outline(*outline, document);
}

std::string decoded(JsonTree::BadText text) {
  const std::string document = fmt::format(
      "\"{}\"",
      with_lone_surrogates_mended(mended(text.spelled, replacement_letter), "\ufffd\ufffd\ufffd"));
  return std::string{std::get<JsonTree::Text>(read_json_tree(document).value().nodes.front()).text};
}

}  // namespace spillway
