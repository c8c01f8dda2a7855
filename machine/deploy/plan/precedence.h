// Which service waits for which.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/aim.h"

namespace uc {

// For each service, those that it depends on.
using Dependencies = std::map<std::string, std::set<std::string>>;

// Of every service of the project, as the aim's specs, or else the ones they leave, have them.
Dependencies ListDependencies(const Aim& aim, const ClusterState& observed);

// The aim's services, each after those that it depends on, and otherwise by name.
std::vector<std::string> InDependencyOrder(const Aim& aim, const Dependencies& dependencies);

struct Turn {
  const ServiceMoves* service = nullptr;
  // Nothing of it changes until these have had their turn.
  std::vector<const ServiceMoves*> after;
  // It gives up no route until these serve, for they take over its hostnames.
  std::vector<const ServiceMoves*> heirs;
};

// Each turn comes after those that it names.
//
// An update goes in the order of dependencies. An undo first mends, in that order, the services
// that are short of replicas, and then takes the others back in reverse, so that no new version is
// left to run against an old one that it depends on. Services that are removed go last, in reverse.
std::vector<Turn> OrderTurns(const std::vector<ServiceMoves>& services, const Aim& aim,
                             const ClusterState& observed);

}  // namespace uc
