#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// Sends queries about images to the cluster's machines. This interface is the resolver's only
// access to the outside world. Implementations must be thread-safe, because images are looked up in
// parallel.
class ImageSource {
 public:
  // Receives one machine's reply, and returns whether more replies are wanted.
  using OnReply = std::function<bool(const v1::MachineReply&)>;

  virtual ~ImageSource() = default;

  // Broadcasts an InspectImage or InspectRemoteImage query, as Cluster.Broadcast does. `on_reply`
  // runs on the calling thread.
  virtual absl::Status Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) = 0;

  // Returns the platform of each machine.
  virtual absl::StatusOr<std::vector<std::string>> MachinePlatforms() = 0;
};

}  // namespace uc
