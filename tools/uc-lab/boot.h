// Boots one host of the lab.
#pragma once

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Starts the host's init process in new namespaces, on the host's own file system, and returns when
// commands can run there. The init process outlives the caller, which must have a single thread.
absl::Status BootInit(const Lab& lab, const Host& host);

}  // namespace uc::lab
