// Decides how long an outgoing replica may finish its requests and streams, and whether the next
// replacement has to wait for that.
#pragma once

#include <map>
#include <vector>

#include "absl/time/time.h"
#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Returns how long a replica drains when nothing serves in its place. New requests are held
// meanwhile, and an open stream must not use up their time. So this is a small part of the hold,
// unless the user has set the drain period.
absl::Duration DrainTimeBeforeDowntime(const v1::HttpOptions& http);

// Returns the drain period of an outgoing replica, by the service's newest settings in the stage.
absl::Duration DrainTimeOf(const ObservedReplica& old, const DesiredState& desired, bool downtime);

bool MayHaveTraffic(const v1::Replica& replica);

// Returns whether a replica of the service serves from the beginning of the stage to its end.
bool AnyServesThroughout(const ServicePlan& service);

// Returns whether another replica serves while the old replicas of one `batch` of stop-first
// replacements drain. `first` says that no batch has gone before.
bool AnyServesBeside(const std::vector<const ReplicaOp*>& batch, bool first,
                     const ServicePlan& service, const DesiredState& desired);

// Chooses the outgoing replicas that may run on for their streams while further replacements start.
// Each of them is one container more on its machine. The scheduler must have placed every service,
// and must outlive this object.
class SurgeBudget {
 public:
  explicit SurgeBudget(const Scheduler& scheduler) : scheduler_(scheduler) {}

  // Accounts for an outgoing replica that runs beside its replacement in any case.
  void Charge(const ObservedReplica& old);
  // Returns whether `old` holds no port or data, and its machine has room for its reservation. If
  // so, it is charged.
  bool Admit(const ObservedReplica& old);

 private:
  const Scheduler& scheduler_;
  std::map<const ObservedMachine*, ResourceAmount> charged_;
};

}  // namespace uc::plan
