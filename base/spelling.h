#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace uc {

// The candidate that `word` is probably a slip for, or empty.
std::string Closest(absl::string_view word, const std::vector<std::string>& candidates);

// `; did you mean "web"?`, or nothing.
std::string Suggestion(absl::string_view word, const std::vector<std::string>& candidates);

}  // namespace uc
