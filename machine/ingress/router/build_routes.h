// Builds a machine's routing table from the cluster's state, either in full or incrementally.
#pragma once

#include <memory>
#include <string>

#include "machine/cluster/store/mirror.h"
#include "machine/ingress/router/service_routes.h"
#include "machine/network/routes/routing_table.h"

namespace uc::router {

// Returns the routes of all services. `machine_id` is the id of this machine.
routes::RoutingTable BuildRoutes(const store::ClusterView& view, const ObservedStatuses& observed,
                                 const std::string& machine_id);

// Builds the same table as BuildRoutes, but recomputes only the services that a change touches.
// Every machine sees every change, so a full rebuild would make deploys slower as the cluster
// grows. Not thread-safe.
class RouteBuilder {
 public:
  explicit RouteBuilder(std::string machine_id);
  ~RouteBuilder();

  // `changed` lists the keys that have changed since the last call. Returns null if the routes
  // depend on none of those keys and on nothing new in `observed`.
  std::shared_ptr<const routes::RoutingTable> Build(const store::ClusterView& view,
                                                    const store::ChangedKeys& changed,
                                                    const ObservedStatuses& observed);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace uc::router
