#pragma once

#include <set>
#include <string>
#include <vector>

#include "machine/plan/placement.h"
#include "uc/v1/plan.pb.h"

namespace uc {

struct ServiceMoves {
  // Null if the service is removed.
  const v1::ServiceSpec* spec = nullptr;
  std::vector<Move> moves;
};

// Orders the moves as a graph, and adds it to `plan`, whose project and revision must be set.
//
// Every image is fetched before any container changes. Services go side by side. Within one, each
// machine replaces one replica at a time, and stop-first replicas go one at a time in all; surplus
// ones go once the new ones serve. Then comes the commit, and after it the removal of what stopped.
//
// Returns the services that have a serving replica stopped early, to free its host port.
std::set<std::string> AddSteps(const std::vector<ServiceMoves>& services, const Placer& placer,
                               v1::Plan& plan);

}  // namespace uc
