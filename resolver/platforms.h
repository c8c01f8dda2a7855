// Platforms as Docker writes them: linux/amd64, linux/arm/v7.
#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/match.h"

namespace uc {

// What one of them leaves out, such as the variant, may be anything.
inline bool PlatformsAgree(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || absl::StartsWith(a + "/", b + "/") ||
         absl::StartsWith(b + "/", a + "/");
}

template <typename Platforms>
bool AnyAgrees(const Platforms& platforms, const std::string& platform) {
  return std::any_of(platforms.begin(), platforms.end(),
                     [&](const std::string& one) { return PlatformsAgree(one, platform); });
}

}  // namespace uc
