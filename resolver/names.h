// Checks and makes DNS labels.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace uc {

// Returns whether `text` is 1 to 63 lower-case letters, digits and inner dashes.
bool IsDnsLabel(absl::string_view text);

// Returns the nearest valid label, in lower case: `Mail_Worker` gives `mail-worker`. The result is
// empty if `text` has no letter or digit.
std::string ToDnsLabel(absl::string_view text);

}  // namespace uc
