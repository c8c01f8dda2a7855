// What the machine's own network looks like, leaving out loopback, the mesh and Docker's bridges.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"

namespace uc {

struct HostNetwork {
  // IPv4 first, and those of the default route's interface before others. No link-local ones.
  std::vector<std::string> addresses;
  // The first that the internet can route, or empty.
  std::string public_address;
  // Of the default route's interface, or else of the first that has an address.
  int mtu = 1500;
  // Where its routes lead, but for the default route. Here Docker's bridges count, except ours.
  std::vector<Ipv4Prefix> routed_networks;
};

absl::StatusOr<HostNetwork> InspectHostNetwork();

}  // namespace uc
