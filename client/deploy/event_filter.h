#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "uc/v1/cluster.pb.h"

namespace uc {

// Removes repeated events from the stream of a rollout. After a reconnection the daemon sends the
// rollout's events from the start again, and the caller should see each only once.
class EventFilter {
 public:
  // Returns the part of the event that is new, or nothing if no part is. A step's progress always
  // passes, because it gives the step's current state.
  std::optional<v1::DeployEvent> Pass(v1::DeployEvent event);

 private:
  bool started_ = false;
  std::optional<uint32_t> stage_;
  // How many bytes of output have passed, by step.
  std::map<uint32_t, uint64_t> output_;
};

}  // namespace uc
