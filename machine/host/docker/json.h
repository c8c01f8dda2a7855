// Reads and writes the JSON of Docker's API. The header is private to this folder.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace uc::docker {

using Json = nlohmann::json;

// Returns the field at `pointer`, or `fallback` if the engine has left it out or made it null.
template <typename T>
T ValueAt(const Json& json, const char* pointer, T fallback) {
  const Json::json_pointer path(pointer);
  return json.contains(path) && !json.at(path).is_null() ? json.at(path).get<T>() : fallback;
}

inline std::string StringAt(const Json& json, const char* pointer) {
  return ValueAt<std::string>(json, pointer, "");
}

inline std::vector<std::string> StringsAt(const Json& json, const char* pointer) {
  return ValueAt<std::vector<std::string>>(json, pointer, {});
}

inline std::vector<std::string> KeysAt(const Json& json, const char* pointer) {
  const Json object = ValueAt(json, pointer, Json::object());
  std::vector<std::string> keys;
  for (const auto& entry : object.items()) keys.push_back(entry.key());
  return keys;
}

// Returns `read(json)`, or an error if `body` is not JSON or a field has an unexpected type.
template <typename Read>
absl::StatusOr<std::invoke_result_t<Read, Json>> Parse(const std::string& body, Read read) {
  try {
    return read(Json::parse(body));
  } catch (const Json::exception& error) {
    // The exception's text can quote the body, which can hold a container's environment.
    return absl::InternalError(
        absl::StrCat("Docker's answer cannot be read (JSON error ", error.id, ")"));
  }
}

inline std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace uc::docker
