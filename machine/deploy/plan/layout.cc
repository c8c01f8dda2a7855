#include "machine/deploy/plan/layout.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/data.h"
#include "machine/deploy/plan/data_advice.h"
#include "machine/deploy/plan/outgoing.h"
#include "resolver/traits.h"

namespace uc {

Layout::Layout(const v1::ServiceSpec& spec, Fleet& fleet, Machines allowed)
    : spec_(spec), fleet_(fleet), allowed_(std::move(allowed)), counts_(fleet.size()) {}

bool Layout::Allows(const ObservedMachine& machine) const {
  return std::ranges::binary_search(allowed_, &machine);
}

void Layout::AnchorSlots() {
  const ClusterState& state = fleet_.state();
  auto slot_volumes = SlotVolumesInUse(state.volumes, fleet_.aim().project, spec_);
  const std::vector<std::string> named = NamedVolumes(spec_.container());
  for (const ObservedReplica& old : ReplicasOf(state, spec_.name())) {
    const ObservedMachine& machine = fleet_.MachineOf(old);
    // Where a slot has a committed container, that container says which volumes the slot uses.
    if (old.committed && !machine.id.empty()) slot_volumes.erase(old.replica.slot());
    const bool own = HasSlotVolume(old);
    const bool shared = !SharedData(DataOf(*old.container), {named.begin(), named.end()}).empty() ||
                        ShareMachinePath(*old.container, spec_.container());
    if ((!old.committed && IsRetired(old.replica) && !old.may_have_run) || machine.id.empty() ||
        !(own || (shared && Allows(machine))) || !fleet_.MissingData(spec_, machine).empty()) {
      continue;
    }
    // A committed replica overrides any other replica of its slot.
    if (old.committed) anchors_[old.replica.slot()] = &machine;
    anchors_.emplace(old.replica.slot(), &machine);
  }
  for (const auto& [slot, volumes] : slot_volumes) anchors_.emplace(slot, &BestHolder(volumes));
}

const ObservedMachine& Layout::BestHolder(const std::vector<std::string>& volumes) const {
  Machines holders;
  for (const std::string& volume : volumes) {
    for (const auto& [id, name] : fleet_.state().volumes.at(volume))
      holders.push_back(&fleet_.MachineWithId(id));
  }
  return **std::ranges::max_element(holders, {}, [&](const ObservedMachine* machine) {
    return std::tuple(std::ranges::count(holders, machine), Allows(*machine),
                      fleet_.MissingData(spec_, *machine).empty(), machine->absence.empty());
  });
}

void Layout::NoteKept(uint32_t slot, const ObservedMachine& machine) {
  Occupy(slot, machine);
  fleet_.NoteKept(spec_, machine);
}

void Layout::NoteStarted(uint32_t slot, const ObservedMachine& machine) {
  Occupy(slot, machine);
  fleet_.NoteStarted(spec_, machine);
}

void Layout::Occupy(uint32_t slot, const ObservedMachine& machine) {
  slots_.insert(slot);
  ++counts_[fleet_.IndexOf(machine)];
  for (const std::string& group : Groups(machine)) ++spread_[group];
}

uint32_t Layout::FreeSlot(const ObservedMachine* machine) {
  for (const auto& [slot, anchor] : anchors_) {
    if (!slots_.contains(slot) && (machine == nullptr || anchor == machine)) return slot;
  }
  while (slots_.contains(lowest_free_slot_) || anchors_.contains(lowest_free_slot_))
    ++lowest_free_slot_;
  return lowest_free_slot_;
}

// The loop runs for every machine and every new replica. So for a service with neither mounts nor a
// spread, it looks nothing up and allocates nothing.
absl::StatusOr<const ObservedMachine*> Layout::BestMachine(uint32_t slot) const {
  if (const auto anchor = anchors_.find(slot); anchor != anchors_.end()) {
    return AtAnchor(slot, *anchor->second);
  }
  const bool shares = !spec_.container().mounts().empty();
  const bool spreads = !spec_.placement().spread().empty();
  // A lower rank is better.
  const auto rank_of = [&](const ObservedMachine& machine) {
    return std::tuple(shares && !fleet_.SuitsSharers(spec_, machine),
                      spreads ? GroupCounts(machine) : std::vector<int>(), CountOn(machine),
                      fleet_.Load(machine));
  };
  const ObservedMachine* best = nullptr;
  std::tuple<bool, std::vector<int>, int, int> best_rank;
  for (const ObservedMachine* machine : allowed_) {
    auto rank = rank_of(*machine);
    if ((best != nullptr && rank >= best_rank) || !ObstacleToNew(*machine).empty()) continue;
    best = machine;
    best_rank = std::move(rank);
  }
  if (best != nullptr) return best;
  std::vector<std::string> reasons;
  for (const ObservedMachine* machine : allowed_) {
    reasons.push_back(absl::StrCat(machine->name, " ", ObstacleToNew(*machine)));
  }
  return absl::FailedPreconditionError(
      absl::StrCat(spec_.name(), "/", slot, " fits on no machine: ", absl::StrJoin(reasons, "; "),
                   AdviseOnData(spec_, slot, fleet_, allowed_)));
}

absl::StatusOr<const ObservedMachine*> Layout::AtAnchor(uint32_t slot,
                                                        const ObservedMachine& machine) const {
  std::string obstacle = machine.evicted ? "is gone" : Exclusion(spec_.placement(), machine);
  if (obstacle.empty()) obstacle = Obstacle(machine);
  if (obstacle.empty()) return &machine;
  const std::string advice = machine.absence.empty() || machine.id.empty()
                                 ? AdviseOnData(spec_, slot, fleet_, allowed_)
                                 : AdviseOnLostMachine(spec_, machine.id, machine.name, fleet_);
  return absl::FailedPreconditionError(absl::StrCat(spec_.name(), "/", slot, " has its data on ",
                                                    machine.name, ", which ", obstacle, advice));
}

std::vector<std::string> Layout::Groups(const ObservedMachine& machine) const {
  std::vector<std::string> groups;
  for (const std::string& label : spec_.placement().spread()) {
    const auto found = machine.labels.find(label);
    groups.push_back(absl::StrCat(groups.empty() ? "" : groups.back(), "\n",
                                  found == machine.labels.end() ? "" : found->second));
  }
  return groups;
}

std::vector<int> Layout::GroupCounts(const ObservedMachine& machine) const {
  std::vector<int> counts;
  for (const std::string& group : Groups(machine)) {
    const auto found = spread_.find(group);
    counts.push_back(found == spread_.end() ? 0 : found->second);
  }
  return counts;
}

std::string Layout::Crowding(const ObservedMachine& machine) const {
  const uint32_t count = CountOn(machine);
  if (count == 0) return "";
  if (spec_.mode() == v1::ServiceSpec::MODE_GLOBAL) return "has a replica already";
  if (BindsMachine(spec_)) return "has the host's ports in use by another replica";
  const uint32_t most = spec_.placement().max_replicas_per_machine();
  return most != 0 && count >= most ? absl::StrCat("has ", most, " of its replicas already") : "";
}

std::string Layout::Obstacle(const ObservedMachine& machine) const {
  const std::string crowding = machine.absence.empty() ? Crowding(machine) : "";
  return crowding.empty() ? fleet_.Obstacle(spec_, machine) : crowding;
}

std::string Layout::ObstacleToNew(const ObservedMachine& machine) const {
  if (&machine == vacated_) return "is the one that it leaves";
  const bool shunned = spec_.mode() == v1::ServiceSpec::MODE_GLOBAL ? machine.cordoned
                                                                    : fleet_.Shuns(spec_, machine);
  return shunned && fleet_.aim().kind != Aim::kUndo ? kCordoned : Obstacle(machine);
}

}  // namespace uc
