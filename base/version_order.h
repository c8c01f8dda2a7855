// Compares the versions of other programs.
#pragma once

#include "absl/strings/string_view.h"

namespace uc {

// Compares the numbers with dots between them at the start of each text: 20.10.24+dfsg1 is older
// than 28.2. A missing number counts as zero.
bool IsOlderVersion(absl::string_view version, absl::string_view other);

}  // namespace uc
