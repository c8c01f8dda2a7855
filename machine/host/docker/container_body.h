#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine.h"

namespace uc::docker {

// The request that creates a container. An engine ignores what its API `version` does not have, so
// such a setting is Unimplemented here.
absl::StatusOr<std::string> ContainerBody(const ContainerConfig& config,
                                          const std::string& version);

// Rounded up, as Docker counts grace periods.
int64_t WholeSeconds(absl::Duration duration);

}  // namespace uc::docker
