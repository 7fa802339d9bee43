#include "core/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/crypto.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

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

// Counted before parsing, since each level costs the parser far more than its one byte.
bool is_too_deep(std::string_view text) {
  std::int64_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size() && depth <= limits::json_depth; ++at) {
    const char each = text[at];
    if (each == '\\') ++at;
    if (each == '"') in_string = !in_string;
    if (!in_string && (each == '[' || each == '{')) ++depth;
    if (!in_string && (each == ']' || each == '}')) --depth;
  }
  return depth > limits::json_depth;
}

}  // namespace

std::string Json::write(const Visit& visit, Layout layout) {
  nlohmann::ordered_json root;
  Json json;
  json.out_ = &root;
  visit(json);
  return root.dump(layout == Layout::indented ? 2 : -1, ' ', false,
                   nlohmann::ordered_json::error_handler_t::replace);
}

Result<void> Json::read(std::string_view text, const Visit& visit, UnknownFields unknown) {
  if (is_too_deep(text)) {
    return fail(Reason::too_large,
                fmt::format("the JSON is nested more than {} deep", limits::json_depth));
  }
  try {
    const auto root = nlohmann::json::parse(text);
    Json json;
    json.in_ = &root;
    json.unknown_ = unknown;
    visit(json);
    json.check_all_known();
    return {};
  } catch (const nlohmann::json::parse_error& problem) {
    return fail(Reason::invalid, fmt::format("the text is not JSON from byte {}", problem.byte));
  } catch (const nlohmann::json::out_of_range&) {
    return fail(Reason::invalid, "the JSON holds a number that is out of range");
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
  if (!reading()) {
    child.out_ = &(*out_)[std::string{name}];
    visit(child);
    return;
  }
  const auto found = in_->find(name);
  if (found == in_->end()) {
    if (required) child.refuse("is missing");
    return;
  }
  if (unknown_ == UnknownFields::refuse) known_.emplace_back(name);
  child.in_ = &*found;
  visit(child);
  child.check_all_known();
}

void Json::check_all_known() const {
  if (unknown_ == UnknownFields::skip || !in_->is_object() || in_->size() == known_.size()) return;
  for (const std::string& key : keys()) {
    if (std::ranges::find(known_, key) == known_.end()) {
      refuse(fmt::format("has the field {}, which this version does not know", in_quotes(key)));
    }
  }
}

void Json::array(std::size_t size_to_write, const std::function<void(Json&, std::size_t)>& each) {
  if (!reading()) *out_ = nlohmann::ordered_json::array();
  if (reading() && !in_->is_array()) refuse("must be an array");
  const std::size_t size = reading() ? in_->size() : size_to_write;
  for (std::size_t index = 0; index < size; ++index) {
    Json child;
    child.parent_ = this;
    child.index_ = index;
    child.unknown_ = unknown_;
    if (reading()) {
      child.in_ = &(*in_)[index];
    } else {
      child.out_ = &out_->emplace_back();
    }
    each(child, index);
    if (reading()) child.check_all_known();
  }
}

void Json::object() {
  if (reading()) {
    if (!in_->is_object()) refuse("must be an object");
  } else if (out_->is_null()) {
    *out_ = nlohmann::ordered_json::object();
  }
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> names;
  for (auto entry = in_->begin(); entry != in_->end(); ++entry) names.push_back(entry.key());
  return names;
}

void Json::scalar(std::string& value) {
  if (!reading()) {
    *out_ = value;
    return;
  }
  if (!in_->is_string()) refuse("must be a string");
  value = in_->get_ref<const std::string&>();
}

void Json::scalar(std::int64_t& value) {
  if (!reading()) {
    *out_ = value;
    return;
  }
  if (!in_->is_number_integer() ||
      (in_->is_number_unsigned() && !std::in_range<std::int64_t>(in_->get<std::uint64_t>()))) {
    refuse("must be a whole number of at most 63 bits");
  }
  value = in_->get<std::int64_t>();
}

void Json::scalar(bool& value) {
  if (!reading()) {
    *out_ = value;
    return;
  }
  if (!in_->is_boolean()) refuse("must be true or false");
  value = in_->get<bool>();
}

bool Json::is_null() const { return in_->is_null(); }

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

void describe(Json& json, PublicKey& key) {
  as_text(json, key, [](const PublicKey& each) { return each.text(); }, PublicKey::from_text);
}

void describe(Json& json, Error& value) {
  json.field("reason", value.reason);
  json.field("cause", value.cause);
  json.sparse("fix", value.fix);
}

bool is_utf8(std::string_view text) {
  try {
    return !nlohmann::ordered_json(text).dump().empty();
  } catch (const nlohmann::ordered_json::type_error&) {
    return false;
  }
}

}  // namespace spillway
