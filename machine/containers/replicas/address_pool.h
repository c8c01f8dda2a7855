#pragma once

#include <map>
#include <set>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"

namespace uc {

// A machine that lags may still route to an address that was given up, so none is used again
// sooner than this, and the one that has rested longest goes first.
inline constexpr absl::Duration kAddressRest = absl::Seconds(30);

// An address of `subnet` for a new container: not the gateway's, and not in `used`.
absl::StatusOr<Ipv4Address> PickAddress(const Ipv4Prefix& subnet, const std::set<Ipv4Address>& used,
                                        const std::map<Ipv4Address, absl::Time>& released,
                                        absl::Time now);

}  // namespace uc
