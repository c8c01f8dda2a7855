// Decides which services `uc stop`, `start` and `restart` act on, and in what order.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::lifecycle {

struct ControlScope {
  // The request's services in the order of their dependencies, or for a stop in reverse. A service
  // brings along those that share its namespaces, and a start also those whose namespaces it
  // shares.
  std::vector<std::string> services;
  // In a restart, the services that their machines restart with an owner, and so are only awaited.
  std::set<std::string> followers;
  // For each service, those among `services` that share its namespaces and need not wait for its
  // health.
  std::map<std::string, std::vector<std::string>> early_joiners;
};

// Fails if the request names a service that is unknown, is a job, or is being changed.
absl::StatusOr<ControlScope> ScopeOfControl(const store::ClusterView& view,
                                            const v1::ControlRequest& request);

}  // namespace uc::lifecycle
