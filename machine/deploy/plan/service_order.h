// The order in which a rollout changes services.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Maps each service to the services that it directly depends on.
using DependencyMap = std::map<std::string, std::set<std::string>>;

// Returns the services that `name` depends on, directly or through others.
std::set<std::string> AllDependencies(const std::string& name, const DependencyMap& dependencies);

// Returns the dependencies of every service of the project. They come from the service's desired
// spec, or else from its previous or committed spec. A joiner depends on its owners.
DependencyMap ListDependencies(const DesiredState& desired, const ClusterState& observed);
// Does the same for these specs, by service. A spec may be null.
DependencyMap ListDependencies(const std::map<std::string, const v1::ServiceSpec*>& specs);

// Returns the desired services, each after the services that it depends on, and otherwise by name.
std::vector<std::string> InDependencyOrder(const DesiredState& desired,
                                           const DependencyMap& dependencies);

// One entry of the service order: a service, and the earlier services that it waits for.
struct OrderedService {
  const ServicePlan* service = nullptr;
  // The service changes nothing until these services are done.
  std::vector<const ServicePlan*> after;
  // The services that take over this service's sites. It gives up no route until they serve.
  std::vector<const ServicePlan*> site_takers;
};

// Returns the services in order. Each entry refers only to earlier entries, and points into
// `services`.
//
// An update follows the order of dependencies. An undo first restores the services that are short
// of replicas, in that same order. It then takes the others back in reverse, so that no new version
// runs against an old version of its dependency. Services that are removed go last, in reverse.
//
// Services that are joined always go in the order of dependencies. A joiner does not wait for the
// owner of its namespaces here, because joined_steps.h orders their steps.
std::vector<OrderedService> OrderServices(const std::vector<ServicePlan>& services,
                                          const DesiredState& desired,
                                          const ClusterState& observed);

}  // namespace uc::plan
