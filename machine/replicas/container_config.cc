#include "machine/replicas/container_config.h"

#include <arpa/inet.h>
#include <ifaddrs.h>

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace uc {
namespace {

// For IPv4 and IPv6 alike.
bool Contains(const std::string& cidr, const std::string& address) {
  const size_t slash = cidr.find('/');
  const int family = absl::StrContains(cidr, ':') ? AF_INET6 : AF_INET;
  std::array<uint8_t, 16> network = {};
  std::array<uint8_t, 16> candidate = {};
  size_t length = 0;
  if (inet_pton(family, cidr.substr(0, slash).c_str(), network.data()) != 1 ||
      inet_pton(family, address.c_str(), candidate.data()) != 1 ||
      !absl::SimpleAtoi(cidr.substr(slash + 1), &length) || length > 128) {
    return false;
  }
  for (size_t bit = 0; bit < length; ++bit) {
    if (((network[bit / 8] ^ candidate[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<ContainerConfig> MakeContainerConfig(
    const v1::LocalReplica& replica, const v1::ContainerSpec& spec, const NetworkConfig& network,
    const std::vector<std::string>& host_addresses) {
  const v1::Replica& identity = replica.replica();
  ContainerConfig config = {.name = identity.name(),
                            .spec = spec,
                            .labels = {{kProjectLabel, identity.project()},
                                       {"uc.service", identity.service()},
                                       {"uc.revision", absl::StrCat(identity.revision())},
                                       {"uc.image", identity.image()}},
                            .network = network.name,
                            .address = replica.address(),
                            .dns_server = network.subnet.At(1).ToString()};
  for (const char* name : {"UC_MACHINE_ID", "UNCLOUD_MACHINE_ID"}) {
    config.spec.mutable_environment()->insert({name, identity.machine_id()});
  }
  for (const v1::PortSpec& port : identity.ports()) {
    if (port.mode() != v1::PortSpec::MODE_HOST) continue;
    if (!absl::StrContains(port.host_address(), '/')) {
      config.host_ports.push_back(port);
      continue;
    }
    const size_t before = config.host_ports.size();
    for (const std::string& address : host_addresses) {
      if (!Contains(port.host_address(), address)) continue;
      config.host_ports.emplace_back(port).set_host_address(address);
    }
    if (config.host_ports.size() == before) {
      return absl::FailedPreconditionError("the machine has no address in " + port.host_address());
    }
  }
  return config;
}

std::vector<std::string> HostAddresses() {
  std::vector<std::string> addresses;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const int family = entry->ifa_addr->sa_family;
    const void* bytes = &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
    if (family == AF_INET6)
      bytes = &reinterpret_cast<const sockaddr_in6*>(entry->ifa_addr)->sin6_addr;
    std::array<char, INET6_ADDRSTRLEN> text = {};
    if (inet_ntop(family, bytes, text.data(), text.size()) != nullptr)
      addresses.emplace_back(text.data());
  }
  freeifaddrs(first);
  return addresses;
}

}  // namespace uc
