// Translates a ContainerConfig into the JSON of Docker's API.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/host/docker/engine.h"

namespace uc::docker {

// Returns the body of the request that creates a container. Docker silently ignores a setting that
// its API `version` lacks, so this function returns Unimplemented for such a setting.
absl::StatusOr<std::string> ContainerBody(const ContainerConfig& config,
                                          const std::string& version);

// Rounds `duration` up to whole seconds, the unit of Docker's grace periods.
int64_t WholeSeconds(absl::Duration duration);

// Returns the engine's name for the port inside the container, such as 80/tcp.
std::string NameOfContainerPort(const v1::PortSpec& port);

}  // namespace uc::docker
