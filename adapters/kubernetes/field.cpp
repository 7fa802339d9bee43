#include "adapters/kubernetes/field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/base/spelling.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

constexpr auto kind_names = words("nothing", "a single value", "a list", "a mapping");

}  // namespace

bool among(std::string_view word, std::string_view list) {
  return std::ranges::count(split_at(list, ' '), word) > 0;
}

bool is_name(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '-' || letter == '.' || letter == '_';
  };
  return !text.empty() && text.size() <= name_bytes_max && text != "." && !text.starts_with("..") &&
         std::ranges::all_of(text, is_plain);
}

bool Field::is_set() const {
  if (!*this) return false;
  return !node_->items.empty() || !node_->entries.empty() ||
         (!node_->text.empty() && lower_case(node_->text) != "false");
}

void Field::require_kind(Node::Kind kind) const {
  if (!*this || node_->kind == kind) return;
  refuse(fmt::format("is {}", kind_names.at(static_cast<std::size_t>(node_->kind))),
         fmt::format("write {}", kind_names.at(static_cast<std::size_t>(kind))));
}

Field Field::operator[](std::string_view key) const {
  require_kind(Node::Kind::mapping);
  Field child = *this;
  child.node_ = nullptr;
  child.path_ += is_name(key) && !key.contains('.')
                     ? fmt::format("{}{}", path_.empty() ? "" : ".", key)
                     : fmt::format("[{}]", printable(shortened(key, name_bytes_max)));
  if (!*this) return child;
  if (const auto found = node_->entries.find(key); found != node_->entries.end()) {
    child.node_ = found->second.value.get();
    child.line_ = found->second.line;
  }
  return child;
}

std::vector<Field> Field::items(std::size_t most) const {
  require_kind(Node::Kind::list);
  std::vector<Field> all;
  if (!*this) return all;
  if (node_->items.size() > most) {
    refuse(fmt::format("has {} entries", node_->items.size()), fmt::format("keep at most {}", most),
           Reason::too_large);
  }
  for (const NodePtr& node : node_->items) {
    Field item{*reading_, *node};
    item.path_ = fmt::format("{}[{}]", path_, all.size());
    all.push_back(item.required());
  }
  return all;
}

std::vector<std::pair<std::string, Field>> Field::entries() const {
  require_kind(Node::Kind::mapping);
  std::vector<std::pair<std::string, Field>> all;
  if (!*this) return all;
  for (const auto& entry : node_->entries) all.emplace_back(entry.first, (*this)[entry.first]);
  return all;
}

void Field::expect(std::string_view read, std::initializer_list<Unread> unread) const {
  for (const auto& entry : entries()) {
    const auto& [key, field] = entry;
    if (among(key, read)) continue;
    const auto* const rule = std::ranges::find_if(
        unread, [&](const Unread& each) { return among(entry.first, each.names); });
    if (rule == unread.end()) {
      const auto meant = nearest_word(shortened(key, name_bytes_max), split_at(read, ' '));
      field.refuse("is not a known field", meant ? fmt::format("did you mean {}?", *meant)
                                                 : "check its indentation, or remove it");
    }
    if (!field.is_set()) continue;
    if (!rule->fix.empty()) field.unsupported(rule->why, rule->fix);
    field.notice(fmt::format("is ignored: {}", rule->why));
  }
}

Field Field::required() const {
  if (!*this) refuse("is missing", "give it a value");
  return *this;
}

std::string Field::text() const {
  require_kind(Node::Kind::text);
  return *this ? node_->text : "";
}

std::string Field::label() const {
  std::string value = text();
  if (value.size() <= limits::label_bytes && printable(value) == value) return value;
  refuse("cannot be " + in_quotes(value),
         fmt::format("use at most {} printable characters", limits::label_bytes));
}

std::string Field::name() const {
  std::string value = text();
  if (!*this || is_name(value)) return value;
  refuse("cannot be " + in_quotes(value),
         fmt::format("use 1 to {} letters, digits, '-', '.' and '_'", name_bytes_max));
}

std::string Field::one_of(std::string_view choices) const {
  std::string value = text();
  if (value.empty() || among(value, choices)) return value;
  refuse("cannot be " + in_quotes(value),
         fmt::format("write {}", fmt::join(split_at(choices, ' '), " or ")));
}

// Kubernetes reads YAML 1.1.
bool Field::flag() const {
  const std::string value = lower_case(text());
  if (among(value, "true yes on y")) return true;
  if (!*this || among(value, "false no off n")) return false;
  refuse("cannot be " + in_quotes(text()), "write true or false");
}

std::optional<std::int64_t> Field::integer(std::int64_t least, std::int64_t most) const {
  if (!*this) return std::nullopt;
  const auto value = parse_integer(trimmed(text()));
  if (value && *value >= least && *value <= most) return value;
  refuse("cannot be " + in_quotes(text()),
         fmt::format("write a whole number from {} to {}", least, most));
}

std::optional<Quantity> Field::quantity() const {
  if (!*this) return std::nullopt;
  return take(parse_quantity(text()));
}

void Field::spend(std::size_t bytes) const {
  reading_->filled_bytes += bytes + 1;
  if (reading_->filled_bytes <= filled_bytes_max) return;
  refuse(
      fmt::format("takes the job's variables, arguments and files past {} bytes", filled_bytes_max),
      "send data with --send", Reason::too_large);
}

void Field::notice(std::string_view text) const {
  auto& notices = reading_->notices;
  const std::string message = fmt::format("{} {}", subject(), text);
  if (notices.size() > notices_max || !reading_->told.insert(message).second) return;
  notices.push_back(notices.size() == notices_max
                        ? fmt::format("{}: further notices are left out", reading_->file)
                        : fmt::format("{}:{}: {}", reading_->file, line_, message));
}

void Field::refuse(std::string_view problem, std::string_view fix, Reason reason) const {
  throw Refusal{{reason, fmt::format("{}:{}: {} {}", reading_->file, line_, subject(), problem),
                 std::string{fix}}};
}

void Field::unsupported(std::string_view why, std::string_view fix) const {
  refuse(fmt::format("is not supported: {}", why), fix, Reason::not_offered);
}

}  // namespace spillway::kubernetes
