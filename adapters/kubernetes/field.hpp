// A value in a manifest that knows its place, so that each refusal and notice can name it.
#pragma once

#include <exception>
#include <optional>
#include <set>
#include <span>

#include "adapters/kubernetes/input_limits.hpp"
#include "adapters/kubernetes/quantity.hpp"
#include "adapters/kubernetes/yaml.hpp"

namespace spillway::kubernetes {

// Never leaves this library.
struct Refusal : std::exception {
  explicit Refusal(Error why) : error(std::move(why)) {}
  Error error;
};

// What all fields of one file share.
struct Reading {
  std::string file;
  std::vector<std::string> notices;
  std::set<std::string> told;  // Without their lines, since a gang's pods repeat each other.
  std::size_t filled_bytes = 0;
};

// Fields that we know and do not read. One that is empty or false passes in silence.
struct Unread {
  std::string_view names;  // With a blank between each two.
  std::string_view why;
  std::string_view fix{};  // With a fix the field is refused. Without, it gets a notice.
};

class Field {
 public:
  Field() = default;
  Field(Reading& reading, const Node& document)
      : reading_(&reading), node_(&document), line_(document.line) {}

  // Whether it is there, and not null.
  explicit operator bool() const { return node_ != nullptr && node_->kind != Node::Kind::null; }
  [[nodiscard]] bool is_set() const;

  // What an absent field holds is absent too.
  Field operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Field> items(std::size_t most) const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> entries() const;

  // Refuses each key that is neither among the blank-separated `read` nor in `unread`.
  void expect(std::string_view read, std::initializer_list<Unread> unread = {}) const;

  [[nodiscard]] Field required() const;
  [[nodiscard]] std::string text() const;   // Empty if absent, as are the next three.
  [[nodiscard]] std::string label() const;  // Short, and on one line.
  [[nodiscard]] std::string name() const;   // Fit for a host or a file.
  [[nodiscard]] std::string one_of(std::string_view choices) const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] std::optional<Quantity> quantity() const;

  // Counts text that goes into the script for this field.
  void spend(std::size_t bytes) const;

  void notice(std::string_view text) const;
  [[noreturn]] void refuse(std::string_view problem, std::string_view fix,
                           Reason reason = Reason::invalid) const;
  [[noreturn]] void unsupported(std::string_view why, std::string_view fix) const;

  template <class T>
  [[nodiscard]] T take(Result<T> result) const {
    if (result) return std::move(*result);
    refuse("is wrong: " + result.error().cause, result.error().fix, result.error().reason);
  }

 private:
  void require_kind(Node::Kind kind) const;
  [[nodiscard]] std::string subject() const { return path_.empty() ? "the document" : path_; }

  Reading* reading_ = nullptr;
  const Node* node_ = nullptr;
  std::string path_;
  int line_ = 0;
};

// Whether the word is in the blank-separated list.
bool among(std::string_view word, std::string_view list);

bool is_name(std::string_view text);

}  // namespace spillway::kubernetes
