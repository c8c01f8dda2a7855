// The repair of values in the store that cannot be decoded.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/admin.pb.h"

namespace uc::membership {

// Implements RepairStore of admin.proto. An open rollout that loses some of its steps is paused.
absl::StatusOr<v1::RepairStoreResponse> RepairStore(const store::Mirror& mirror,
                                                    const v1::RepairStoreRequest& request);

}  // namespace uc::membership
