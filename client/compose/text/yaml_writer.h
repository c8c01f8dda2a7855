#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/statusor.h"

namespace uc::compose {

// Returns the document as YAML in block style. A string is quoted if any YAML parser could take it
// for another type. Returns InvalidArgument if a string is not UTF-8.
absl::StatusOr<std::string> WriteYaml(const nlohmann::ordered_json& document);

}  // namespace uc::compose
