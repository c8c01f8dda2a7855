// The kernel's IP addresses, routes and settings, in the calling thread's network namespace.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"

namespace uc::interfaces {

struct InterfaceAddress {
  std::string interface;
  // An IPv4 or IPv6 address.
  std::string address;
};

struct Route {
  std::string interface;
  Ipv4Prefix destination;
  int metric = 0;
};

// Returns the addresses of the interfaces that are up.
absl::StatusOr<std::vector<InterfaceAddress>> ListAddresses();

// Returns the IPv4 routes in the main table that lead to an interface.
absl::StatusOr<std::vector<Route>> ListRoutes();

absl::StatusOr<int> MtuOf(const std::string& interface);

// Returns the interface's Ethernet address, as six hex numbers with colons between them.
absl::StatusOr<std::string> HardwareAddressOf(const std::string& interface);

// Returns whether br_netfilter passes the packets between a bridge's ports through the IP rules.
bool FiltersBridgedPackets();

// Sets a sysctl. `name` is a path below /proc/sys/net/ipv4.
absl::Status SetKernelOption(const std::string& name, absl::string_view value);
// Allows packets from and to 127.0.0.0/8 to be routed through `interface`. The firewall must drop
// such packets when they arrive on that interface.
absl::Status RouteLoopbackThrough(const std::string& interface);

// Turns on hairpin mode for the bridge's current ports, so that a frame can leave through the port
// that it came in by.
absl::Status AllowHairpins(const std::string& bridge);

}  // namespace uc::interfaces
