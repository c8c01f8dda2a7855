// The files that a replica's container mounts from its spec: configs, secrets and project files.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "machine/host/process/folders.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// Writes those that are missing, as secrets are after a reboot, and turns each into a read-only
// mount of a path. Secrets are written to memory only.
absl::Status PlaceFiles(const Folders& folders, const std::string& replica,
                        v1::ContainerSpec& spec);

// With no name, those of every replica.
absl::Status RemoveFiles(const Folders& folders, const std::string& replica = "");

}  // namespace uc
