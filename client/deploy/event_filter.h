#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "uc/v1/cluster.pb.h"

namespace uc {

// Joins the streams of several calls about one rollout, each of which starts over, into one.
class EventFilter {
 public:
  // The event without what has been told before; nothing if that is all of it. The progress of a
  // step always passes, since it says how the step stands now.
  std::optional<v1::DeployEvent> Pass(v1::DeployEvent event);

 private:
  bool started_ = false;
  std::optional<uint32_t> leg_;
  // By step, the bytes of output that have passed.
  std::map<uint32_t, uint64_t> output_;
};

}  // namespace uc
