// Runs programs on a host of the lab.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Runs one of the lab's own steps, with nothing of the caller's, and returns its stdout. A non-zero
// exit is an error that quotes its stderr.
absl::StatusOr<std::string> Ask(const Host& host, const std::vector<std::string>& argv,
                                const std::string& input = "");

// As Ask, for a step whose output does not matter.
absl::Status Tell(const Host& host, const std::vector<std::string>& argv,
                  const std::string& input = "");

// Runs the user's command in this process's folder, with its environment, streams and signals, and
// returns the exit code. This process can start no other afterwards.
absl::StatusOr<int> RunAsCaller(const Host& host, const std::vector<std::string>& argv);

}  // namespace uc::lab
