// The argument and the result of Client::PushImage.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/archive/image_archive.h"

namespace uc {

struct PushProgress {
  // The sizes are before compression. The total is zero if the cluster already has the image.
  uint64_t sent_bytes = 0;
  uint64_t total_bytes = 0;
  // How many of the image's layers the cluster lacked.
  size_t layers = 0;
};

struct ImagePush {
  // The digest and the layers must be the same as in the image's archive.
  std::string digest;
  std::vector<std::string> layers;
  // Opens the archive. It is called only if there is something to send.
  std::function<absl::StatusOr<ImageArchive>()> open;
  // The NAME:TAG that the receiving machine gives the image. It may be empty.
  std::string name;
  std::function<void(const PushProgress&)> on_progress;
};

}  // namespace uc
