// What Client::PushImage takes and gives.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/archive/image_archive.h"

namespace uc {

struct PushProgress {
  // Before compression. The total is zero if the cluster holds the image.
  uint64_t sent_bytes = 0;
  uint64_t total_bytes = 0;
  // How many of the image's layers the cluster lacked.
  size_t layers = 0;
};

struct ImagePush {
  // As in its archive.
  std::string digest;
  std::vector<std::string> layers;
  // Called only if there is something to send.
  std::function<absl::StatusOr<ImageArchive>()> open;
  // NAME:TAG, for the machine that receives it. May be empty.
  std::string name;
  std::function<void(const PushProgress&)> on_progress;
};

}  // namespace uc
