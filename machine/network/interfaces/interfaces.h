// The kernel's IP addresses, routes and settings, as the calling thread's namespace has them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"

namespace uc {

struct InterfaceAddress {
  std::string interface;
  // IPv4 or IPv6.
  std::string address;
};

struct Route {
  std::string interface;
  Ipv4Prefix destination;
  int metric = 0;
};

// Of interfaces that are up.
absl::StatusOr<std::vector<InterfaceAddress>> ListAddresses();

// The main table's routes that lead to an interface.
absl::StatusOr<std::vector<Route>> ListRoutes();

absl::StatusOr<int> MtuOf(const std::string& interface);

// `name` is a path below /proc/sys/net/ipv4.
absl::Status SetKernelOption(const std::string& name, absl::string_view value);
// Lets packets from and to 127.0.0.0/8 be routed there. The firewall must drop those that arrive.
absl::Status RouteLoopbackThrough(const std::string& interface);

// Lets the bridge send a frame back through the port that it came in by, for its present ports.
absl::Status AllowHairpins(const std::string& bridge);

}  // namespace uc
