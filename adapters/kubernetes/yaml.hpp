// YAML or JSON as a tree of bounded size, in which all text is UTF-8 without a NUL.
#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "core/base/error.hpp"

namespace spillway::kubernetes {

struct Node;
using NodePtr = std::shared_ptr<const Node>;  // An alias shares its anchor's node.

struct Node {
  enum class Kind { null, text, list, mapping };
  struct Entry {
    int line = 0;  // The key's.
    NodePtr value;
  };

  Kind kind = Kind::null;
  int line = 0;
  std::string text;  // As written, even if it is a number.
  std::vector<NodePtr> items;
  std::map<std::string, Entry, std::less<>> entries;  // With those that `<<` merges in.
};

// Leaves out empty documents. An error's cause starts with `name` and the line.
Result<std::vector<NodePtr>> read_documents(std::string_view bytes, std::string_view name);

}  // namespace spillway::kubernetes
