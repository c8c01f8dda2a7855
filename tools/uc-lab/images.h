// Builds the lab's test images.
#pragma once

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Puts busybox, echo:v1, echo:v2 and echo:broken in the running registry, and leaves no image on
// any engine. The images are cached until the programs in them change, so later labs only copy
// them.
absl::Status FillRegistry(const Lab& lab);

}  // namespace uc::lab
