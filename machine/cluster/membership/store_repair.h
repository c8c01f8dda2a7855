#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/admin.pb.h"

namespace uc {

// As the call of the same name in admin.proto. An open rollout that loses steps is paused.
absl::StatusOr<v1::RepairStoreResponse> RepairStore(const Mirror& mirror,
                                                    const v1::RepairStoreRequest& request);

}  // namespace uc
