// Compares platforms as Docker writes them, such as linux/amd64 and linux/arm/v7.
#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/match.h"

namespace uc {

// Returns Docker's name for a CPU that `uname -m` calls `cpu`. Docker's own names stay as they are.
inline std::string DockerArchitecture(const std::string& cpu) {
  if (cpu == "x86_64") return "amd64";
  if (cpu == "i686") return "386";
  return cpu == "aarch64" ? "arm64" : cpu;
}

// Returns the architecture in a platform: arm64 for linux/arm64/v8.
inline std::string ArchitectureIn(const std::string& platform) {
  const std::string rest = platform.substr(platform.find('/') + 1);
  return rest.substr(0, rest.find('/'));
}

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
