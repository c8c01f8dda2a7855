// Chooses the addresses of new containers.
#pragma once

#include <map>
#include <set>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"

namespace uc::replicas {

// The least time before a released address is used again, because a machine that lags may still
// route to it.
inline constexpr absl::Duration kAddressReuseDelay = absl::Seconds(30);

// Returns an address of `subnet` that is neither the gateway's nor in `used`. It prefers an address
// that was never used, and then the one that was released longest ago. `released` holds the time of
// each release.
absl::StatusOr<Ipv4Address> PickAddress(const Ipv4Prefix& subnet, const std::set<Ipv4Address>& used,
                                        const std::map<Ipv4Address, absl::Time>& released,
                                        absl::Time now);

}  // namespace uc::replicas
