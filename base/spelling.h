// Suggests corrections for mistyped names in error messages.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace uc {

// Returns the candidate that `word` is probably a typo of, or an empty string if none is close.
std::string ClosestMatch(absl::string_view word, const std::vector<std::string>& candidates);

// Returns text such as `; did you mean "web"?` to append to an error, or an empty string if no
// candidate is close.
std::string DidYouMean(absl::string_view word, const std::vector<std::string>& candidates);

}  // namespace uc
