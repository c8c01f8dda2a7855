#include "machine/deploy/plan/colocation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "machine/deploy/plan/data_safety.h"

namespace uc::plan {
namespace {

bool HasSlotVolumesOnlyElsewhere(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                                 const Scheduler& scheduler) {
  const VolumeHolders& holders = scheduler.state().volumes;
  const auto by_slot = SlotVolumesInUse(holders, scheduler.desired().project, spec);
  return !by_slot.empty() && std::ranges::none_of(by_slot, [&](const auto& entry) {
    return holders.at(entry.second.front()).contains(machine.id);
  });
}

// Returns whether the service has a replica on the machine, or has none anywhere and could get one
// there. A replica on a machine that is lost or being emptied says nothing about where to go.
bool IsOrMayBeOn(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                 const Scheduler& scheduler) {
  if (const auto& placed = scheduler.PlacedOn(spec.name()); !placed.empty())
    return placed.contains(&machine);
  bool elsewhere = false;
  for (const ObservedReplica& one : ReplicasOf(scheduler.state(), spec.name())) {
    if (one.replica.phase() != v1::Replica::PHASE_ROUTED) continue;
    const ObservedMachine& own = scheduler.MachineOf(one);
    if (&own == &machine) return true;
    elsewhere = elsewhere || own.schedulable();
  }
  return !elsewhere && WhyExcluded(spec.placement(), machine).empty() &&
         scheduler.WhyDataMissing(spec, machine).empty() &&
         !HasSlotVolumesOnlyElsewhere(spec, machine, scheduler);
}

}  // namespace

Separation SeparationOn(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                        const Scheduler& scheduler) {
  const Ties& ties = scheduler.ties();
  const auto is_apart = [&](const v1::ServiceSpec* other) {
    return !IsOrMayBeOn(*other, machine, scheduler);
  };
  const auto& placed = scheduler.PlacedOn(spec.name());
  Separation separation;
  if (placed.empty()) {
    separation.partners =
        static_cast<int>(std::ranges::count_if(ties.Partners(spec.name()), is_apart));
    separation.group = static_cast<int>(std::ranges::count_if(ties.Group(spec.name()), is_apart));
  }
  for (const HostTie& tie : ties.host_ties()) {
    if (tie.user == spec.name() && is_apart(ties.specs().at(tie.used))) ++separation.neighbours;
    if (tie.used != spec.name()) continue;
    if (is_apart(ties.specs().at(tie.user))) ++separation.neighbours;
    // A user that has no machine yet can follow only if the replicas stay together.
    if (!placed.empty() && !placed.contains(&machine)) separation.group = 1;
  }
  return separation;
}

std::string WhyPartnerCannotFollow(const v1::ServiceSpec& spec, const ObservedMachine& machine,
                                   const Scheduler& scheduler) {
  if (spec.mode() != v1::ServiceSpec::MODE_REPLICATED) return "";
  for (const v1::ServiceSpec* partner : scheduler.ties().Partners(spec.name())) {
    if (partner->replicas() < spec.replicas() || !scheduler.PlacedOn(partner->name()).empty())
      continue;
    const auto is_here = [&](const ObservedReplica& one) {
      return one.replica.machine_id() == machine.id;
    };
    std::string reason = WhyExcluded(partner->placement(), machine);
    if (reason.empty() &&
        std::ranges::none_of(ReplicasOf(scheduler.state(), partner->name()), is_here))
      reason = scheduler.WhyCannotStart(*partner, machine);
    if (!reason.empty())
      return absl::StrCat("cannot take ", partner->name(), ", which must be beside it: it ",
                          reason);
  }
  return "";
}

}  // namespace uc::plan
