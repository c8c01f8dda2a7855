#include "client/compose/load/key.h"

#include <utility>

namespace uc::compose {

const Key* Key::Find(absl::string_view key) const {
  const Key* any = nullptr;
  for (const Key& candidate : keys) {
    if (candidate.name == key) return &candidate;
    if (candidate.name == "*") any = &candidate;
  }
  return any;
}

Key Key::OneOf(std::vector<std::string> choices) && {
  words = std::move(choices);
  return std::move(*this);
}

Key Key::Required() && {
  required = true;
  return std::move(*this);
}

Key Key::Nullable() && {
  nullable = true;
  return std::move(*this);
}

Key Key::Sensitive() && {
  sensitive = true;
  return std::move(*this);
}

Key Key::ReplaceOnMerge() && {
  replace_on_merge = true;
  return std::move(*this);
}

Key Key::KeepEmpty() && {
  keep_empty = true;
  return std::move(*this);
}

Key Key::ShortForm(Rewrite function) && {
  expand = function;
  return std::move(*this);
}

Key Key::Complete(Rewrite function) && {
  complete = function;
  return std::move(*this);
}

Key Key::UniqueBy(Identity function) && {
  identity = function;
  return std::move(*this);
}

Key Key::To(std::string field) && {
  to = std::move(field);
  return std::move(*this);
}

Key Key::Read(Reader function) && {
  read = function;
  return std::move(*this);
}

Key Key::Note(absl::string_view text) && {
  note = text;
  return std::move(*this);
}

Key Key::Ignored(absl::string_view why) && {
  support = Support::kIgnored;
  return std::move(*this).Note(why);
}

Key Key::Refused(absl::string_view instead) && {
  support = Support::kRefused;
  return std::move(*this).Note(instead);
}

const Key& ServiceKey(const Key& root) { return root.Find("services")->item(); }

std::set<std::string> SensitiveNames(const Key& key) {
  std::set<std::string> names;
  if (key.sensitive) names.insert(key.name);
  for (const Key& inner : key.keys) names.merge(SensitiveNames(inner));
  return names;
}

}  // namespace uc::compose
