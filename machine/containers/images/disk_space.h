// Measures the free space on a machine's disks, and keeps images from taking the last of it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/host/docker/engine.h"

namespace uc::images {

// Returns how much of a disk of this size images must leave free. See Disk.reserve_bytes.
int64_t ReserveBytesFor(int64_t total_bytes);

// Returns the folders in which the engine keeps images.
std::vector<std::string> ImageFolders(const docker::EngineInfo& engine);

// Returns the file systems of the folders, each once. A folder that this daemon cannot see is left
// out.
std::vector<v1::Disk> InspectDisks(const std::vector<std::string>& folders);

// Returns ResourceExhausted, as DiskSpace::Require does, unless the disk of `folder` can take
// `bytes` of a project's files.
absl::Status RequireSpaceForFiles(const std::string& machine, const std::string& folder,
                                  int64_t bytes);

// The disks to which an image is about to be written. Every check measures them anew.
struct DiskSpace {
  // Returns ResourceExhausted, with the figures and what to do, unless every disk can take `bytes`
  // and keep its reserve free. Zero stands for an unknown size.
  absl::Status Require(int64_t bytes) const;

  // Calls Require, and then runs `transfer`. The transfer is cancelled, with the same kind of
  // error, once half of a disk's reserve is used up.
  absl::Status RunTransfer(int64_t bytes,
                           const std::function<absl::Status(const Cancellation&)>& transfer,
                           const Cancellation& cancellation) const;

  // The machine's name, for error messages.
  std::string machine;
  // Measures the disks. RunTransfer also calls it from another thread.
  std::function<std::vector<v1::Disk>()> inspect;
};

}  // namespace uc::images
