// One service's share of the routing table.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// What this machine knows at first hand. It beats what the store says.
struct Sightings {
  // By machine id, then by replica name. A replica that its machine does not list is not running.
  std::map<std::string, std::map<std::string, v1::ReplicaStatus>> statuses;
  // Ids of machines that have no lease and do not answer.
  std::set<std::string> dead;
};

// A project and a name.
using ServiceId = std::pair<std::string, std::string>;

// The fields are those of RoutingTable.
struct ServiceRoutes {
  std::map<std::string, std::vector<RoutingTable::Member>> names;
  std::map<RoutingTable::Site, std::vector<Backend>> sites;
  std::map<std::string, bool> secure_hostnames;
  std::map<Ipv4Address, Networks> networks;

  // Few services have any of the rest.
  std::map<std::string, std::vector<Backend>> snippet_backends;
  std::map<RoutingTable::Port, std::vector<Backend>> ports;
  std::set<Ipv4Address> local_addresses;
  std::set<Ipv4Address> own_name_servers;
  std::set<Ipv4Address> internal;
  std::set<RoutingTable::Port> own_ports;
  std::optional<RoutingTable::Snippet> snippet;
  // Whether that is routed or only committed, and its revision.
  std::pair<bool, uint64_t> snippet_rank;
};

// A replica gets traffic if a rollout has routed it, its machine is active and not dead, and it is
// ready. While none of a service's routed replicas is ready, its draining ones stand in.
// `replicas` has its one-off containers too, and `machine_id` is this machine's.
ServiceRoutes RoutesOfService(const ServiceId& id, const std::vector<const v1::Replica*>& replicas,
                              const ClusterView& view, const Sightings& sightings,
                              const std::string& machine_id);

RoutingTable::Snippet SnippetOf(const ServiceId& id, const std::string& text,
                                const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports);
RoutingTable::Site SiteOf(const v1::PortSpec& port);
RoutingTable::Port PortOf(const v1::PortSpec& port);

}  // namespace uc
