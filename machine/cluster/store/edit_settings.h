// A read-modify-write of the cluster's settings.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "machine/cluster/store/mirror.h"

namespace uc::store {

// Applies `edit` to the cluster's settings and stores the result. `edit` is called again if another
// writer changed the settings in the meantime.
absl::Status EditSettings(const Mirror& mirror, absl::FunctionRef<void(v1::ClusterSettings&)> edit);

}  // namespace uc::store
