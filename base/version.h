#pragma once

#include "absl/strings/string_view.h"

namespace uc {

// The release that this program was built from, as MAJOR.MINOR.PATCH.
absl::string_view Version();

}  // namespace uc
