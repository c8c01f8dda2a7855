#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "client/compose/source.h"

namespace uc::compose {

using Variables = std::map<std::string, std::string>;

// What a file's values are read against. An included or extended file has its own.
struct Context {
  // Where its relative paths start.
  std::string folder;
  // Of its project. For an extended file, that is the project which extends it.
  std::string project_folder;
  Variables variables;
};

// A YAML value, with its aliases and merge keys expanded, that knows where it was typed.
struct Node {
  enum class Kind : uint8_t {
    kNull,
    kScalar,
    kList,
    kMap,
    // Its error is reported already, so later steps pass over it in silence.
    kFaulty,
  };

  // What the value does to that of an earlier file.
  enum class Tag : uint8_t { kNone, kReset, kOverride };

  // Where a path started before it was made absolute.
  enum class Anchor : uint8_t { kRoot, kProject, kHome };

  // Null if this is not a map or lacks the key.
  const Node* Find(const std::string& key) const;
  Node* Find(const std::string& key);
  // A null value if there is none.
  const Node& At(const std::string& key) const;
  bool Has(const std::string& key) const { return At(key).kind != Kind::kNull; }

  // Null, "", [] or {}.
  bool IsEmpty() const { return text.empty() && items.empty() && entries.empty(); }
  bool IsTrue() const { return text == "true"; }
  // Zero for anything but a whole number.
  int64_t Integer() const;
  // Of a list, and of a map.
  std::vector<std::string> Texts() const;
  std::map<std::string, std::string> Pairs() const;
  bool HoldsFault() const;

  // A new value that stands where this one does.
  Node Derive(Kind new_kind, std::string new_text = "") const;
  // These make this a map, and return its entry. Default keeps one that is there, unless null.
  Node& Set(const std::string& key, std::string value);
  Node& Default(const std::string& key, Kind new_kind, std::string value = "");

  Kind kind = Kind::kNull;
  Tag tag = Tag::kNone;
  Anchor anchor = Anchor::kRoot;
  // Neither quoted nor interpolated, so YAML may take it for a number, a date or a boolean.
  bool plain = false;
  // It is a default, which no file spells.
  bool implied = false;
  Position position;
  int last_line = 1;
  // Where its key is; for a value that has none, the same as `position`.
  Position key_position;
  // Set when the value gets its canonical form.
  const Context* context = nullptr;

  std::string text;
  std::vector<Node> items;
  std::map<std::string, Node> entries;
};

}  // namespace uc::compose
