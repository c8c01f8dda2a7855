// Writes and removes the files that a replica's container mounts from its spec: configs, secrets
// and project files.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "machine/containers/replicas/file_cache.h"
#include "machine/host/process/folders.h"
#include "uc/v1/spec.pb.h"

namespace uc::replicas {

// Writes the files that are missing, as secrets are after a reboot, and replaces each file in
// `spec` with a read-only bind mount. Secrets are written to memory only.
absl::Status PlaceFiles(const process::Folders& folders, FileCache& cache,
                        const std::string& replica, v1::ContainerSpec& spec);

// Returns the folder for the machine's FileCache. It goes with every replica's files.
std::string FileCacheFolder(const process::Folders& folders);

// Removes the replica's files, or every replica's files if the name is empty.
absl::Status RemoveFiles(const process::Folders& folders, const std::string& replica = "");

}  // namespace uc::replicas
