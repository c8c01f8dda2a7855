#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// The resolver's only way to the world: a question about an image, put to machines.
class ImageSource {
 public:
  // Returns whether more replies are wanted.
  using OnReply = std::function<bool(const v1::MachineReply&)>;

  virtual ~ImageSource() = default;

  // As Cluster.Broadcast, for InspectImage and InspectRemoteImage. `on_reply` runs on the calling
  // thread. Several threads call this at once.
  virtual absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) = 0;

  // That of each machine.
  virtual absl::StatusOr<std::vector<std::string>> MachinePlatforms() = 0;
};

}  // namespace uc
