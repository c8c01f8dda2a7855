#pragma once

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"
#include "uc/v1/query.pb.h"

namespace uc {

// A program that has not run here has an empty log.
absl::StatusOr<v1::ReadLogResponse> ReadLog(const Folders& folders,
                                            const v1::ReadLogRequest& request);

}  // namespace uc
