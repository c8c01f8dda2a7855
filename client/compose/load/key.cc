#include "client/compose/load/key.h"

namespace uc::compose {

const Key* Key::Find(absl::string_view key) const {
  const Key* any = nullptr;
  for (const Key& candidate : keys) {
    if (candidate.name == key) return &candidate;
    if (candidate.name == "*") any = &candidate;
  }
  return any;
}

const Key& ServiceKey(const Key& root) { return root.Find("services")->item(); }
const Key& JobKey(const Key& root) { return root.Find("jobs")->item(); }

std::set<std::string> SensitiveNames(const Key& key) {
  std::set<std::string> names;
  if (key.sensitive) names.insert(key.name);
  for (const Key& inner : key.keys) names.merge(SensitiveNames(inner));
  return names;
}

}  // namespace uc::compose
