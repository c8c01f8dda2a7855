// Ranks machines by how well a new replica there would keep its service's ties.
#pragma once

#include <string>

#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Counts the services that a new replica on some machine would be apart from. A service that has no
// machine yet counts only if it could not follow.
struct Separation {
  // The services that are linked to the replica's by joins.
  int partners = 0;
  // The services that it uses through the host, and those that use it.
  int neighbours = 0;
  // For the service's first replica, all the services that it is linked to in any way. For a
  // further one, whether it would be apart from the earlier ones though something uses them all.
  int group = 0;
};

Separation SeparationOn(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                        const Scheduler& scheduler);

// Returns why a service that would have to join a new replica could not run on the machine, as a
// phrase that follows the machine's name. Empty if all of them could.
std::string WhyPartnerCannotFollow(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                                   const Scheduler& scheduler);

}  // namespace uc::plan
