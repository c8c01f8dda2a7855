#pragma once

#include <memory>
#include <string>

#include "machine/cluster/store/mirror.h"
#include "machine/ingress/router/service_routes.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// The routes of all services. `machine_id` is this machine's.
RoutingTable BuildRoutes(const ClusterView& view, const Sightings& sightings,
                         const std::string& machine_id);

// Gives what BuildRoutes would, and works only on the services that a change touches. Every machine
// sees every change, so anything more would slow a deploy with the size of the cluster.
class RouteBuilder {
 public:
  explicit RouteBuilder(std::string machine_id);
  ~RouteBuilder();

  // `changed` is since the last call. Null if nothing that the routes are made from is among it,
  // or new in `sightings`.
  std::shared_ptr<const RoutingTable> Build(const ClusterView& view, const ChangedKeys& changed,
                                            const Sightings& sightings);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace uc
