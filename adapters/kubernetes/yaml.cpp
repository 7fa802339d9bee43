#include "adapters/kubernetes/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "adapters/kubernetes/field.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace spillway::kubernetes {
namespace {

// yaml-cpp's own tree has no limits, lets an alias hold itself, and keeps keys that repeat.
class Builder final : public YAML::EventHandler {
 public:
  explicit Builder(std::string_view name) : name_(name) {}

  [[nodiscard]] const std::vector<NodePtr>& documents() const { return documents_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp would take such a token for the start of one empty document after another.
    if (std::exchange(start_, mark.pos) == mark.pos)
      refuse(mark.line + 1, "this is neither YAML nor JSON", "look for a stray comma or bracket");
    if (++started_ > objects_max) too_large(mark.line + 1, objects_max, "documents");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(mark, Node::Kind::null, anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (value.contains('\0') || !is_utf8(value))
      refuse(mark.line + 1, "this text holds a NUL or is not UTF-8", "save the file as UTF-8");
    if (tag != "?" && tag != "!" && (!tag.starts_with("tag:yaml.org,") || tag.ends_with("binary")))
      refuse(mark.line + 1, "the tag " + in_quotes(tag) + " is not known",
             "put the text in quotes");
    open(mark, Node::Kind::text, anchor);
    open_.back().node.text = value;
    count(mark, {.bytes = value.size()});
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      refuse(mark.line + 1, "this alias lies inside its own anchor", "write the value out");
    const Finished& target = found->second;
    count(mark, target.weight);
    if (open_.size() + target.height > depth_max) too_deep(mark);
    attach(target);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, Node::Kind::list, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(mark, Node::Kind::mapping, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Weight {
    std::size_t values = 0;
    std::size_t bytes = 0;
  };
  struct Finished {
    NodePtr node;
    Weight weight;
    std::size_t height = 0;
  };
  struct Open {
    Node node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    Weight before;
    std::size_t height = 1;
    NodePtr key;
    std::vector<NodePtr> merged;
  };

  [[noreturn]] void refuse(int line, std::string_view problem, std::string fix,
                           Reason reason = Reason::invalid) const {
    throw Refusal{{reason, fmt::format("{}:{}: {}", name_, line, problem), std::move(fix)}};
  }

  [[noreturn]] void too_large(int line, std::size_t most, std::string_view what) const {
    refuse(line, fmt::format("the manifest has more than {} {}", most, what), "make it smaller",
           Reason::too_large);
  }

  [[noreturn]] void too_deep(const YAML::Mark& mark) const {
    too_large(mark.line + 1, depth_max, "levels of nesting");
  }

  void count(const YAML::Mark& mark, Weight more) {
    total_.values += more.values;
    total_.bytes += more.bytes;
    if (total_.values > values_max)
      too_large(mark.line + 1, values_max, "values, with each alias written out");
    if (total_.bytes > expanded_bytes_max)
      too_large(mark.line + 1, expanded_bytes_max, "bytes, with each alias written out");
  }

  void open(const YAML::Mark& mark, Node::Kind kind, YAML::anchor_t anchor) {
    if (open_.size() == depth_max) too_deep(mark);
    open_.push_back({.node = {kind, mark.line + 1}, .anchor = anchor, .before = total_});
    count(mark, {.values = 1});
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    for (const NodePtr& base : last.merged) {
      if (base->kind != Node::Kind::mapping)
        refuse(base->line, "<< merges what is not a mapping", "give it the alias of one");
      last.node.entries.insert(base->entries.begin(), base->entries.end());
    }
    const Finished finished{std::make_shared<const Node>(std::move(last.node)),
                            {total_.values - last.before.values, total_.bytes - last.before.bytes},
                            last.height};
    if (last.anchor != YAML::NullAnchor) anchors_[last.anchor] = finished;
    attach(finished);
  }

  void attach(const Finished& child) {
    if (open_.empty()) {
      if (child.node->kind != Node::Kind::null) documents_.push_back(child.node);
      return;
    }
    Open& parent = open_.back();
    parent.height = std::max(parent.height, child.height + 1);
    if (parent.node.kind == Node::Kind::list) return parent.node.items.push_back(child.node);
    if (!parent.key) {
      parent.key = child.node;
      if (child.node->kind == Node::Kind::text) return;
      refuse(child.node->line, "this key is not text",
             "fill in a template's {{ }} first, or put the value in quotes");
    }
    const NodePtr key = std::exchange(parent.key, nullptr);
    if (key->text == "<<") {
      const auto bases =
          child.node->kind == Node::Kind::list ? child.node->items : std::vector{child.node};
      parent.merged.insert(parent.merged.end(), bases.begin(), bases.end());
    } else if (!parent.node.entries.emplace(key->text, Node::Entry{key->line, child.node}).second) {
      refuse(key->line, "the key " + in_quotes(key->text) + " is given twice",
             "keep one, or put --- between two objects");
    }
  }

  std::string_view name_;
  std::vector<NodePtr> documents_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Finished> anchors_;
  Weight total_;
  std::size_t started_ = 0;
  int start_ = -1;
};

Result<void> check_bytes(std::string_view bytes, std::string_view name) {
  const auto too_large = [&](std::size_t most, const char* what) {
    return fail(Reason::too_large,
                fmt::format("{}: the manifest has more than {} {}", name, most, what),
                "send data with --send");
  };
  if (bytes.size() > manifest_bytes_max) return too_large(manifest_bytes_max, "bytes");
  std::size_t line = 1;
  std::size_t punctuation = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const auto byte = static_cast<unsigned char>(bytes[at]);
    line += byte == '\n' ? 1 : 0;
    punctuation += byte == '[' || byte == '{' || byte == ',' ? 1 : 0;
    // YAML forbids the others, and yaml-cpp would take one of them for the end of the file.
    if (byte >= ' ' || byte == '\t' || byte == '\n' || bytes.substr(at).starts_with("\r\n"))
      continue;
    return fail(
        Reason::invalid,
        fmt::format("{}:{}: the file holds {}", name, line,
                    byte == '\r' ? "a bare carriage return" : "a control character, or is UTF-16"),
        "save it as UTF-8 text with Unix or Windows line ends");
  }
  if (punctuation > punctuation_max) return too_large(punctuation_max, "commas and brackets");
  return {};
}

// The ten bits of an escape such as \ud83d, if it is among the 1024 from `first` on.
std::optional<unsigned> surrogate_at(std::string_view text, unsigned first) {
  unsigned code = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  std::from_chars(&text[2], &text[5] + 1, code, 16);
  return code >= first && code < first + 1024 ? std::optional{code - first} : std::nullopt;
}

// JSON escapes an emoji as two halves, which yaml-cpp refuses.
std::string with_whole_escapes(std::string_view json) {
  std::string text;
  while (!json.empty()) {
    const auto high = surrogate_at(json, 0xd800);
    const auto low = high ? surrogate_at(json.substr(6), 0xdc00) : std::nullopt;
    const std::size_t plain = json.starts_with("\\\\") ? 2 : 1;
    text += low ? fmt::format("\\U{:08x}", 0x10000 + (*high << 10U) + *low) : json.substr(0, plain);
    json.remove_prefix(low ? 12 : plain);
  }
  return text;
}

std::string for_parser(std::string_view bytes) {
  std::string text =
      trimmed(without_bom(bytes)).starts_with('{') ? with_whole_escapes(bytes) : std::string{bytes};
  // Without an end marker, yaml-cpp lets an open quote swallow the rest of the file.
  if (const std::size_t last = text.find_last_not_of(" \t");
      last < text.size() && text[last] == '\n')
    text.replace(last + 1, std::string::npos, "...\n");
  return text;
}

}  // namespace

Result<std::vector<NodePtr>> read_documents(std::string_view bytes, std::string_view name) try {
  if (const auto checked = check_bytes(bytes, name); !checked) return fail(checked.error());
  std::istringstream stream{for_parser(bytes)};
  YAML::Parser parser{stream};
  Builder builder{name};
  while (parser.HandleNextDocument(builder)) {
  }
  return builder.documents();
} catch (const Refusal& refusal) {
  return fail(refusal.error);
} catch (const YAML::Exception& problem) {
  return fail(Reason::invalid,
              fmt::format("{}:{}: this is neither YAML nor JSON: {}", name,
                          std::max(problem.mark.line, 0) + 1, in_quotes(problem.msg)),
              "check the quotes and brackets, and indent with spaces");
}

}  // namespace spillway::kubernetes
