#include "machine/deploy/plan/placement.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/deploy/plan/colocation.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/explain/data_advice.h"
#include "machine/deploy/plan/outgoing_replica.h"
#include "resolver/traits.h"

namespace uc::plan {

Placement::Placement(const v1::ServiceSpec& spec, Scheduler& scheduler, Machines allowed)
    : spec_(spec),
      scheduler_(scheduler),
      allowed_(std::move(allowed)),
      pairing_(spec, scheduler),
      counts_(scheduler.size()) {}

bool Placement::Allows(const ObservedMachine& machine) const {
  return std::ranges::binary_search(allowed_, &machine);
}

void Placement::FindSlotAffinities() {
  affinities_ = SlotAffinitiesOf(spec_);
  if (pairing_.binds() || spec_.mode() != v1::ServiceSpec::MODE_REPLICATED) return;
  for (const v1::ServiceSpec* partner : scheduler_.ties().Partners(spec_.name())) {
    if (partner->replicas() == 0) continue;
    for (const auto& [slot, machine] : SlotAffinitiesOf(*partner)) {
      // All the joiner's replicas go with a single owner, whichever slot that has.
      if (spec_.replicas() > 1 || affinities_.empty()) affinities_.emplace(slot, machine);
    }
  }
}

std::map<uint32_t, const ObservedMachine*> Placement::SlotAffinitiesOf(
    const v1::ServiceSpec& spec) const {
  std::map<uint32_t, const ObservedMachine*> affinities;
  const ClusterState& state = scheduler_.state();
  auto slot_volumes = SlotVolumesInUse(state.volumes, scheduler_.desired().project, spec);
  const std::vector<std::string> named = NamedVolumes(spec.container());
  for (const ObservedReplica& old : ReplicasOf(state, spec.name())) {
    const ObservedMachine& machine = scheduler_.MachineOf(old);
    // Where a slot has a committed container, that container says which volumes the slot uses.
    if (old.committed && !machine.id.empty()) slot_volumes.erase(old.replica.slot());
    const bool own = HasSlotVolume(old);
    const bool shared =
        !FirstSharedData(WritableDataOf(*old.container), {named.begin(), named.end()}).empty() ||
        ShareMachinePath(*old.container, spec.container());
    if ((!old.committed && IsRetired(old.replica) && !old.may_have_run) || machine.id.empty() ||
        !(own || (shared && Allows(machine))) ||
        !scheduler_.WhyDataMissing(spec, machine).empty()) {
      continue;
    }
    // A committed replica overrides any other replica of its slot.
    if (old.committed) affinities[old.replica.slot()] = &machine;
    affinities.emplace(old.replica.slot(), &machine);
  }
  for (const auto& [slot, volumes] : slot_volumes) affinities.emplace(slot, &BestHolder(volumes));
  return affinities;
}

const ObservedMachine& Placement::BestHolder(const std::vector<std::string>& volumes) const {
  Machines holders;
  for (const std::string& volume : volumes) {
    for (const auto& [id, name] : scheduler_.state().volumes.at(volume))
      holders.push_back(&scheduler_.MachineWithId(id));
  }
  return **std::ranges::max_element(holders, {}, [&](const ObservedMachine* machine) {
    return std::tuple(std::ranges::count(holders, machine), Allows(*machine),
                      scheduler_.WhyDataMissing(spec_, *machine).empty(), machine->available());
  });
}

void Placement::RecordKept(uint32_t slot, const ObservedMachine& machine) {
  Occupy(slot, machine);
  scheduler_.RecordKept(spec_, machine);
}

void Placement::RecordStarted(uint32_t slot, const ObservedMachine& machine, bool in_place) {
  Occupy(slot, machine);
  scheduler_.RecordStarted(spec_, machine, in_place);
}

void Placement::Occupy(uint32_t slot, const ObservedMachine& machine) {
  slots_.insert(slot);
  ++counts_[scheduler_.IndexOf(machine)];
  for (const std::string& group : SpreadGroups(machine)) ++spread_[group];
}

uint32_t Placement::NextFreeSlot(const ObservedMachine* machine) {
  for (const auto& [slot, affinity] : affinities_) {
    if (pairing_.binds() && pairing_.Find(slot) == nullptr) continue;
    if (!slots_.contains(slot) && (machine == nullptr || affinity == machine)) return slot;
  }
  for (const auto& [slot, pair] : pairing_.pairs()) {
    if (!slots_.contains(slot) && (machine == nullptr || pair.machine == machine)) return slot;
  }
  while (slots_.contains(lowest_free_slot_) || affinities_.contains(lowest_free_slot_))
    ++lowest_free_slot_;
  return lowest_free_slot_;
}

absl::StatusOr<const ObservedMachine*> Placement::BestMachine(uint32_t slot) const {
  if (pairing_.binds()) return RequireOwnerMachine(slot);
  if (const auto affinity = affinities_.find(slot); affinity != affinities_.end()) {
    return RequireDataMachine(slot, *affinity->second);
  }
  const bool shares = !spec_.container().mounts().empty();
  const bool spreads = !spec_.placement().spread().empty();
  const bool tied = scheduler_.ties().IsTied(spec_.name());
  // For a plain service, ranks only get worse. So no machine beats one that is as good as the last
  // choice was, and the next such machine comes after that choice.
  for (size_t at = last_choice_;
       !shares && !spreads && !tied && source_ == nullptr && at < allowed_.size(); ++at) {
    const ObservedMachine& machine = *allowed_[at];
    if (std::pair(CountOn(machine), scheduler_.Load(machine)) != last_rank_ ||
        !WhyCannotAdd(machine).empty())
      continue;
    last_choice_ = at;
    return &machine;
  }
  // A lower rank is better.
  const auto rank_of = [&](const ObservedMachine& machine) {
    const Separation apart = tied ? SeparationOn(spec_, machine, scheduler_) : Separation();
    return std::tuple(shares && !scheduler_.KeepsSharedDataTogether(spec_, machine), apart.partners,
                      spreads ? SpreadCounts(machine) : std::vector<int>(), apart.neighbours,
                      apart.group, CountOn(machine), scheduler_.Load(machine));
  };
  const ObservedMachine* best = nullptr;
  std::tuple<bool, int, std::vector<int>, int, int, int, int> best_rank;
  for (const ObservedMachine* machine : allowed_) {
    auto rank = rank_of(*machine);
    if ((best != nullptr && rank >= best_rank) || !WhyCannotAdd(*machine).empty()) continue;
    best = machine;
    best_rank = std::move(rank);
  }
  if (best != nullptr) {
    last_choice_ = std::ranges::lower_bound(allowed_, best) - allowed_.begin();
    last_rank_ =
        source_ == nullptr ? std::pair(CountOn(*best), scheduler_.Load(*best)) : std::pair(-1, -1);
    return best;
  }
  std::vector<std::string> reasons;
  for (const ObservedMachine* machine : allowed_) {
    reasons.push_back(absl::StrCat(machine->name, " ", WhyCannotAdd(*machine)));
  }
  return absl::FailedPreconditionError(
      absl::StrCat(spec_.name(), "/", slot, " fits on no machine: ", absl::StrJoin(reasons, "; "),
                   AdviseOnData(spec_, slot, scheduler_, allowed_)));
}

absl::StatusOr<const ObservedMachine*> Placement::RequireOwnerMachine(uint32_t slot) const {
  const Pair* pair = pairing_.Find(slot);
  if (pair == nullptr) return pairing_.WhyNoPair(slot);
  const ObservedMachine& machine = *pair->machine;
  const std::string& owner = pair->joins.front().service();
  const auto refusal = [&](const auto&... parts) {
    return absl::FailedPreconditionError(absl::StrCat(
        spec_.name(), "/", slot, " ", pairing_.Describe(), " on ", machine.name, ", ", parts...));
  };
  if (!machine.available() || &machine == source_) {
    return refusal("which ", &machine == source_ ? "it is to leave" : "is unavailable",
                   "\nTo start both on another machine: uc deploy --recreate ", owner);
  }
  if (const auto data = affinities_.find(slot);
      data != affinities_.end() && data->second != &machine) {
    return refusal("but has its data on ", data->second->name, "\nTo bring them together, write ",
                   "`x-machines: ", data->second->name, "` in ", owner);
  }
  std::string reason = WhyExcluded(spec_.placement(), machine);
  if (reason.empty()) reason = WhyCannotStart(machine);
  if (reason.empty()) return &machine;
  const auto fits = std::ranges::find_if(
      allowed_, [&](const ObservedMachine* other) { return WhyCannotStart(*other).empty(); });
  if (fits == allowed_.end()) return refusal("which ", reason);
  return refusal("which ", reason, "\nTo bring them together, write `x-machines: ", (*fits)->name,
                 "` in ", owner);
}

absl::StatusOr<const ObservedMachine*> Placement::RequireDataMachine(
    uint32_t slot, const ObservedMachine& machine) const {
  std::string reason = machine.evicted ? "is gone" : WhyExcluded(spec_.placement(), machine);
  if (reason.empty()) reason = WhyCannotStart(machine);
  if (reason.empty()) return &machine;
  const std::string advice = machine.available() || machine.id.empty()
                                 ? AdviseOnData(spec_, slot, scheduler_, allowed_)
                                 : AdviseOnLostMachine(spec_, machine.id, machine.name, scheduler_);
  return absl::FailedPreconditionError(absl::StrCat(spec_.name(), "/", slot, " has its data on ",
                                                    machine.name, ", which ", reason, advice));
}

std::vector<std::string> Placement::SpreadGroups(const ObservedMachine& machine) const {
  std::vector<std::string> groups;
  for (const std::string& label : spec_.placement().spread()) {
    groups.push_back(absl::StrCat(groups.empty() ? "" : groups.back(), "\n", machine.Label(label)));
  }
  return groups;
}

std::vector<int> Placement::SpreadCounts(const ObservedMachine& machine) const {
  std::vector<int> counts;
  for (const std::string& group : SpreadGroups(machine)) {
    const auto found = spread_.find(group);
    counts.push_back(found == spread_.end() ? 0 : found->second);
  }
  return counts;
}

std::string Placement::WhyCrowded(const ObservedMachine& machine) const {
  const uint32_t count = CountOn(machine);
  if (count == 0) return "";
  if (spec_.mode() == v1::ServiceSpec::MODE_GLOBAL) return "has a replica already";
  if (UsesHostPorts(spec_)) return "has the host's ports in use by another replica";
  const uint32_t most = spec_.placement().max_replicas_per_machine();
  return most != 0 && count >= most ? absl::StrCat("has ", most, " of its replicas already") : "";
}

std::string Placement::WhyCannotStart(const ObservedMachine& machine) const {
  const std::string crowded = machine.available() ? WhyCrowded(machine) : "";
  return crowded.empty() ? scheduler_.WhyCannotStart(spec_, machine) : crowded;
}

std::string Placement::WhyCannotAdd(const ObservedMachine& machine) const {
  if (&machine == source_) return "is the one that it leaves";
  const bool cordoned = spec_.mode() == v1::ServiceSpec::MODE_GLOBAL
                            ? machine.cordoned
                            : scheduler_.CordonBlocks(spec_, machine);
  if (cordoned && scheduler_.desired().kind != DesiredState::kUndo) return kCordoned;
  const std::string reason = WhyCannotStart(machine);
  return reason.empty() ? WhyPartnerCannotFollow(spec_, machine, scheduler_) : reason;
}

}  // namespace uc::plan
