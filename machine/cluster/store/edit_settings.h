#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// Stores what `edit` makes of the cluster's settings. It runs again if they changed meanwhile.
absl::Status EditSettings(const Mirror& mirror, absl::FunctionRef<void(v1::ClusterSettings&)> edit);

}  // namespace uc
