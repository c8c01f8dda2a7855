// Reads a service's HttpOptions, which Compose files write under `x-http`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "uc/v1/spec.pb.h"

namespace uc {

inline constexpr absl::Duration kDefaultHoldTime = absl::Seconds(30);
inline constexpr absl::Duration kDefaultDrainTime = absl::Seconds(30);

absl::Duration HoldTime(const v1::HttpOptions& http);
absl::Duration DrainTime(const v1::HttpOptions& http);

// Returns the USER:PASSWORD pairs in the text of a basic_auth secret. An InvalidArgument error
// gives a line's number, and none of its text.
absl::StatusOr<std::vector<std::string>> ParseBasicAuthUsers(absl::string_view text);

}  // namespace uc
