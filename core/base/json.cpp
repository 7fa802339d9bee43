#include "core/base/json.hpp"

#include <fmt/core.h>
#include <rapidjson/document.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "core/base/base64.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A value that travels as a string.
template <class T, class Print, class Parse>
void as_text(Json& json, T& value, Print print, Parse parse) {
  std::string text = json.reading() ? std::string{} : print(value);
  json.scalar(text);
  if (!json.reading()) return;
  auto parsed = parse(text);
  if (!parsed) json.refuse("is wrong: " + to_string(parsed.error()));
  value = std::move(*parsed);
}

constexpr std::size_t values_allowed = 1'000'000;
constexpr std::size_t bytes_per_further_value = 8;

std::size_t end_of_string(std::string_view text, std::size_t start) {
  for (std::size_t at = start; (at = text.find('"', at + 1)) != std::string_view::npos;) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return text.size();
}

// Counted before parsing, since each level and value costs the parser far more than its bytes.
Result<void> check_size(std::string_view text) {
  const std::size_t values_max = values_allowed + text.size() / bytes_per_further_value;
  std::int64_t depth = 0;
  std::size_t values = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char each = text[at];
    if (each == '"') at = end_of_string(text, at);
    if (each == ']' || each == '}') --depth;
    if ((each == '[' || each == '{') && ++depth > limits::json_depth)
      return fail(Reason::too_large,
                  fmt::format("the JSON is nested more than {} deep", limits::json_depth));
    if ((each == ',' || each == '[') && ++values > values_max)
      return fail(Reason::too_large, fmt::format("the JSON has more than {} values", values_max));
  }
  return {};
}

// How much of the text's start is UTF-8.
std::size_t utf8_length(std::string_view text) {
  unsigned char bits = 0;
  for (const char each : text) bits |= static_cast<unsigned char>(each);
  if (bits < 0x80) return text.size();
  rapidjson::MemoryStream stream{text.data(), text.size()};
  std::size_t length = 0;
  for (unsigned letter = 0; length < text.size() && rapidjson::UTF8<>::Decode(stream, &letter);) {
    length = stream.Tell();
  }
  return length;
}

std::string mended(std::string_view text) {
  constexpr std::size_t window = 64;  // Keeps text that is all bad bytes from taking for ever.
  std::string whole;
  while (!text.empty()) {
    const std::size_t good = utf8_length(text.substr(0, window));
    whole += good > 0 ? text.substr(0, good) : "\ufffd";
    text.remove_prefix(std::max<std::size_t>(good, 1));
  }
  return whole;
}

std::string_view text_of(const rapidjson::Value& value) {
  return {value.GetString(), value.GetStringLength()};
}

std::string indented(const char* compact) {
  rapidjson::StringBuffer buffer;
  rapidjson::PrettyWriter writer{buffer};
  writer.SetIndent(' ', 2);
  rapidjson::StringStream stream{compact};
  rapidjson::Reader{}.Parse(stream, writer);
  return {buffer.GetString(), buffer.GetSize()};
}

}  // namespace

struct Json::In {
  const rapidjson::Value& value;
};

struct Json::Out {
  void text(std::string_view value) {
    const std::string better = is_utf8(value) ? "" : mended(value);
    if (!better.empty()) value = better;
    writer.String(value.empty() ? "" : value.data(),
                  static_cast<rapidjson::SizeType>(value.size()));
  }

  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer{buffer};
};

std::string Json::write(const Visit& visit, Layout layout) {
  Out out;
  Json json;
  json.out_ = &out;
  visit(json);
  json.finish();
  if (layout == Layout::indented) return indented(out.buffer.GetString());
  return {out.buffer.GetString(), out.buffer.GetSize()};
}

Result<void> Json::read(std::string_view text, const Visit& visit, UnknownFields unknown) {
  if (auto sized = check_size(text); !sized) return sized;
  const auto not_json = [](std::size_t at) {
    return fail(Reason::invalid, fmt::format("the text is not JSON from byte {}", at + 1));
  };
  // The parser would take a NUL for the end.
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos) return not_json(at);
  std::string strings{without_bom(text)};
  alignas(std::max_align_t) std::array<char, 4 * limits::kib> room;  // NOLINT(*-member-init)
  rapidjson::MemoryPoolAllocator<> pool{room.data(), room.size()};
  rapidjson::Document document{&pool};
  if (document.ParseInsitu(strings.data()).HasParseError()) {
    if (document.GetParseError() != rapidjson::kParseErrorNumberTooBig)
      return not_json(document.GetErrorOffset());
    return fail(Reason::invalid, "the JSON holds a number that is out of range");
  }
  try {
    const In root{document};
    Json json;
    json.in_ = &root;
    json.unknown_ = unknown;
    visit(json);
    json.finish();
    return {};
  } catch (const Refusal& refusal) {
    return fail(Reason::invalid, refusal.what());
  }
}

void Json::member(std::string_view name, bool required, const Visit& visit) {
  object();
  Json child;
  child.parent_ = this;
  child.name_ = name;
  child.unknown_ = unknown_;
  child.out_ = out_;
  if (!reading()) {
    out_->text(name);
    visit(child);
    return child.finish();
  }
  // Fields mostly come in the order in which they are asked for.
  const std::size_t count = in_->value.MemberCount();
  for (std::size_t tried = 0, at = next_member_; tried < count; ++tried, ++at) {
    if (at == count) at = 0;
    const auto& [key, value] = in_->value.MemberBegin()[static_cast<std::ptrdiff_t>(at)];
    if (text_of(key) != name) continue;
    next_member_ = at + 1;
    if (unknown_ == UnknownFields::refuse) {
      known_.resize(count);
      known_[at] = true;
    }
    const In inner{value};
    child.in_ = &inner;
    visit(child);
    return child.finish();
  }
  if (required) child.refuse("is missing");
}

void Json::finish() {
  if (!reading()) {
    if (written_ == Written::nothing) out_->writer.Null();
    if (written_ == Written::open_object) out_->writer.EndObject();
    return;
  }
  if (unknown_ == UnknownFields::skip || !in_->value.IsObject()) return;
  const auto first_unknown = std::ranges::find(known_, false) - known_.begin();
  if (std::cmp_equal(first_unknown, in_->value.MemberCount())) return;
  const std::string name{text_of(in_->value.MemberBegin()[first_unknown].name)};
  refuse(fmt::format(std::ranges::count(keys(), name) > 1
                         ? fmt::runtime("has the field {} twice")
                         : fmt::runtime("has the field {}, which this version does not know"),
                     in_quotes(name)));
}

void Json::array(std::size_t size_to_write, const std::function<void(Json&, std::size_t)>& each) {
  if (reading() && !in_->value.IsArray()) refuse("must be an array");
  if (!reading()) out_->writer.StartArray();
  const std::size_t size = reading() ? in_->value.Size() : size_to_write;
  for (std::size_t index = 0; index < size; ++index) {
    Json child;
    child.parent_ = this;
    child.index_ = index;
    child.unknown_ = unknown_;
    child.out_ = out_;
    std::optional<In> element;
    if (reading()) child.in_ = &element.emplace(in_->value.Begin()[index]);
    each(child, index);
    child.finish();
  }
  if (!reading()) out_->writer.EndArray();
  written_ = Written::whole;
}

void Json::object() {
  if (reading()) {
    if (!in_->value.IsObject()) refuse("must be an object");
  } else if (std::exchange(written_, Written::open_object) == Written::nothing) {
    out_->writer.StartObject();
  }
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> names;
  for (const auto& entry : in_->value.GetObject()) {
    if (!is_utf8(names.emplace_back(text_of(entry.name))))
      refuse("has a field whose name is not UTF-8");
  }
  return names;
}

void Json::scalar(std::string& value) {
  written_ = Written::whole;
  if (!reading()) return out_->text(value);
  if (!in_->value.IsString()) refuse("must be a string");
  value = text_of(in_->value);
  if (!is_utf8(value)) refuse("is not UTF-8");
}

void Json::scalar(std::int64_t& value) {
  written_ = Written::whole;
  if (!reading()) {
    out_->writer.Int64(value);
    return;
  }
  if (!in_->value.IsInt64()) refuse("must be a whole number of at most 63 bits");
  value = in_->value.GetInt64();
}

void Json::scalar(bool& value) {
  written_ = Written::whole;
  if (!reading()) {
    out_->writer.Bool(value);
    return;
  }
  if (!in_->value.IsBool()) refuse("must be true or false");
  value = in_->value.GetBool();
}

std::optional<std::string> Json::attempt(const std::function<void()>& visit) {
  try {
    visit();
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
}

std::string Json::source() const {
  Out out;
  in_->value.Accept(out.writer);
  return mended({out.buffer.GetString(), out.buffer.GetSize()});
}

bool Json::is_null() const { return in_->value.IsNull(); }

void Json::version(std::int64_t current) {
  std::int64_t found = current;
  field("v", found);
  if (found != current) {
    refuse(fmt::format("has format version {}, but this program knows only {}", found, current));
  }
}

std::string Json::path() const {
  std::string path;
  for (const Json* step = this; step->parent_ != nullptr; step = step->parent_) {
    path.insert(0, step->name_.empty() ? fmt::format("[{}]", step->index_)
                                       : fmt::format(".{}", step->name_));
  }
  return path.starts_with('.') ? path.substr(1) : path;
}

void Json::refuse(std::string_view problem) const {
  throw Refusal(parent_ ? fmt::format("field {} {}", in_quotes(path()), problem)
                        : fmt::format("the document {}", problem));
}

void describe(Json& json, Bytes& value) { as_text(json, value.data, to_base64url, from_base64url); }
void describe(Json& json, Timestamp& value) { as_text(json, value, to_rfc3339, parse_rfc3339); }

void describe(Json& json, Money& value) {
  as_text(json, value, [](Money money) { return to_string(money); }, parse_money);
}

void describe(Json& json, Error& value) {
  // A reason that this version does not know stays `internal`.
  Json::attempt([&] { json.field("reason", value.reason); });
  json.field("cause", value.cause);
  json.sparse("fix", value.fix);
}

bool is_utf8(std::string_view text) { return utf8_length(text) == text.size(); }

}  // namespace spillway
