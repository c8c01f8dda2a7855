// Cancellable overloads of the functions in subprocess.h that run a program to its end.
#pragma once

#include "base/cancellation.h"
#include "base/subprocess.h"

namespace uc {

// Both behave as in subprocess.h. A cancellation kills the program and makes the call return
// Cancelled.
absl::StatusOr<RunResult> RunProgram(const std::vector<std::string>& argv,
                                     const RunOptions& options, const Cancellation& cancellation);
absl::StatusOr<std::string> RunChecked(const std::vector<std::string>& argv,
                                       const RunOptions& options, const Cancellation& cancellation);

}  // namespace uc
