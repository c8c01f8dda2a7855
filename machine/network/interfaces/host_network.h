// Inspects the machine's own network, leaving out loopback, the mesh and Docker's bridges.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"

namespace uc::interfaces {

// The machine's addresses, MTU and routes outside the cluster's own network.
struct HostNetwork {
  // The machine's addresses, except link-local ones. IPv4 comes before IPv6, and within each the
  // default route's interface comes first.
  std::vector<std::string> addresses;
  // The first address that the internet can route, or empty.
  std::string public_address;
  // The MTU of the default route's interface, or else of the first interface that has an address.
  int mtu = 1500;
  // The destinations of the machine's routes, except the default route. Routes to Docker's bridges
  // are included here, apart from uc's own bridge.
  std::vector<Ipv4Prefix> routed_networks;
};

absl::StatusOr<HostNetwork> InspectHostNetwork();

// Returns whether `text` is an IP address that the internet can route.
bool IsPublic(const std::string& text);

}  // namespace uc::interfaces
