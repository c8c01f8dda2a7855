// How the planner treats suspended replicas, which the user has stopped with `uc stop`.
#pragma once

#include "machine/deploy/plan/desired_state.h"
#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Works out from a service's serving replicas whether the service as a whole is stopped. A replica
// on an unavailable machine may have missed a start or a stop, so it never makes the service count
// as running.
class SuspensionTally {
 public:
  // Counts one replica. `present` says whether its machine is available.
  void Add(bool present, bool suspended);
  bool stopped() const { return suspended_ && !running_; }

 private:
  bool suspended_ = false;
  bool running_ = false;
};

// Returns whether the service's suspended replicas stay suspended. Only a change that the user
// makes to the service starts them.
bool StaysStopped(const DesiredState& desired, const DesiredService& service);

// Returns whether the replica that `op` brings in is created without being started.
bool BeginsSuspended(const DesiredService& service, const ReplicaOp& op,
                     const Scheduler& scheduler);

}  // namespace uc::plan
