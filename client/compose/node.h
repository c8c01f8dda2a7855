#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "client/compose/source.h"

namespace uc::compose {

// A YAML value, with its aliases and merge keys expanded, that knows where it was typed.
struct Node {
  enum class Kind {
    kNull,
    kScalar,
    kList,
    kMap,
    // Its error is reported already, so later steps pass over it in silence.
    kFaulty,
  };

  // What the value does to that of an earlier file.
  enum class Tag { kNone, kReset, kOverride };

  // Null if this is not a map or lacks the key.
  const Node* Find(const std::string& key) const {
    const auto found = entries.find(key);
    return found == entries.end() ? nullptr : &found->second;
  }

  // Null, "", [] or {}.
  bool IsEmpty() const { return text.empty() && items.empty() && entries.empty(); }

  bool HoldsFault() const {
    return kind == Kind::kFaulty || std::ranges::any_of(items, &Node::HoldsFault) ||
           std::ranges::any_of(entries,
                               [](const auto& entry) { return entry.second.HoldsFault(); });
  }

  Kind kind = Kind::kNull;
  Tag tag = Tag::kNone;
  Position position;
  int last_line = 1;
  // Where its key is; for a value that has none, the same as `position`.
  Position key_position;

  // A scalar as it was typed, whatever YAML would make of it.
  std::string text;
  // Neither quoted nor interpolated, so YAML may take it for a number, a date or a boolean.
  bool plain = false;
  std::vector<Node> items;
  std::map<std::string, Node> entries;
};

}  // namespace uc::compose
