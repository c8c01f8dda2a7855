#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace uc::cli {

using Json = nlohmann::ordered_json;

// As every `--format json` prints it: ASCII, and ending in a newline.
inline std::string JsonText(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace uc::cli
