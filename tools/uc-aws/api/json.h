// Reads untrusted JSON without throwing exceptions. A value that is missing, or has another type,
// reads as empty.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/string_view.h"

namespace uc::aws {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 32;

// Parses `text`. Returns null unless it is a JSON object that is nested at most kMaxJsonDepth deep.
Json ParseObject(absl::string_view text);

const Json& Member(const Json& object, const std::string& key);
std::string Text(const Json& object, const std::string& key);
const Json::array_t& Items(const Json& object, const std::string& key);

// Serialises `json`, replacing bytes that are not UTF-8.
std::string Dump(const Json& json, int indent = -1);

// Returns `text` in a form fit for a log or an error: on one line, free of control characters, and
// truncated if it is long.
std::string Excerpt(absl::string_view text);

}  // namespace uc::aws
