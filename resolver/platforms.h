// Compares platforms as Docker writes them, such as linux/amd64 and linux/arm/v7.
#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/match.h"

namespace uc {

// Returns whether `a` and `b` can be the same platform. A part that one of them leaves out, such as
// the variant, matches anything.
inline bool PlatformsMatch(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || absl::StartsWith(a + "/", b + "/") ||
         absl::StartsWith(b + "/", a + "/");
}

template <typename Platforms>
bool AnyPlatformMatches(const Platforms& platforms, const std::string& platform) {
  return std::any_of(platforms.begin(), platforms.end(),
                     [&](const std::string& one) { return PlatformsMatch(one, platform); });
}

}  // namespace uc
