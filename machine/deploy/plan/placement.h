// Chooses the slot and the machine for each new replica of one service.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/pairing.h"
#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Tracks where one service's replicas are while a plan is being made, and chooses where the next
// replica goes. It starts empty, and the caller records each replica that is kept or started.
//
// The Why… methods return phrases as Scheduler's do. The spec and the scheduler must outlive the
// placement.
class Placement {
 public:
  static constexpr char kCordoned[] = "is cordoned";

  // `allowed` is the result of Scheduler::AllowedMachines.
  Placement(const v1::ServiceSpec& spec, Scheduler& scheduler, Machines allowed);

  const Machines& allowed() const { return allowed_; }
  const Pairing& pairing() const { return pairing_; }
  bool Allows(const ObservedMachine& machine) const;
  bool IsSlotTaken(uint32_t slot) const { return slots_.contains(slot); }
  bool HasAffinity(uint32_t slot) const { return affinities_.contains(slot); }
  int CountOn(const ObservedMachine& machine) const { return counts_[scheduler_.IndexOf(machine)]; }

  // Finds the slots that have data on a machine, and so must stay on that machine whatever has
  // become of their containers. A slot loses this affinity when its named volume has been moved
  // away. An affinity from a host path also ends when the service may no longer run on the machine;
  // PathAffinity then says where the data is. An owner also has the affinities of its joiners.
  void FindSlotAffinities();
  // Keeps new replicas off the machine from which a drain or a rebalancing is taking a replica.
  void ExcludeSource(const ObservedMachine& machine) { source_ = &machine; }

  // RecordKept and RecordStarted record a replica here and in the scheduler.
  void RecordKept(uint32_t slot, const ObservedMachine& machine);
  void RecordStarted(uint32_t slot, const ObservedMachine& machine, bool in_place);

  // Returns the slot for a new replica. Free slots that have data come first; if `machine` is
  // given, only those whose data is on that machine.
  uint32_t NextFreeSlot(const ObservedMachine* machine = nullptr);
  // Returns the machine for a new replica in the slot. A joiner can only go to its owner, and a
  // slot with an affinity only to its own machine. For any other slot the criteria are, in order:
  // staying with shared data and with joined services, spreading over labels, keeping host ties,
  // the fewest replicas of the service, and the fewest containers. FailedPrecondition says why no
  // machine fits.
  absl::StatusOr<const ObservedMachine*> BestMachine(uint32_t slot) const;

  // Returns why the service's own replicas leave no room on the machine for another.
  std::string WhyCrowded(const ObservedMachine& machine) const;
  // Returns the reason of WhyCrowded, or else that of Scheduler::WhyCannotStart.
  std::string WhyCannotStart(const ObservedMachine& machine) const;
  // Like WhyCannotStart, for a replica that is not on the machine yet. Cordons and ExcludeSource
  // apply too.
  std::string WhyCannotAdd(const ObservedMachine& machine) const;

 private:
  void Occupy(uint32_t slot, const ObservedMachine& machine);
  std::map<uint32_t, const ObservedMachine*> SlotAffinitiesOf(const v1::ServiceSpec& spec) const;
  // Returns the machine of the slot's owners, or an error with advice if the replica cannot run
  // there.
  absl::StatusOr<const ObservedMachine*> RequireOwnerMachine(uint32_t slot) const;
  // Returns `machine`, which has the slot's data, or an error with advice if the replica cannot run
  // there.
  absl::StatusOr<const ObservedMachine*> RequireDataMachine(uint32_t slot,
                                                            const ObservedMachine& machine) const;
  // Chooses the machine that a slot goes back to, among those that hold the slot's `volumes`.
  const ObservedMachine& BestHolder(const std::vector<std::string>& volumes) const;
  // Returns the spread groups that the machine is in, one for each label that the service is spread
  // over. A group is named by the machine's values of that label and of all earlier labels.
  std::vector<std::string> SpreadGroups(const ObservedMachine& machine) const;
  // Returns how many of the service's replicas each of the machine's spread groups has.
  std::vector<int> SpreadCounts(const ObservedMachine& machine) const;

  const v1::ServiceSpec& spec_;
  Scheduler& scheduler_;
  const Machines allowed_;
  const Pairing pairing_;
  // For each slot that has data, the machine that holds the data.
  std::map<uint32_t, const ObservedMachine*> affinities_;
  const ObservedMachine* source_ = nullptr;
  // The number of the service's replicas on each machine, indexed by Scheduler::IndexOf.
  std::vector<int> counts_;
  // The number of the service's replicas in each spread group.
  std::map<std::string, int> spread_;
  std::set<uint32_t> slots_;
  uint32_t lowest_free_slot_ = 1;
  // The position in `allowed_` of BestMachine's last choice, and the count and load that it had.
  mutable size_t last_choice_ = 0;
  mutable std::pair<int, int> last_rank_ = {-1, -1};
};

}  // namespace uc::plan
