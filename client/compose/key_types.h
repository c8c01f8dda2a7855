// The constructors that the key table is written in. The item of a list has an empty name.
#pragma once

#include <utility>
#include <vector>

#include "client/compose/load/defaults.h"
#include "client/compose/load/key.h"
#include "client/compose/load/short_syntax.h"

namespace uc::compose::key_types {

using Name = const char*;

inline Key Text(Name name) { return {.name = name, .type = Type::kText}; }
inline Key Value(Name name) { return {.name = name, .type = Type::kValue}; }
inline Key Path(Name name) { return {.name = name, .type = Type::kPath}; }
inline Key Bool(Name name) { return {.name = name, .type = Type::kBool}; }
inline Key Number(Name name) { return {.name = name, .type = Type::kNumber}; }
inline Key Bytes(Name name) { return {.name = name, .type = Type::kBytes}; }
inline Key Duration(Name name) { return {.name = name, .type = Type::kDuration}; }
inline Key FileMode(Name name) { return {.name = name, .type = Type::kFileMode}; }

inline Key Integer(Name name, int64_t least = 0, int64_t most = INT64_MAX) {
  return {.name = name, .type = Type::kInteger, .least = least, .most = most};
}

inline Key Section(Name name, std::vector<Key> keys) {
  return {.name = name, .type = Type::kSection, .keys = std::move(keys)};
}

inline Key List(Name name, Key item) {
  return {.name = name, .type = Type::kList, .keys = {std::move(item)}};
}

inline Key Count(Name name) { return Integer(name, 0, INT32_MAX); }
inline Key Items(Name name, std::vector<Key> keys) {
  return List(name, Section("", std::move(keys)));
}
inline Key Texts(Name name) { return List(name, Text("")); }
inline Key Options(Name name) { return Section(name, {Value("*")}); }
inline Key Pairs(Name name) {
  return Section(name, {Value("*").ReplaceOnMerge()}).ShortForm(ExpandPairs);
}
inline Key Environment(Name name) {
  return Section(name, {Value("*").ReplaceOnMerge().KeepEmpty()})
      .ShortForm(ExpandPairs)
      .Sensitive();
}
inline Key Command(Name name) {
  return Texts(name).ShortForm(ExpandCommand).Nullable().ReplaceOnMerge().KeepEmpty();
}
inline Key Hosts() { return Texts("extra_hosts").ShortForm(ExpandHosts).Complete(SortList); }

}  // namespace uc::compose::key_types
