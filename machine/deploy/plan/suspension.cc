#include "machine/deploy/plan/suspension.h"

namespace uc {

void StopTally::Add(bool present, bool suspended) {
  suspended_ = suspended_ || suspended;
  running_ = running_ || (present && !suspended);
}

bool StaysStopped(const Aim& aim, const ServiceAim& service) {
  return aim.kind == Aim::kUndo || aim.Relocates() || service.stay_stopped;
}

bool BeginsSuspended(const ServiceAim& service, const Move& move, const Fleet& fleet) {
  if (!StaysStopped(fleet.aim(), service)) return false;
  if (move.spare != nullptr) return move.spare->suspended;
  if (move.old != nullptr && move.old->committed && fleet.MachineOf(*move.old).absence.empty())
    return move.old->suspended;
  StopTally tally;
  for (const ObservedReplica& one : ReplicasOf(fleet.state(), service.name)) {
    const bool counts =
        fleet.aim().kind == Aim::kUndo || one.replica.phase() == v1::Replica::PHASE_ROUTED;
    if (counts && one.committed && one.replica.role() == v1::Replica::ROLE_SERVER)
      tally.Add(fleet.MachineOf(one).absence.empty(), one.suspended);
  }
  return tally.stopped();
}

}  // namespace uc
