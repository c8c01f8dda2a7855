#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace uc {

// Up to 63 lower-case letters, digits and inner dashes.
bool IsDnsLabel(absl::string_view text);

// The nearest valid label, in lower case: `Mail_Worker` gives `mail-worker`. Empty if `text` has no
// letter or digit.
std::string ToDnsLabel(absl::string_view text);

}  // namespace uc
