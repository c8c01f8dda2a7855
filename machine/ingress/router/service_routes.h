// Computes one service's part of the routing table.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/ingress/router/fixed_addresses.h"
#include "machine/network/routes/routing_table.h"

namespace uc::router {

// The state that this machine has observed directly, which takes precedence over the store.
struct ObservedStatuses {
  // The statuses by machine id, then by replica name. A replica that its machine does not list is
  // not running.
  std::map<std::string, std::map<std::string, v1::ReplicaStatus>> statuses;
  // The ids of the machines that have no lease and do not respond.
  std::set<std::string> dead;
};

// A project and a service's name.
using ServiceId = std::pair<std::string, std::string>;

// One service's part of the routing table. RoutingTable describes the fields.
struct ServiceRoutes {
  std::map<std::string, std::vector<routes::RoutingTable::Member>> names;
  std::map<routes::RoutingTable::Route, routes::RoutingTable::Target> http_routes;
  std::map<std::string, routes::RoutingTable::Pool> pools;
  std::map<Ipv4Address, routes::Networks> networks;
  std::map<routes::NameKey, std::vector<routes::NamedService>> named_services;
  std::map<Ipv4Address, routes::Balancer> balancers;

  // The remaining fields are rare: few services have any of them.
  std::map<std::string, std::vector<routes::Backend>> snippet_backends;
  std::map<routes::RoutingTable::Port, std::vector<routes::Backend>> ports;
  std::set<Ipv4Address> local_addresses;
  std::set<Ipv4Address> own_name_servers;
  std::set<Ipv4Address> internal;
  std::map<Ipv4Address, std::map<std::string, std::string>> external_links;
  std::vector<FixedAddress> fixed_addresses;
  std::set<routes::RoutingTable::Port> own_ports;
  std::optional<routes::RoutingTable::Snippet> snippet;
  // Whether the snippet is routed rather than only committed, and the snippet's revision.
  std::pair<bool, uint64_t> snippet_rank;
};

// Returns the project's rollout that is running or paused, or null if there is none.
const v1::RolloutRecord* PendingRollout(const store::ClusterView& view, const std::string& project);

// Returns the spec that such a rollout is to give to the service, or null if there is none.
const v1::ServiceSpec* PendingSpec(const store::ClusterView& view, const ServiceId& id);

// Returns the routes of one service. A replica gets traffic if a rollout has routed it, it is
// ready, and its machine is active and not dead. While none of the routed replicas is ready, the
// draining replicas get the traffic. `replicas` includes the service's one-off containers, and
// `machine_id` is the id of this machine.
ServiceRoutes RoutesOfService(const ServiceId& id, const std::vector<const v1::Replica*>& replicas,
                              const store::ClusterView& view, const ObservedStatuses& observed,
                              const std::string& machine_id);

routes::RoutingTable::Snippet SnippetOf(
    const ServiceId& id, const std::string& text,
    const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports);
routes::RoutingTable::Site SiteOf(const v1::PortSpec& port);
routes::RoutingTable::Port PortOf(const v1::PortSpec& port);

}  // namespace uc::router
