#include "machine/deploy/plan/suspension.h"

namespace uc::plan {

void SuspensionTally::Add(bool present, bool suspended) {
  suspended_ = suspended_ || suspended;
  running_ = running_ || (present && !suspended);
}

bool StaysStopped(const DesiredState& desired, const DesiredService& service) {
  return desired.kind == DesiredState::kUndo || desired.IsRelocation() || service.stay_stopped;
}

bool BeginsSuspended(const DesiredService& service, const ReplicaOp& op,
                     const Scheduler& scheduler) {
  if (!StaysStopped(scheduler.desired(), service)) return false;
  if (op.reused != nullptr) return op.reused->suspended;
  if (op.old != nullptr && op.old->committed && scheduler.MachineOf(*op.old).available())
    return op.old->suspended;
  SuspensionTally tally;
  for (const ObservedReplica& one : ReplicasOf(scheduler.state(), service.name)) {
    const bool counts = scheduler.desired().kind == DesiredState::kUndo ||
                        one.replica.phase() == v1::Replica::PHASE_ROUTED;
    if (counts && one.committed && one.replica.role() == v1::Replica::ROLE_SERVER)
      tally.Add(scheduler.MachineOf(one).available(), one.suspended);
  }
  return tally.stopped();
}

}  // namespace uc::plan
