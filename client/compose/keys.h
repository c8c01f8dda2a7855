// The one table of Compose's keys: how each is written and merged, and what a deploy does with it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace uc::compose {

class Field;
struct Node;
struct ServiceDraft;

enum class Type : uint8_t {
  kText,
  // Text, or a number, boolean or date that becomes text as Compose spells it.
  kValue,
  kPath,
  kBool,
  kInteger,
  kNumber,
  kBytes,
  kDuration,
  kFileMode,
  // Of the one key in `keys`.
  kList,
  // Of `keys`, where * stands for any name that the user chooses.
  kSection,
  // A whole number, or a section.
  kLimit,
};

enum class Support : uint8_t {
  kHonoured,
  kIgnored,  // With a warning.
  kRefused,
};

struct Key {
  // `field` is `node`, for reporting.
  using Rewrite = void (*)(Node& node, const Field& field);
  using Identity = std::string (*)(const Node& item);
  using Reader = void (*)(const Field& field, ServiceDraft& service);

  // The key of this name in a section, else its *, else null.
  const Key* Find(absl::string_view key) const;
  const Key& item() const { return keys.front(); }

  // Each returns the key with one more of the fields below set.
  Key OneOf(std::vector<std::string> choices) &&;
  Key Required() &&;
  Key Nullable() &&;
  Key Private() &&;
  Key Whole() &&;
  Key Kept() &&;
  Key Short(Rewrite function) &&;
  Key Complete(Rewrite function) &&;
  Key UniqueBy(Identity function) &&;
  Key To(std::string field) &&;
  Key Read(Reader function) &&;
  Key Note(absl::string_view text) &&;
  Key Ignored(absl::string_view why) &&;
  Key Refused(absl::string_view instead) &&;

  std::string name;
  Type type = Type::kText;
  // A section's are read in this order.
  std::vector<Key> keys;
  int64_t least = 0;
  int64_t most = INT64_MAX;
  std::vector<std::string> words;
  bool required = false;
  // Compose too takes null for no value.
  bool nullable = false;
  // No error shows its lines.
  bool is_private = false;
  // A later file replaces it, even with null. Other lists add up, and sections merge.
  bool whole = false;
  // It is printed even if it is zero, false or empty.
  bool kept = false;
  // Turns its other forms into the full one, in each file.
  Rewrite expand = nullptr;
  // Fills in defaults and checks it as a whole, once the files are merged.
  Rewrite complete = nullptr;
  // Of a list's items with the same identity, the last takes the place of the first.
  Identity identity = nullptr;

  Support support = Support::kHonoured;
  // The field of ServiceSpec that takes the value as it is, such as container.user.
  std::string to;
  // With neither this nor `to`, it is read with the key that holds it, or when the files are
  // loaded.
  Reader read = nullptr;
  // For the manual; and for the message, if it is ignored or refused.
  absl::string_view note;
};

// The section that is the whole file.
const Key& RootKey();
// The section that is one service.
const Key& ServiceKey();

// Of the keys that are private anywhere in the table, such as environment and args.
const std::set<std::string>& PrivateNames();

}  // namespace uc::compose
