// What the planner makes of replicas that are stopped on purpose.
#pragma once

#include "machine/deploy/plan/aim.h"
#include "machine/deploy/plan/fleet.h"

namespace uc {

// Tells from a service's serving replicas whether it is stopped. One whose machine is away may have
// missed a start or a stop, and so does not count against the others.
class StopTally {
 public:
  void Add(bool present, bool suspended);
  bool stopped() const { return suspended_ && !running_; }

 private:
  bool suspended_ = false;
  bool running_ = false;
};

// Whether what is stopped of the service is to stay so. Only a user's own change starts it.
bool StaysStopped(const Aim& aim, const ServiceAim& service);

// Whether the replica that the move brings in is made, but not started.
bool BeginsSuspended(const ServiceAim& service, const Move& move, const Fleet& fleet);

}  // namespace uc
