// Reads the logs of the daemon and its helper programs.
#pragma once

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"
#include "uc/v1/query.pb.h"

namespace uc::daemon {

// Answers a ReadLogRequest. A program that has not run on this machine has an empty log.
absl::StatusOr<v1::ReadLogResponse> ReadLog(const process::Folders& folders,
                                            const v1::ReadLogRequest& request);

}  // namespace uc::daemon
