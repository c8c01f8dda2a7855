#include "machine/network/mesh/endpoint_selector.h"

#include <algorithm>
#include <utility>

namespace uc::mesh {

EndpointSelector::EndpointSelector(std::string last_working, absl::Duration quick_dial_interval)
    : quick_dial_interval_(quick_dial_interval), last_working_(std::move(last_working)) {}

void EndpointSelector::SetEndpoints(std::vector<std::string> endpoints) {
  if (endpoints == endpoints_) return;
  endpoints_ = std::move(endpoints);
  if (dials_ == 0) return;
  dials_ = 1;
  next_candidate_ = 0;
  next_check_ = absl::InfinitePast();
}

std::string EndpointSelector::FirstDial(absl::Time now) {
  dials_ = 0;
  next_candidate_ = 0;
  return Dial(now).endpoint;
}

EndpointSelector::Decision EndpointSelector::Observe(const LinkStatus& link, absl::Time now) {
  const bool heard = link.received_bytes > received_bytes_;
  const bool has_session = link.last_handshake != absl::InfinitePast();
  if (heard && has_session) return OnLinkWorking(link, now);
  if (now < next_check_) return {};
  if (heard) {
    // A handshake is half done. Give it time to finish, and then dial its source first.
    received_bytes_ = link.received_bytes;
    last_working_ = link.endpoint;
    next_candidate_ = 0;
    next_check_ = now + quick_dial_interval_;
    return {};
  }
  if (has_session && !probed_) {
    probed_ = true;
    next_check_ = now + kProbeTimeout;
    return {.action = Decision::Action::kProbe};
  }
  return Dial(now);
}

EndpointSelector::Decision EndpointSelector::OnLinkWorking(const LinkStatus& link, absl::Time now) {
  received_bytes_ = link.received_bytes;
  last_working_ = link.endpoint;
  dials_ = 0;
  next_candidate_ = 0;
  probed_ = false;
  next_check_ = now + kCheckInterval;
  return {};
}

EndpointSelector::Decision EndpointSelector::Dial(absl::Time now) {
  std::vector<std::string> candidates = endpoints_;
  if (!last_working_.empty()) {
    std::erase(candidates, last_working_);
    candidates.insert(candidates.begin(), last_working_);
  }
  dials_ = std::min(dials_, kQuickDials) + 1;
  next_check_ = now + (dials_ <= kQuickDials ? quick_dial_interval_ : kSlowDialInterval);
  received_bytes_ = 0;
  probed_ = false;
  if (candidates.empty()) return {};
  return {.action = Decision::Action::kDial,
          .endpoint = candidates[next_candidate_++ % candidates.size()]};
}

}  // namespace uc::mesh
