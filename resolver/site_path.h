// The path of a site, which is the /api in shop.example.com/api:8080/https.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc {

inline constexpr size_t kMaxSitePathLength = 200;

// Returns the normal form of a path: it has no final / or /*, and it has escapes only where they
// are needed, in upper case. The whole site has the empty path. Every error is InvalidArgument.
absl::StatusOr<std::string> ParseSitePath(absl::string_view text);

// Returns whether `outer` matches every request that `inner` does. Both are in normal form.
bool PathCovers(absl::string_view outer, absl::string_view inner);

}  // namespace uc
