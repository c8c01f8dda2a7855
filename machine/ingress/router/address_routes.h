// Computes where a service's stable address leads, and what its names give.
#pragma once

#include <cstdint>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/ingress/router/service_routes.h"

namespace uc::router {

// A service, as RoutesOfService has found it.
struct AddressedService {
  // A replica that has an address, in the role of a server, and that no rollout has stopped.
  struct Replica {
    const v1::Replica* record;
    Ipv4Address address;
    // Whether the replica gets the service's traffic.
    bool serving = false;
    // Whether it is on its way to serving, on a machine that is not known to be dead.
    bool starting = false;
    // Whether it is starting, and has ReplicaStatus.awaits_calls.
    bool awaits_calls = false;
    bool local = false;
  };

  ServiceId id;
  // The committed revision, or zero.
  uint64_t revision = 0;
  // See PendingSpec.
  const v1::ServiceSpec* pending = nullptr;
  std::vector<Replica> replicas;
  // Whether uc is replacing, restarting or moving the service, so that its callers are to wait.
  bool hold = false;
};

// Adds the service's balancer and fixed addresses to `routes`, and an entry for each name that
// `routes` has. Adds nothing if the service has no address, as when release 0.1.0 deployed it.
void AddAddressRoutes(const AddressedService& service, const store::ClusterView& view,
                      ServiceRoutes& routes);

}  // namespace uc::router
