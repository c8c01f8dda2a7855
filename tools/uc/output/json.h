// The pieces that every `--format json` is made of.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "tools/uc/output/text.h"

namespace uc::cli {

using Json = nlohmann::ordered_json;

// As every `--format json` prints it: ASCII, and ending in a newline.
inline std::string JsonText(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

template <typename Items, typename Convert>
Json ArrayOf(const Items& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

template <typename Items>
Json ArrayOf(const Items& items) {
  return ArrayOf(items, [](const auto& item) { return Json(item); });
}

// In the order of the keys.
inline Json ObjectOf(const google::protobuf::Map<std::string, std::string>& texts) {
  return std::map<std::string, std::string>(texts.begin(), texts.end());
}

// Null for a time that is not set.
inline Json TimeJson(const google::protobuf::Timestamp& time) {
  return time.seconds() == 0 ? Json() : Json(FormatUtc(time));
}

inline Json FieldChangeJson(const v1::FieldChange& change) {
  return {{"field", change.field()}, {"before", change.before()}, {"after", change.after()}};
}

}  // namespace uc::cli
