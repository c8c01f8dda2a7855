// Checks that this machine has the free ports and the paths that a container needs.
#pragma once

#include "absl/status/statusor.h"
#include "uc/v1/query.pb.h"

namespace uc::replicas {

// Implements the query of the same name in query.proto.
absl::StatusOr<v1::CheckHostResponse> CheckHost(const v1::CheckHostRequest& request);

}  // namespace uc::replicas
