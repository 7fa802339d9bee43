#include "core/base/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "core/base/base64.hpp"
#include "core/base/json_reader.hpp"
#include "core/base/json_writer.hpp"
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

using Node = JsonTree::Node;
using Nodes = std::span<const Node>;

// The value that starts with `node`: that, and the nodes inside it.
Nodes value_at(const Node& node) {
  std::size_t inside = 0;
  if (const auto* array = std::get_if<JsonTree::Array>(&node)) inside = array->nodes_inside;
  if (const auto* object = std::get_if<JsonTree::Object>(&node)) inside = object->nodes_inside;
  return {&node, 1 + inside};
}

std::size_t next_field(Nodes fields, std::size_t at) {
  return at + 1 + value_at(fields[at + 1]).size();
}

// The node that names the first such field, if there is one.
const Node* find_field(Nodes fields, std::string_view name) {
  for (auto at = fields.begin(); at != fields.end(); at += 1 + std::ssize(value_at(at[1]))) {
    const auto* found = std::get_if<JsonTree::Text>(&*at);
    if (found != nullptr && found->text == name) return &*at;
  }
  return nullptr;
}

std::string text_of(const Node& node) {
  if (const auto* good = std::get_if<JsonTree::Text>(&node)) return std::string{good->text};
  return decoded(std::get<JsonTree::BadText>(node));
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than limits::json_depth.
void write_again(JsonWriter& writer, Nodes value) {
  const Node& node = value.front();
  if (std::holds_alternative<std::monostate>(node)) return writer.literal("null");
  if (const auto* truth = std::get_if<bool>(&node)) return writer.boolean(*truth);
  if (const auto* number = std::get_if<std::int64_t>(&node)) return writer.integer(*number);
  if (const auto* number = std::get_if<JsonTree::OtherNumber>(&node))
    return writer.literal(number->text);
  const bool is_object = std::holds_alternative<JsonTree::Object>(node);
  if (!is_object && !std::holds_alternative<JsonTree::Array>(node))
    return writer.string(text_of(node));
  writer.open(is_object ? '{' : '[');
  for (std::size_t at = 1; at < value.size(); at += value_at(value[at]).size()) {
    if (is_object) writer.name(text_of(value[at++]));
    write_again(writer, value_at(value[at]));
  }
  writer.close(is_object ? '}' : ']');
}

}  // namespace

struct Json::In {
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(nodes.data());
  }

  Nodes nodes;
};

struct Json::Out : JsonWriter {
  using JsonWriter::JsonWriter;
};

std::string Json::write(const Visit& visit, Layout layout) {
  Out out{layout};
  Json json;
  json.out_ = &out;
  visit(json);
  json.finish();
  return out.document();
}

Result<void> Json::read(std::string_view text, const Visit& visit, UnknownFields unknown) {
  const auto tree = read_json_tree(text);
  if (!tree) return fail(tree.error());
  try {
    const In root{tree->nodes};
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
    out_->name(name);
    visit(child);
    return child.finish();
  }
  // Fields mostly come in the order in which they are asked for.
  const Nodes fields = in_->nodes.subspan(1);
  const Node* found = find_field(fields.subspan(next_member_), name);
  if (found == nullptr) found = find_field(fields.first(next_member_), name);
  if (found == nullptr) {
    if (required) child.refuse("is missing");
    return;
  }
  const auto at = static_cast<std::size_t>(found - fields.data());
  next_member_ = next_field(fields, at);
  if (unknown_ == UnknownFields::refuse) {
    known_.resize(fields.size());
    known_[at] = true;
  }
  const In inner{value_at(fields[at + 1])};
  child.in_ = &inner;
  visit(child);
  child.finish();
}

void Json::finish() {
  if (!reading()) {
    if (written_ == Written::nothing) out_->literal("null");
    if (written_ == Written::open_object) out_->close('}');
    return;
  }
  if (unknown_ == UnknownFields::skip || in_->as<JsonTree::Object>() == nullptr) return;
  const Nodes fields = in_->nodes.subspan(1);
  for (std::size_t at = 0; at < fields.size(); at = next_field(fields, at)) {
    if (!known_.empty() && known_[at]) continue;
    const std::string name = text_of(fields[at]);
    refuse(fmt::format(std::ranges::count(keys(), name) > 1
                           ? fmt::runtime("has the field {} twice")
                           : fmt::runtime("has the field {}, which this version does not know"),
                       in_quotes(name)));
  }
}

void Json::array(std::size_t size_to_write, const std::function<void(Json&, std::size_t)>& each) {
  const auto visit = [&](std::size_t index, const In* element) {
    Json child;
    child.parent_ = this;
    child.index_ = index;
    child.unknown_ = unknown_;
    child.in_ = element;
    child.out_ = out_;
    each(child, index);
    child.finish();
  };
  written_ = Written::whole;
  if (!reading()) {
    out_->open('[');
    for (std::size_t index = 0; index < size_to_write; ++index) visit(index, nullptr);
    return out_->close(']');
  }
  if (in_->as<JsonTree::Array>() == nullptr) refuse("must be an array");
  for (std::size_t index = 0, at = 1; at < in_->nodes.size(); ++index) {
    const In element{value_at(in_->nodes[at])};
    visit(index, &element);
    at += element.nodes.size();
  }
}

void Json::object() {
  if (reading()) {
    if (in_->as<JsonTree::Object>() == nullptr) refuse("must be an object");
  } else if (std::exchange(written_, Written::open_object) == Written::nothing) {
    out_->open('{');
  }
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> names;
  const Nodes fields = in_->nodes.subspan(1);
  for (std::size_t at = 0; at < fields.size(); at = next_field(fields, at)) {
    const auto* name = std::get_if<JsonTree::Text>(&fields[at]);
    if (name == nullptr) refuse("has a field whose name is not UTF-8");
    names.emplace_back(name->text);
  }
  return names;
}

void Json::scalar(std::string& value) {
  written_ = Written::whole;
  if (!reading()) return out_->string(value);
  const auto* found = in_->as<JsonTree::Text>();
  if (found == nullptr) refuse(in_->as<JsonTree::BadText>() ? "is not UTF-8" : "must be a string");
  value = found->text;
}

void Json::scalar(std::int64_t& value) {
  written_ = Written::whole;
  if (!reading()) return out_->integer(value);
  const auto* found = in_->as<std::int64_t>();
  if (found == nullptr) refuse("must be a whole number of at most 63 bits");
  value = *found;
}

void Json::scalar(bool& value) {
  written_ = Written::whole;
  if (!reading()) return out_->boolean(value);
  const auto* found = in_->as<bool>();
  if (found == nullptr) refuse("must be true or false");
  value = *found;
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
  JsonWriter writer{Layout::compact};
  write_again(writer, in_->nodes);
  return writer.document();
}

bool Json::is_null() const { return in_->as<std::monostate>() != nullptr; }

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

}  // namespace spillway
