// Where one service's replicas are, as a plan places them, and where the next one goes.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/fleet.h"

namespace uc {

// It begins with no replica. Reasons are as in Fleet: they follow a machine's name, and an empty
// one means that there is none.
class Layout {
 public:
  static constexpr char kCordoned[] = "is cordoned";

  // `allowed` are as Fleet::Allowed gives them.
  Layout(const v1::ServiceSpec& spec, Fleet& fleet, Machines allowed);

  const Machines& allowed() const { return allowed_; }
  bool Allows(const ObservedMachine& machine) const;
  bool IsTaken(uint32_t slot) const { return slots_.contains(slot); }
  bool IsAnchored(uint32_t slot) const { return anchors_.contains(slot); }
  int CountOn(const ObservedMachine& machine) const { return counts_[fleet_.IndexOf(machine)]; }

  // Data ties a slot to its machine, whatever has become of the container. The tie is cut when a
  // named volume has been moved away. For a path of the machine's it is also cut when the service
  // may no longer run there; PathAffinity then says where the data is.
  void AnchorSlots();
  // Keeps new replicas off the machine from which a drain or a rebalancing is taking one.
  void Vacate(const ObservedMachine& machine) { vacated_ = &machine; }

  // These tell the fleet too.
  void NoteKept(uint32_t slot, const ObservedMachine& machine);
  void NoteStarted(uint32_t slot, const ObservedMachine& machine);

  // A slot that has data comes first. With `machine`, it must have it there.
  uint32_t FreeSlot(const ObservedMachine* machine = nullptr);
  absl::StatusOr<const ObservedMachine*> BestMachine(uint32_t slot) const;

  // Why the service's own replicas leave no room there for another.
  std::string Crowding(const ObservedMachine& machine) const;
  // That, or the fleet's obstacle.
  std::string Obstacle(const ObservedMachine& machine) const;
  // The same, for a replica that is not on the machine yet.
  std::string ObstacleToNew(const ObservedMachine& machine) const;

 private:
  void Occupy(uint32_t slot, const ObservedMachine& machine);
  absl::StatusOr<const ObservedMachine*> AtAnchor(uint32_t slot,
                                                  const ObservedMachine& machine) const;
  // Of the machines on which a slot has left these volumes, the one to go back to.
  const ObservedMachine& BestHolder(const std::vector<std::string>& volumes) const;
  // For each label that the service is spread over, the machine's values up to that one.
  std::vector<std::string> Groups(const ObservedMachine& machine) const;
  // How many of the service's replicas each of those has.
  std::vector<int> GroupCounts(const ObservedMachine& machine) const;

  const v1::ServiceSpec& spec_;
  Fleet& fleet_;
  const Machines allowed_;
  std::map<uint32_t, const ObservedMachine*> anchors_;
  const ObservedMachine* vacated_ = nullptr;
  // Of replicas: by Fleet::IndexOf, and by group.
  std::vector<int> counts_;
  std::map<std::string, int> spread_;
  std::set<uint32_t> slots_;
  uint32_t lowest_free_slot_ = 1;
};

}  // namespace uc
