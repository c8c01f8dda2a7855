// The version of uc.
#pragma once

#include "absl/strings/string_view.h"

namespace uc {

// Returns the release that this program was built from, as MAJOR.MINOR.PATCH.
absl::string_view Version();

}  // namespace uc
