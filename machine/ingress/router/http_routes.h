// Computes the routes and pools of one service's sites.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/store/view.h"
#include "machine/ingress/router/service_routes.h"

namespace uc::router {

// A replica of a service's, which is not a job or a hook.
struct ServerReplica {
  const v1::Replica* record;
  const v1::ReplicaStatus* status;
  // Whether this machine cannot reach the replica's machine.
  bool unreachable = false;
  // The replica's address, if the replica gets the service's traffic.
  std::optional<Ipv4Address> serving;
};

// Returns how long requests wait for the service. The time is above zero only while no replica
// serves because uc is replacing, restarting or moving them.
absl::Duration HoldOf(const ServiceId& id, const std::vector<ServerReplica>& replicas,
                      const store::ClusterView& view);

// Fills in `http_routes` and `pools`.
void AddHttpRoutes(const ServiceId& id, const std::vector<ServerReplica>& replicas,
                   const store::ClusterView& view, ServiceRoutes& routes);

}  // namespace uc::router
