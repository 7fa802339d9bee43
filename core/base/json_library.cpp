#include "core/base/json_library.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/base/json.hpp"

namespace spillway {
namespace {

// Takes the parser's SAX events.
class TreeBuilder {
 public:
  TreeBuilder(JsonTree& tree, std::span<const JsonOutline::String> strings)
      : tree_(&tree), strings_(strings) {}

  [[nodiscard]] const Error& error() const { return error_; }

  bool null() { return add(std::monostate{}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    if (std::in_range<std::int64_t>(value)) return add(static_cast<std::int64_t>(value));
    return add(JsonTree::OtherNumber{keep(std::to_string(value))});
  }
  bool number_float(double, const std::string& text) {
    return add(JsonTree::OtherNumber{keep(text)});
  }
  bool string(std::string& decoded) {
    JsonOutline::String known;
    if (!strings_.empty()) {
      known = strings_.front();
      strings_ = strings_.subspan(1);
    }
    const std::string_view text = decoded.empty() ? known.plain : keep(std::move(decoded));
    return known.is_mended ? add(JsonTree::BadText{text}) : add(JsonTree::Text{text});
  }
  bool key(std::string& decoded) { return string(decoded); }
  bool start_array(std::size_t) { return open(); }
  bool start_object(std::size_t) { return open(); }
  bool end_array() { return close<JsonTree::Array>(); }
  bool end_object() { return close<JsonTree::Object>(); }
  static bool binary(nlohmann::json::binary_t&) { return false; }  // JSON has none.

  bool parse_error(std::size_t byte, const std::string&, const nlohmann::json::exception& problem) {
    constexpr int number_overflow = 406;
    error_ = {Reason::invalid, problem.id == number_overflow
                                   ? "the JSON holds a number that is out of range"
                                   : fmt::format("the text is not JSON from byte {}", byte)};
    return false;
  }

 private:
  template <class Value>
  bool add(Value value) {
    tree_->nodes.emplace_back(value);
    return true;
  }

  std::string_view keep(std::string text) { return tree_->decoded.emplace_front(std::move(text)); }

  bool open() {
    open_.push_back(tree_->nodes.size());
    return null();
  }

  template <class Container>
  bool close() {
    tree_->nodes[open_.back()] = Container{tree_->nodes.size() - open_.back() - 1};
    open_.pop_back();
    return true;
  }

  JsonTree* tree_;
  std::span<const JsonOutline::String> strings_;
  std::vector<std::size_t> open_;
  Error error_{};
};

Result<void> parse(std::string_view text, TreeBuilder builder) {
  if (nlohmann::json::sax_parse(text.begin(), text.end(), &builder)) return {};
  return fail(builder.error());
}

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char each : text) bits |= static_cast<unsigned char>(each);
  return bits < 0x80;
}

// The text without its bad bytes, and with a space for each ASCII letter, which may be escaped.
std::string good_letters(std::string_view text) {
  std::string blanked{text};
  for (char& each : blanked) each = static_cast<unsigned char>(each) < 0x80 ? ' ' : each;
  std::string good = nlohmann::json(std::move(blanked))
                         .dump(-1, ' ', false, nlohmann::json::error_handler_t::ignore);
  good.pop_back();
  good.erase(0, 1);
  return good;
}

}  // namespace

Result<JsonTree> parse_outline(const JsonOutline& outline, std::string_view document) {
  JsonTree tree;
  tree.nodes.reserve(1 + outline.separators + outline.strings.size());
  const auto parsed = parse(outline.text, {tree, outline.strings});
  if (parsed) return tree;
  // Only the document itself tells at which of its bytes it fails.
  tree.nodes.clear();
  const auto whole = parse(document, {tree, {}});
  return fail(whole ? parsed.error() : whole.error());
}

bool is_plain(std::string_view text) {
  // Without an early exit, so that the loop is vectorized.
  unsigned char others = 0;
  for (const char each : text) {
    others |= static_cast<unsigned char>(static_cast<signed char>(each) < ' ');
    others |= static_cast<unsigned char>(each == '"');
    others |= static_cast<unsigned char>(each == '\\');
  }
  return others == 0;
}

bool is_utf8(std::string_view text) {
  return is_ascii(text) || good_letters(text).size() == text.size();
}

// The library would put one U+FFFD for all bytes of a letter that is cut off.
std::string mended(std::string_view text) {
  if (is_ascii(text)) return std::string{text};
  const std::string letters = good_letters(text);
  if (letters.size() == text.size()) return std::string{text};
  std::string whole;
  for (std::string_view good = letters; !text.empty();) {
    const auto lead_bits =
        static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text.front())));
    const std::string_view letter = text.substr(0, std::max<std::size_t>(lead_bits, 1));
    const bool is_good = lead_bits == 0 || good.starts_with(letter);
    whole += is_good ? letter : "\ufffd";
    if (is_good) good.remove_prefix(letter.size());
    text.remove_prefix(is_good ? letter.size() : 1);
  }
  return whole;
}

std::string json_string(std::string_view text) {
  std::string spelled = nlohmann::json(mended(text)).dump();
  // Documents that are signed or hashed spell \u001F with a capital, and must keep their bytes.
  for (std::size_t at = 0; (at = spelled.find('\\', at)) != std::string::npos; at += 2) {
    if (spelled[at + 1] == 'u' && spelled[at + 5] >= 'a') spelled[at + 5] -= 'a' - 'A';
  }
  return spelled;
}

}  // namespace spillway
