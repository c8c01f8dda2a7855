#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/uc/command.h"
#include "uc/v1/spec.pb.h"

namespace uc::cli {

// The service that `uc run` describes. An error names the flag, and never a variable's value.
absl::StatusOr<v1::ServiceSpec> SpecOf(const RunCommand& command, const Environment& environment,
                                       std::vector<std::string>& warnings);

}  // namespace uc::cli
