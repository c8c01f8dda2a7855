#pragma once

#include "absl/status/statusor.h"
#include "uc/v1/query.pb.h"

namespace uc {

// As the query of that name in query.proto.
absl::StatusOr<v1::CheckHostResponse> CheckHost(const v1::CheckHostRequest& request);

}  // namespace uc
