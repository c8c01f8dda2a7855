#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/uc/framework/command.h"
#include "uc/v1/spec.pb.h"

namespace uc::cli {

// Reads the values of --env: VAR=VALUE, or VAR alone for its value in `environment`.
void SetVariables(const std::vector<std::string>& entries, const Environment& environment,
                  google::protobuf::Map<std::string, std::string>& variables,
                  std::vector<std::string>& warnings);

// The service that `uc run` describes. An error names the flag, and never a variable's value.
absl::StatusOr<v1::ServiceSpec> SpecOf(const RunCommand& command, const Environment& environment,
                                       std::vector<std::string>& warnings);

// The text of a Caddyfile, as `x-caddy` would give it.
absl::StatusOr<std::string> ReadSnippet(const std::string& path);

}  // namespace uc::cli
