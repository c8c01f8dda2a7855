#pragma once

#include <map>
#include <set>
#include <string>

#include "machine/routes/routing_table.h"
#include "machine/store/view.h"

namespace uc {

// What this machine knows at first hand. It beats what the store says.
struct Sightings {
  // By machine id, then by replica name. A replica that its machine does not list is not running.
  std::map<std::string, std::map<std::string, v1::ReplicaStatus>> statuses;
  // Ids of machines that have no lease and do not answer.
  std::set<std::string> dead;
};

// A replica gets traffic if a rollout has routed it, its machine is active and not dead, and it is
// ready. While none of a service's routed replicas is ready, its draining ones stand in.
// `machine_id` is this machine's.
RoutingTable BuildRoutes(const ClusterView& view, const Sightings& sightings,
                         const std::string& machine_id);

// Far cheaper than BuildRoutes, and changes whenever its result may have.
std::string RoutesStamp(const ClusterView& view, const Sightings& sightings);

RoutingTable::Site SiteOf(const v1::PortSpec& port);
RoutingTable::Port PortOf(const v1::PortSpec& port);

}  // namespace uc
