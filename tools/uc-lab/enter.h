// Runs programs on a host of the lab.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Runs one of the lab's own commands on `host`, in a clean environment, and returns its stdout. A
// non-zero exit is an error that quotes the command's stderr.
absl::StatusOr<std::string> CaptureOnHost(const Host& host, const std::vector<std::string>& argv,
                                          const std::string& input = "");

// Works like CaptureOnHost, but discards the output.
absl::Status RunOnHost(const Host& host, const std::vector<std::string>& argv,
                       const std::string& input = "");

// Runs the user's command on `host`, with this process's folder, environment, streams and signals,
// and returns the exit code. This process cannot start another process afterwards.
absl::StatusOr<int> RunAsCaller(const Host& host, const std::vector<std::string>& argv);

}  // namespace uc::lab
