// The pieces that every `--format json` is made of. Scripts rely on the shapes that commands print:
// fields may be added, but never renamed or removed.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "resolver/port_syntax.h"
#include "tools/uc/output/text.h"

namespace uc::cli {

using Json = nlohmann::ordered_json;

// Returns the value as every command prints it: in ASCII, and ending in a newline.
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

// Returns an object whose keys are sorted.
inline Json ObjectOf(const google::protobuf::Map<std::string, std::string>& texts) {
  return std::map<std::string, std::string>(texts.begin(), texts.end());
}

// Returns null for a time that is not set.
inline Json TimeJson(const google::protobuf::Timestamp& time) {
  return time.seconds() == 0 ? Json() : Json(FormatUtc(time));
}

// Returns the URLs of the HTTP and HTTPS ports.
inline Json UrlsJson(const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports) {
  Json urls = Json::array();
  for (const v1::PortSpec& port : ports) {
    if (IsHttp(port)) urls.push_back(UrlOf(port));
  }
  return urls;
}

}  // namespace uc::cli
