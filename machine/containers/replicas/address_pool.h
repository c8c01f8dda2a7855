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

// Returns whether PickAddress failed, so that the same call may succeed once a replica has stopped.
bool IsAddressShortage(const absl::Status& status);

// Returns an address of `subnet` that is neither the gateway's nor in `used`. It prefers an address
// that was never used, and then the one that was released longest ago. `released` holds the time of
// each release.
//
// If none of those is free, it returns an address of `idle`, which holds the used addresses whose
// containers have all stopped, with the time of the last stop. The caller must take it from them.
absl::StatusOr<Ipv4Address> PickAddress(const Ipv4Prefix& subnet, const std::set<Ipv4Address>& used,
                                        const std::map<Ipv4Address, absl::Time>& released,
                                        const std::map<Ipv4Address, absl::Time>& idle,
                                        absl::Time now);

}  // namespace uc::replicas
