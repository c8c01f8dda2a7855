#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "client/compose/text/source.h"

namespace uc::compose {

using Variables = std::map<std::string, std::string>;

// The folders and variables that a file's values are resolved against. An included or extended file
// has a context of its own.
struct FileContext {
  // The folder where the file's relative paths start.
  std::string folder;
  // The folder of the file's project. An extended file belongs to the project that extends it.
  std::string project_folder;
  Variables variables;
};

// A YAML value with its aliases and merge keys expanded. A node remembers where it was written, so
// that any later step can report an error at that place.
struct Node {
  enum class Kind : uint8_t {
    kNull,
    kScalar,
    kList,
    kMap,
    // The value's error is already reported, so later steps skip the value silently.
    kInvalid,
  };

  // Says how the value is merged with that of an earlier file.
  enum class Tag : uint8_t { kNone, kReset, kOverride };

  // The folder that a path started from before it was made absolute.
  enum class PathBase : uint8_t { kRoot, kProject, kHome };

  // Returns null if this node is not a map or lacks the key.
  const Node* Find(const std::string& key) const;
  Node* Find(const std::string& key);
  // Returns a null value if there is no such entry.
  const Node& At(const std::string& key) const;
  bool Has(const std::string& key) const { return At(key).kind != Kind::kNull; }

  // Returns whether the value is null, "", [] or {}.
  bool IsEmpty() const { return text.empty() && items.empty() && entries.empty(); }
  bool IsTrue() const { return text == "true"; }
  // Returns zero for anything but a whole number.
  int64_t Integer() const;
  // Returns the keys of a map, sorted.
  std::vector<std::string> Keys() const;
  // Texts returns the scalars of a list, and Pairs those of a map.
  std::vector<std::string> Texts() const;
  std::map<std::string, std::string> Pairs() const;
  bool HasError() const;

  // Returns a new value that has this node's position and context.
  Node Derive(Kind new_kind, std::string new_text = "") const;
  // Set and Default make this node a map, and return the entry. Default keeps an existing entry
  // unless that is null.
  Node& Set(const std::string& key, std::string value);
  Node& Default(const std::string& key, Kind new_kind, std::string value = "");

  Kind kind = Kind::kNull;
  Tag tag = Tag::kNone;
  PathBase path_base = PathBase::kRoot;
  // The scalar is neither quoted nor interpolated, so YAML may take it for a number, a date or a
  // boolean.
  bool plain = false;
  // The value is a default, which no file contains.
  bool implied = false;
  Position position;
  int last_line = 1;
  // The position of the value's key. For a value without a key, it equals `position`.
  Position key_position;
  // The context is set when the value gets its canonical form.
  const FileContext* context = nullptr;

  std::string text;
  std::vector<Node> items;
  std::map<std::string, Node> entries;
};

}  // namespace uc::compose
