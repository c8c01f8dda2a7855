// The one table of Compose's keys: what uc does with each, and how it merges across files.
#pragma once

#include <vector>

#include "absl/strings/string_view.h"

namespace uc::compose {

class Field;
struct ServiceDraft;

enum class Support {
  kSection,   // A mapping whose own keys are in the table.
  kHonoured,  // By its reader; with none, by the loader or by what uc does anyway.
  kIgnored,   // With a warning.
  kRefused,   // Not supported yet.
};

// The forms that a value may take besides its full one, and how a later file changes it.
enum class Shape {
  kPlain,      // Mappings merge key by key, lists add up, and anything else is replaced.
  kWhole,      // Replaced as a whole.
  kList,       // One value stands for a list of one.
  kNames,      // A list of names stands for a mapping of each to null.
  kVariables,  // A list of NAME=value stands for a mapping. Values are private, and null is one.
};

struct Key {
  // With dots between the levels, and * for a name that the user chooses.
  absl::string_view path;
  Support support = Support::kRefused;
  Shape shape = Shape::kPlain;
  void (*read)(const Field& field, ServiceDraft& service) = nullptr;
  // Why it is ignored, or what to write instead.
  absl::string_view note;

  absl::string_view name() const { return path.substr(path.rfind('.') + 1); }
};

// The keys of a section, in the order in which they are read.
const std::vector<const Key*>& KeysOf(const Key& section);

// The section that is the whole file.
const Key& RootKey();

// The key of this name in the section, else its *, else null. `section` may be null.
const Key* FindKey(const Key* section, absl::string_view name);

}  // namespace uc::compose
