// The routing table, which says where traffic goes. It is the only input of the DNS server, the
// ingress and the packet rules.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/ipv4.h"
#include "base/shared_map.h"
#include "machine/network/routes/http_policy.h"
#include "machine/network/routes/service_addresses.h"

namespace uc::routes {

// An address and a port to send traffic to, usually those of a ready, routed replica.
struct Backend {
  auto operator<=>(const Backend&) const = default;

  Ipv4Address address;
  uint16_t port = 0;
};

// The full names of the networks that a container is on.
using Networks = std::set<std::string>;

// Returns whether two containers share a network. An empty set stands for a container on the host's
// network, which is not isolated from anything.
inline bool CanReach(const Networks& a, const Networks& b) {
  return a.empty() || b.empty() || std::ranges::find_first_of(a, b) != a.end();
}

// One machine's view of the cluster's names, sites, ports and networks. Whatever grows with the
// cluster is in a SharedMap, so the next version of the table costs only as much as its changes.
struct RoutingTable {
  // A replica that a service name resolves to.
  struct Member {
    auto operator<=>(const Member&) const = default;

    Ipv4Address address;
    std::string machine_id;
    std::string machine_name;
  };

  // A hostname with a scheme and a port, which the ingress serves.
  struct Site {
    auto operator<=>(const Site&) const = default;

    bool https = false;
    // The port that the ingress listens on.
    uint16_t port = 0;
    std::string hostname;
  };

  // The requests for one path of a site. The path is empty for the whole site, and the hostname is
  // empty for the requests on a port that no other site claims.
  struct Route {
    auto operator<=>(const Route&) const = default;

    Site site;
    std::string path;
  };

  // Where a route leads. If several services or ports want a route, as during a rollout, the
  // greatest target wins.
  struct Target {
    auto operator<=>(const Target&) const = default;

    // The number of serving replicas that have the route.
    size_t replicas = 0;
    // The newest revision that has the route.
    uint64_t revision = 0;
    // The key of the pool that serves the route. Empty for a redirect.
    std::string pool;
    // The hostname that a redirect leads to.
    std::string redirect_to;
  };

  // The replicas of one service that the ingress reaches at one container port. The pool of a
  // service's snippet has the port zero and no replicas, because Caddy finds those itself.
  struct Pool {
    bool operator==(const Pool&) const = default;

    std::string project;
    std::string service;
    uint16_t port = 0;
    std::vector<Ipv4Address> replicas;
    // Above zero while the service has no ready replica because uc is replacing, restarting or
    // moving it. Requests then wait for up to this long.
    absl::Duration hold;
    // True if the service has routed replicas, and this machine can reach none of them.
    bool unreachable = false;
    HttpPolicy policy;
  };

  struct Port {
    auto operator<=>(const Port&) const = default;

    bool udp = false;
    uint16_t number = 0;
  };

  // A piece of Caddyfile and the sites that it serves. The global snippet has no project and no
  // service.
  struct Snippet {
    bool operator==(const Snippet&) const = default;

    std::string project;
    std::string service;
    std::string text;
    std::set<Site> sites;
  };

  bool operator==(const RoutingTable&) const = default;

  static std::string PoolKey(const std::string& project, const std::string& service,
                             uint16_t port) {
    return project + "." + service + ":" + std::to_string(port);
  }

  // Returns the members of a project's name, or null if there is no such name.
  const std::vector<Member>* Find(const std::string& project, const std::string& name) const {
    const auto* of_project = names.Find(project);
    return of_project == nullptr ? nullptr : of_project->Find(name);
  }

  // The ready, routed replicas, by project and then by service name or alias in lower case. A name
  // that exists but has no such replica has an empty list.
  SharedMap<std::string, SharedMap<std::string, std::vector<Member>>> names;

  // The replicas whose own snippet names one of their ports, with that port, by project and name as
  // above. If no routed replica has a port, the draining replicas stand in, so that the outgoing
  // snippet keeps working.
  std::map<std::pair<std::string, std::string>, std::vector<Backend>> snippet_backends;

  // The project of each container on this machine, ready or not. The project decides which service
  // a name in that container's DNS query means.
  std::map<Ipv4Address, std::string> local_projects;

  // This machine's containers that have name servers of their own for names outside the cluster.
  std::set<Ipv4Address> own_name_servers;

  // This machine's containers that are only on internal networks, and so reach nothing outside the
  // cluster.
  std::set<Ipv4Address> internal;

  // The `external_links` of this machine's containers that have any, in lower case.
  std::map<Ipv4Address, std::map<std::string, std::string>> external_links;

  // The routes of every claimed site, with or without a ready replica.
  SharedMap<Route, Target> http_routes;

  // The pools that routes may lead to, by their PoolKey.
  SharedMap<std::string, Pool> pools;

  // The replicas of the service that publishes TCP port 443, if one does. The ingress passes them
  // the connections that no site claims.
  std::optional<std::vector<Backend>> own_tls_proxy;

  TrustedProxies trusted_proxies;

  // The backends of each TCP and UDP port of the cluster that this machine forwards. The list is
  // empty if the port has no ready replica.
  std::map<Port, std::vector<Backend>> ports;

  // The ports on which the ingress or a replica's host port listens on this machine. A deploy may
  // move a port between this set and `ports`.
  std::set<Port> own_ports;

  // The snippets in force, with the global snippet first.
  std::vector<Snippet> snippets;

  // The networks of each container in the cluster that has an address of its own, ready or not.
  SharedMap<Ipv4Address, Networks> networks;

  // The services that have an address, by project and name as in `names`. Several services may
  // share an alias.
  SharedMap<NameKey, std::vector<NamedService>> named_services;

  // Where each service's address leads.
  SharedMap<Ipv4Address, Balancer> balancers;
};

}  // namespace uc::routes
