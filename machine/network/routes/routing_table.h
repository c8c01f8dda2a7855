// Where traffic goes: the one input of DNS, the ingress and the rules for packets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/ipv4.h"
#include "base/shared_map.h"

namespace uc {

// A ready, routed replica.
struct Backend {
  auto operator<=>(const Backend&) const = default;

  Ipv4Address address;
  uint16_t port = 0;
};

// Their full names.
using Networks = std::set<std::string>;

// No networks stand for a container of the host's network, which nothing is kept from.
inline bool CanReach(const Networks& a, const Networks& b) {
  return a.empty() || b.empty() || std::ranges::find_first_of(a, b) != a.end();
}

// What grows with the cluster is in shared maps, so the next table costs only its changes.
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

  struct Port {
    auto operator<=>(const Port&) const = default;

    bool udp = false;
    uint16_t number = 0;
  };

  // The global one has no project and no service.
  struct Snippet {
    bool operator==(const Snippet&) const = default;

    std::string project;
    std::string service;
    std::string text;
    std::set<Site> sites;
  };

  bool operator==(const RoutingTable&) const = default;

  // Null if there is no such name.
  const std::vector<Member>* Find(const std::string& project, const std::string& name) const {
    const auto* of_project = names.Find(project);
    return of_project == nullptr ? nullptr : of_project->Find(name);
  }

  // By project, then by service name or alias in lower case: the ready, routed replicas. A name
  // that exists with none has an empty list.
  SharedMap<std::string, SharedMap<std::string, std::vector<Member>>> names;

  // By project and name, as above: the replicas whose own snippet names a port of theirs, with it.
  // Where no routed one has a port, the draining ones stand in, for the snippet that is going.
  std::map<std::pair<std::string, std::string>, std::vector<Backend>> snippet_backends;

  // The project of each of this machine's containers, ready or not: whose names a query means.
  std::map<Ipv4Address, std::string> local_projects;

  // Those of them that have name servers of their own, for the names that are not the cluster's.
  std::set<Ipv4Address> own_name_servers;

  // Those of them that are on internal networks only, and so reach nothing outside the cluster.
  std::set<Ipv4Address> internal;

  // Every claimed site. One with no ready replica has an empty list, and so has a snippet's.
  SharedMap<Site, std::vector<Backend>> sites;

  // The cluster's TCP and UDP ports that this machine is to forward, in the same way.
  std::map<Port, std::vector<Backend>> ports;

  // Those on which Caddy or a replica's host port listens here: a change may hand them over.
  std::set<Port> own_ports;

  // Of the HTTPS sites that are no snippet's. Each is true.
  SharedMap<std::string, bool> secure_hostnames;

  // Those in force, the global one first.
  std::vector<Snippet> snippets;

  // Of each container of the cluster that has an address of its own, ready or not.
  SharedMap<Ipv4Address, Networks> networks;
};

}  // namespace uc
