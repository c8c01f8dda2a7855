// Packs a local file or folder for a deployment to carry.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

enum class Owners : uint8_t {
  // With their modes. Neither counts toward the digest.
  kKeep,
  // What anyone may read becomes root's, with the mode 644 or 755, so that every checkout gives the
  // same archive.
  kOnlyIfPrivate,
};

// Links inside a folder stay links, and sockets, pipes and devices there are left out.
// ResourceExhausted as soon as it passes a limit.
absl::StatusOr<v1::ProjectFiles> PackFiles(const std::string& path, Owners owners);

// For what cannot be packed: no archive, and a digest of the names and sizes that can be seen.
v1::ProjectFiles OutlineFiles(const std::string& path);

}  // namespace uc::compose
