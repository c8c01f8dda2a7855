// Where traffic goes: the one input of DNS and the ingress.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/ipv4.h"

namespace uc {

// A ready, routed replica.
struct Backend {
  auto operator<=>(const Backend&) const = default;

  Ipv4Address address;
  uint16_t port = 0;
};

struct RoutingTable {
  struct Member {
    auto operator<=>(const Member&) const = default;

    Ipv4Address address;
    std::string machine_id;
    std::string machine_name;
  };

  struct Site {
    auto operator<=>(const Site&) const = default;

    bool https = false;
    // The port that the ingress listens on.
    uint16_t port = 0;
    std::string hostname;
  };

  bool operator==(const RoutingTable&) const = default;

  // By project, then by service name or alias in lower case: the ready, routed replicas. A name
  // that exists with none has an empty list.
  std::map<std::string, std::map<std::string, std::vector<Member>>> names;

  // The project of each of this machine's containers, ready or not: whose names a query means.
  std::map<Ipv4Address, std::string> local_projects;

  // Every claimed site. One with no ready replica has an empty list.
  std::map<Site, std::vector<Backend>> sites;
};

}  // namespace uc
