// Computes the names that Docker Compose gives to single containers.
#pragma once

#include <vector>

#include "machine/ingress/router/service_routes.h"

namespace uc::router {

// A container of any role that has an address of its own.
struct NamedReplica {
  const v1::Replica* record;
  const v1::ReplicaStatus* status;
  Ipv4Address address;
  // Whether the replica gets its service's traffic.
  bool serving = false;
};

// Adds the names by which the containers on a replica's networks reach that one replica, ready or
// not. One is its container's short id, which is its default hostname, and which programs such as
// Kafka and Spark tell their peers. If the service has several slots, the other is
// PROJECT-SERVICE-SLOT. `routes` must have the replicas' networks.
void AddReplicaNames(const std::vector<NamedReplica>& replicas, ServiceRoutes& routes);

}  // namespace uc::router
