#pragma once

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Puts busybox, echo:v1, echo:v2 and echo:broken in the running registry, and leaves no image on
// any engine. They are built once for given programs; later labs get a copy.
absl::Status FillRegistry(const Lab& lab);

}  // namespace uc::lab
