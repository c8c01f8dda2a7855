#pragma once

#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/aim.h"
#include "machine/deploy/plan/fleet.h"
#include "uc/v1/plan.pb.h"

namespace uc {

struct StepOptions {
  // Without it the leg ends with no commit, and removes nothing.
  bool conclude = true;
  // A replica whose container is not removed, so that its output can be read.
  std::string keep;
};

struct Steps {
  std::vector<v1::Step> steps;
  // The services that have a serving replica stopped before another takes its place.
  std::set<std::string> interrupted;
};

// Orders the moves as a graph.
//
// Every image is fetched before any container changes. Services go side by side, but for what
// precedence.h says. Within one, its job goes first; replicas are replaced a group at a time; and
// surplus ones go once the new ones serve. Then comes the commit, and after it the removal of what
// has stopped.
Steps MakeSteps(const std::vector<ServiceMoves>& services, const Fleet& fleet,
                const StepOptions& options = {});

}  // namespace uc
