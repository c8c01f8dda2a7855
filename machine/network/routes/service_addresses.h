// The stable addresses of services, as the routing table describes them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/ipv4.h"

namespace uc::routes {

// Services have their addresses from 240.0.0.0/12, which is reserved and so is no real network's.
inline constexpr Ipv4Prefix kServiceRange = {{0xf0000000}, 12};

// Where the new connections to a service's address go.
struct Balancer {
  bool operator==(const Balancer&) const = default;

  // The replicas that take turns, in order of address.
  std::vector<Ipv4Address> replicas;
  // True if `replicas` are still starting, because the service has no ready one.
  bool starting = false;
  // True if there are no replicas, and a new connection is to wait for one instead of failing.
  bool hold = false;
  // The service's `ipv4_address`es, each with this machine's containers for which it leads here.
  std::map<Ipv4Address, std::set<Ipv4Address>> fixed_addresses;
};

// A name or an alias, in lower case. The keys of one name are next to each other in a map.
struct NameKey {
  bool operator==(const NameKey&) const = default;
  auto operator<=>(const NameKey& other) const {
    return std::tie(name, project) <=> std::tie(other.name, other.project);
  }

  std::string project;
  std::string name;
};

// What the DNS server needs to answer for the plain name or an alias of one service.
struct NamedService {
  // A replica that runs or is about to, ready or not.
  struct Replica {
    auto operator<=>(const Replica&) const = default;

    // Replicas whose containers have the same spec have the same number.
    uint64_t release = 0;
    Ipv4Address address;
  };

  auto operator<=>(const NamedService&) const = default;

  // The service's address or, under `endpoint_mode: dnsrr`, those of its ready replicas.
  std::vector<Ipv4Address> addresses;
  // Whether a replica takes the service's connections now.
  bool serving = false;
  // The full names of the networks on which the name holds. Empty if the service is on the host's
  // network.
  std::set<std::string> networks;
  // The replicas in order. Empty unless one of them is on this machine, and so may ask.
  std::vector<Replica> replicas;
  // Whether the name also holds for other projects' containers on `networks`.
  bool shared = false;
};

}  // namespace uc::routes
