#include "machine/network/interfaces/host_network.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "machine/host/ports/ports.h"
#include "machine/network/interfaces/interfaces.h"

namespace uc::interfaces {
namespace {

bool IsOurs(const std::string& interface) {
  return interface == ports::kMeshInterface || interface == ports::kBridgeInterface;
}

bool IsDockerBridge(const std::string& interface) {
  constexpr size_t kIdDigits = 12;
  return interface == "docker0" || interface == "docker_gwbridge" ||
         (interface.starts_with("br-") && interface.size() == 3 + kIdDigits &&
          std::all_of(interface.begin() + 3, interface.end(), absl::ascii_isxdigit));
}

bool IsIpv6(const std::string& address) { return absl::StrContains(address, ':'); }

bool IsLinkLocal(const std::string& address) {
  return address.starts_with("169.254.") || address.starts_with("fe80:");
}

}  // namespace

bool IsPublic(const std::string& text) {
  // Public IPv6 addresses are in 2000::/3, except for the documentation prefix.
  if (IsIpv6(text)) {
    return text.find(':') == 4 && (text[0] == '2' || text[0] == '3') &&
           !text.starts_with("2001:db8:");
  }
  const Ipv4Address address = Ipv4Address::Parse(text).value_or(Ipv4Address{});
  const auto reserved = {"0.0.0.0/8",     "10.0.0.0/8",      "100.64.0.0/10",  "127.0.0.0/8",
                         "172.16.0.0/12", "192.0.0.0/24",    "192.0.2.0/24",   "192.168.0.0/16",
                         "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"};
  return std::ranges::none_of(
      reserved, [&](const char* range) { return Ipv4Prefix::Parse(range)->Contains(address); });
}

absl::StatusOr<HostNetwork> InspectHostNetwork() {
  UC_ASSIGN_OR_RETURN(std::vector<Route> routes, ListRoutes());
  UC_ASSIGN_OR_RETURN(std::vector<InterfaceAddress> addresses, ListAddresses());

  HostNetwork network;
  std::string uplink;
  std::ranges::stable_sort(routes, {}, &Route::metric);
  for (const Route& route : routes) {
    // A VPN takes over the default route with two routes of length 1.
    if (route.destination.length > 1 && !IsOurs(route.interface)) {
      network.routed_networks.push_back(route.destination);
    }
    if (route.destination.length == 0 && uplink.empty()) uplink = route.interface;
  }

  std::erase_if(addresses, [](const InterfaceAddress& entry) {
    return entry.interface == "lo" || IsOurs(entry.interface) || IsDockerBridge(entry.interface) ||
           IsLinkLocal(entry.address);
  });
  std::ranges::stable_sort(addresses, {}, [&](const InterfaceAddress& entry) {
    return std::tuple(IsIpv6(entry.address), entry.interface != uplink);
  });
  for (const InterfaceAddress& entry : addresses) {
    network.addresses.push_back(entry.address);
    if (network.public_address.empty() && IsPublic(entry.address)) {
      network.public_address = entry.address;
    }
  }

  if (uplink.empty() && !addresses.empty()) uplink = addresses.front().interface;
  if (!uplink.empty()) {
    UC_ASSIGN_OR_RETURN(network.mtu, MtuOf(uplink));
  }
  return network;
}

}  // namespace uc::interfaces
