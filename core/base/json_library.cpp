#include "core/base/json_library.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/base/json.hpp"

namespace spillway {
namespace {

// Takes the parser's SAX events for an outline, and follows them from string to string in the
// document.
class TreeBuilder {
 public:
  TreeBuilder(JsonTree& tree, const JsonOutline& outline, std::string_view document)
      : tree_(&tree), outline_(&outline), document_(document) {}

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
    while (document_[passed_] != '"') ++passed_;
    const std::string_view spelled = string_at(document_, passed_);
    passed_ += spelled.size() + 2;
    const std::size_t index = strings_++;
    if (index < outline_->is_bad.size() && outline_->is_bad[index])
      return add(JsonTree::BadText{spelled});
    if (!decoded.empty()) return add(JsonTree::Text{keep(std::move(decoded))});
    emptied_bytes_ += spelled.size();
    return add(JsonTree::Text{spelled});
  }
  bool key(std::string& decoded) { return string(decoded); }
  bool start_array(std::size_t) { return open(); }
  bool start_object(std::size_t) { return open(); }
  bool end_array() { return close<JsonTree::Array>(); }
  bool end_object() { return close<JsonTree::Object>(); }
  static bool binary(nlohmann::json::binary_t&) { return false; }  // JSON has none.

  bool parse_error(std::size_t byte, const std::string&, const nlohmann::json::exception& problem) {
    constexpr int number_overflow = 406;
    error_ = {Reason::invalid,
              problem.id == number_overflow
                  ? "the JSON holds a number that is out of range"
                  : fmt::format("the text is not JSON from byte {}", in_document(byte))};
    return false;
  }

 private:
  // Both count from one. The parser may have stopped at a string that it has not handed over.
  [[nodiscard]] std::size_t in_document(std::size_t outline_byte) const {
    const std::size_t byte = outline_byte + emptied_bytes_;
    const std::size_t quote = document_.find('"', passed_);
    if (quote >= byte - 1) return byte;
    const std::string_view spelled = string_at(document_, quote);
    return is_plain(spelled) ? byte + spelled.size() : byte;
  }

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
  const JsonOutline* outline_;
  std::string_view document_;
  std::size_t passed_ = 0;
  std::size_t strings_ = 0;
  std::size_t emptied_bytes_ = 0;
  std::vector<std::size_t> open_;
  Error error_{};
};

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
  tree.nodes.reserve(outline.nodes_expected);
  TreeBuilder builder{tree, outline, document};
  const std::string_view text = outline.text;
  if (!nlohmann::json::sax_parse(text.begin(), text.end(), &builder)) return fail(builder.error());
  return tree;
}

std::string_view string_at(std::string_view document, std::size_t start) {
  for (std::size_t at = start; (at = document.find('"', at + 1)) != std::string_view::npos;) {
    const std::size_t backslashes = at - 1 - document.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return document.substr(start + 1, at - start - 1);
  }
  return document.substr(start + 1);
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
std::string mended(std::string_view text, std::string_view replacement) {
  if (is_ascii(text)) return std::string{text};
  const std::string letters = good_letters(text);
  if (letters.size() == text.size()) return std::string{text};
  std::string whole;
  for (std::string_view good = letters; !text.empty();) {
    const auto lead_bits =
        static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text.front())));
    const std::string_view letter = text.substr(0, std::max<std::size_t>(lead_bits, 1));
    const bool is_good = lead_bits == 0 || good.starts_with(letter);
    whole += is_good ? letter : replacement;
    if (is_good) good.remove_prefix(letter.size());
    text.remove_prefix(is_good ? letter.size() : 1);
  }
  return whole;
}

std::string json_string(std::string_view text) {
  std::string spelled = nlohmann::json(mended(text, replacement_letter)).dump();
  // Documents that are signed or hashed spell \u001F with a capital, and must keep their bytes.
  for (std::size_t at = 0; (at = spelled.find('\\', at)) != std::string::npos; at += 2) {
    if (spelled[at + 1] == 'u' && spelled[at + 5] >= 'a') spelled[at + 5] -= 'a' - 'A';
  }
  return spelled;
}

}  // namespace spillway
