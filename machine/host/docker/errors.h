// Tells apart the failures for which Docker's API has no code. Docker passes on the text of the
// kernel's or the runtime's error, so this is the one place that reads such text.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace uc::docker {

// Returns the error for a failure that Docker has described with `message`, and with no code.
absl::Status EngineError(absl::string_view message);

// MarkDiskFull marks an error as caused by a full disk under the engine, and IsDiskFull tests the
// mark.
absl::Status MarkDiskFull(absl::Status status);
bool IsDiskFull(const absl::Status& status);

// The error of a pull whose download has stalled. It is not transient, because another attempt
// would take as long.
absl::Status StalledError(absl::string_view message);
bool IsStalled(const absl::Status& status);

// Returns whether a registry has answered 429, and so may serve the same request later.
bool IsRateLimited(const absl::Status& status);

// Returns the exit code that a shell would give to a command that the engine could not start for
// `reason`: 127 if the program is missing, and otherwise 126.
int ExitCodeOfFailedStart(absl::string_view reason);

}  // namespace uc::docker
