#include "machine/network/mesh/link_keeper.h"

#include <algorithm>
#include <utility>

namespace uc {

LinkKeeper::LinkKeeper(std::string last_working, absl::Duration quick_dial_interval)
    : quick_dial_interval_(quick_dial_interval), last_working_(std::move(last_working)) {}

void LinkKeeper::SetEndpoints(std::vector<std::string> endpoints) {
  if (endpoints == endpoints_) return;
  endpoints_ = std::move(endpoints);
  if (dials_ == 0) return;
  dials_ = 1;
  next_candidate_ = 0;
  next_look_ = absl::InfinitePast();
}

std::string LinkKeeper::Begin(absl::Time now) {
  dials_ = 0;
  next_candidate_ = 0;
  return Dial(now).endpoint;
}

LinkKeeper::Step LinkKeeper::Look(const MeshLink& link, absl::Time now) {
  const bool heard = link.received_bytes > received_bytes_;
  const bool has_session = link.last_handshake != absl::InfinitePast();
  if (heard && has_session) return Rest(link, now);
  if (now < next_look_) return {};
  if (heard) {
    // A handshake is half done. Give it time to finish, and then dial its source first.
    received_bytes_ = link.received_bytes;
    last_working_ = link.endpoint;
    next_candidate_ = 0;
    next_look_ = now + quick_dial_interval_;
    return {};
  }
  if (has_session && !probed_) {
    probed_ = true;
    next_look_ = now + kProbeTimeout;
    return {.action = Step::Action::kProbe};
  }
  return Dial(now);
}

LinkKeeper::Step LinkKeeper::Rest(const MeshLink& link, absl::Time now) {
  received_bytes_ = link.received_bytes;
  last_working_ = link.endpoint;
  dials_ = 0;
  next_candidate_ = 0;
  probed_ = false;
  next_look_ = now + kRestInterval;
  return {};
}

LinkKeeper::Step LinkKeeper::Dial(absl::Time now) {
  std::vector<std::string> candidates = endpoints_;
  if (!last_working_.empty()) {
    std::erase(candidates, last_working_);
    candidates.insert(candidates.begin(), last_working_);
  }
  dials_ = std::min(dials_, kQuickDials) + 1;
  next_look_ = now + (dials_ <= kQuickDials ? quick_dial_interval_ : kSlowDialInterval);
  received_bytes_ = 0;
  probed_ = false;
  if (candidates.empty()) return {};
  return {.action = Step::Action::kDial,
          .endpoint = candidates[next_candidate_++ % candidates.size()]};
}

}  // namespace uc
