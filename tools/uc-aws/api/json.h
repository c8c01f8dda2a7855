// Reading JSON that others wrote, with no exceptions: what is missing, or of another type, is
// empty.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "absl/strings/string_view.h"

namespace uc::aws {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 32;

// Null unless `text` is a JSON object, nested at most kMaxJsonDepth deep.
Json ParseObject(absl::string_view text);

const Json& Member(const Json& object, const std::string& key);
std::string Text(const Json& object, const std::string& key);
const Json::array_t& Items(const Json& object, const std::string& key);

// Bytes that are not UTF-8 are replaced.
std::string Dump(const Json& json, int indent = -1);

// For a log or an error: on one line, free of control characters, and cut if it is long.
std::string Excerpt(absl::string_view text);

}  // namespace uc::aws
