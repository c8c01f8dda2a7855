// Checks which CDNs and load balancers the ingress is to believe about a visitor's address.
#pragma once

#include "absl/status/status.h"
#include "uc/v1/ingress.pb.h"

namespace uc::daemon {

// An InvalidArgument error names the bad setting by its flag.
absl::Status ValidateTrustedProxies(const v1::TrustedProxies& proxies);

}  // namespace uc::daemon
