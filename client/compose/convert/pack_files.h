// Packs a local file or folder into the archive that a deployment carries.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

// What an archive records of each file's owner and mode.
enum class Owners : uint8_t {
  // Keeps owners and modes as they are. Neither counts toward the digest.
  kKeep,
  // Gives each world-readable file to root, with the mode 644 or 755, so that every checkout gives
  // the same archive. Other files keep their owner and mode.
  kOnlyIfPrivate,
};

// Packs `path`. Links inside a folder stay links; sockets, pipes and devices are left out. Returns
// ResourceExhausted as soon as a size limit is passed.
absl::StatusOr<v1::ProjectFiles> PackFiles(const std::string& path, Owners owners);

// Returns what PackFiles gives for an empty folder that everyone may read.
absl::StatusOr<v1::ProjectFiles> PackEmptyFolder();

// Describes a path that cannot be packed. The result has no archive, only a digest of the names and
// sizes that can be read.
v1::ProjectFiles OutlineFiles(const std::string& path);

}  // namespace uc::compose
