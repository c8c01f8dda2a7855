// The description of one Compose key. The rows themselves are in client/compose/key_table.cc.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace uc::compose {

class Field;
struct Node;
// Loading only carries the pointers to readers. The layer above, convert/, defines their argument.
struct ServiceDraft;

enum class Type : uint8_t {
  kText,
  // Text, or a number, boolean or date, which becomes text as Docker Compose formats it.
  kValue,
  kPath,
  kBool,
  kInteger,
  kNumber,
  kBytes,
  kDuration,
  kFileMode,
  // A list, whose items are described by the one key in `keys`.
  kList,
  // A mapping of `keys`, among which * stands for any name that the user chooses.
  kSection,
  // A whole number, or a section.
  kLimit,
};

enum class Support : uint8_t {
  kHonoured,
  // A deploy goes on without the key, and warns.
  kIgnored,
  kRefused,
};

// Says how one key is written, merged and printed, and what a deploy does with it. Keys form a tree
// whose root describes a whole file, and every step from parsing to conversion walks that tree.
struct Key {
  // `field` is a view of `node`, for reporting errors.
  using Rewrite = void (*)(Node& node, const Field& field);
  using Identity = std::string (*)(const Node& item);
  using Reader = void (*)(const Field& field, ServiceDraft& service);

  // Returns the section's key of that name, or else its * key, or else null.
  const Key* Find(absl::string_view key) const;
  const Key& item() const { return keys.front(); }

  // Each of these builders returns the key with one more of the fields below set.
  Key OneOf(std::vector<std::string> choices) && { return With(words, std::move(choices)); }
  Key Required() && { return With(required, true); }
  Key Nullable() && { return With(nullable, true); }
  Key Sensitive() && { return With(sensitive, true); }
  Key ReplaceOnMerge() && { return With(replace_on_merge, true); }
  Key KeepEmpty() && { return With(keep_empty, true); }
  Key ShortForm(Rewrite function) && { return With(expand, function); }
  Key Complete(Rewrite function) && { return With(complete, function); }
  Key UniqueBy(Identity function) && { return With(identity, function); }
  Key To(std::string field) && { return With(to, std::move(field)); }
  Key Read(Reader function) && { return With(read, function); }
  Key Needs(std::vector<std::string> names) && { return With(needs, std::move(names)); }
  Key Note(absl::string_view text) && { return With(note, text); }
  Key Ignored(absl::string_view why) && { return With(support, Support::kIgnored).Note(why); }
  Key Refused(absl::string_view fix) && { return With(support, Support::kRefused).Note(fix); }

  std::string name;
  Type type = Type::kText;
  // The keys of a section, which are converted in this order.
  std::vector<Key> keys;
  int64_t least = 0;
  int64_t most = INT64_MAX;
  std::vector<std::string> words;
  // The section is a whole service. Errors name its keys without the path above them.
  bool is_service = false;
  bool required = false;
  // Docker Compose accepts null here, and takes it for no value.
  bool nullable = false;
  // The value may be a secret, so no error shows its lines.
  bool sensitive = false;
  // A later file replaces the value, even with null. Otherwise lists are joined and sections
  // merged.
  bool replace_on_merge = false;
  // The normal form shows the value even if it is zero, false or empty.
  bool keep_empty = false;
  // Rewrites the value's short forms as the long form, in each file.
  Rewrite expand = nullptr;
  // Fills in defaults and checks the value as a whole, once the files are merged.
  Rewrite complete = nullptr;
  // Identifies a list's items. Of two items with one identity, the later replaces the earlier.
  Identity identity = nullptr;

  Support support = Support::kHonoured;
  // The field of ServiceSpec that takes the value unchanged, such as container.user.
  std::string to;
  // Converts the value. A key with neither `read` nor `to` is converted by the key that holds it,
  // or is used up while the files are loaded.
  Reader read = nullptr;
  // The earlier keys of the service that this key builds on. It is not converted if one of them has
  // an error, which would only cause more errors here.
  std::vector<std::string> needs;
  // A remark for the manual. For an ignored or refused key, the message includes it too.
  absl::string_view note;

 private:
  template <typename T>
  Key With(T& field, T value) {
    field = std::move(value);
    return std::move(*this);
  }
};

// Returns the key that describes one service, in the table whose root is `root`.
const Key& ServiceKey(const Key& root);
const Key& JobKey(const Key& root);

// Returns the names of the sensitive keys at or below `key`, such as environment and args.
std::set<std::string> SensitiveNames(const Key& key);

}  // namespace uc::compose
