// The room on a machine's disks, and keeping images from taking the last of it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/host/docker/engine.h"

namespace uc {

// See Disk.reserve_bytes.
int64_t ReserveOf(int64_t total_bytes);

// Where the engine keeps images.
std::vector<std::string> ImageFolders(const EngineInfo& engine);

// The file systems of the folders, each once. A folder that this daemon cannot see is left out.
std::vector<v1::Disk> InspectDisks(const std::vector<std::string>& folders);

// The disks that an image is about to be written to.
struct Room {
  // ResourceExhausted, with the figures and what to do, unless `bytes` leave the reserve free. Zero
  // stands for a size that is not known.
  absl::Status Require(int64_t bytes) const;

  // Requires that much, and runs `transfer`. That is cancelled, with the same kind of error, when
  // half of the reserve is gone.
  absl::Status Fill(int64_t bytes, const std::function<absl::Status(const Cancellation&)>& transfer,
                    const Cancellation& cancellation) const;

  // Its name.
  std::string machine;
  std::function<std::vector<v1::Disk>()> inspect;
};

}  // namespace uc
