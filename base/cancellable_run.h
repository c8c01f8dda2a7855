#pragma once

#include "base/cancellation.h"
#include "base/subprocess.h"

namespace uc {

// As those of subprocess.h. A cancellation kills the program, and is Cancelled.
absl::StatusOr<RunResult> RunProgram(const std::vector<std::string>& argv,
                                     const RunOptions& options, const Cancellation& cancellation);
absl::StatusOr<std::string> RunChecked(const std::vector<std::string>& argv,
                                       const RunOptions& options, const Cancellation& cancellation);

}  // namespace uc
