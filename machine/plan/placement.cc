#include "machine/plan/placement.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/plan/data.h"
#include "machine/plan/flaws.h"
#include "machine/plan/outgoing.h"
#include "resolver/traits.h"

namespace uc {
namespace {

using Change = v1::ReplicaChange;
using Replica = v1::Replica;

bool WritesData(const v1::ContainerSpec& container) {
  return std::any_of(container.mounts().begin(), container.mounts().end(), HoldsData);
}

// A machine removes such a replica by itself, unless the machine is gone.
bool IsLeaving(const ObservedReplica& replica, const ObservedMachine& machine) {
  return replica.replica.phase() == Replica::PHASE_LEAVING && !machine.evicted;
}

void Discard(const ObservedReplica& old, const ObservedMachine& machine, const std::string& reason,
             ServiceMoves& service) {
  (IsRetired(old.replica) ? service.leftovers : service.moves)
      .push_back({Change::ACTION_REMOVE, old.replica.slot(), &old, &machine, reason});
}

// What to do about a volume that keeps the service off every machine that could take it.
std::string VolumeAdvice(const v1::ServiceSpec& spec, const Machines& allowed, const Fleet& fleet) {
  const ClusterState& state = fleet.state();
  for (const std::string& volume : NamedVolumes(spec.container())) {
    const auto holders = state.volumes.find(volume);
    if (holders == state.volumes.end() || holders->second.size() > 1) continue;
    const auto& [id, name] = *holders->second.begin();
    const auto holder = std::ranges::find(state.machines, id, &ObservedMachine::id);
    if (holder == state.machines.end() || !holder->absence.empty()) {
      return absl::StrCat("\nIts volume ", volume, " is on ", name,
                          ": bring that machine back. If it is lost for good, go on with an empty "
                          "volume: uc volume rm ",
                          volume, " -m ", name);
    }
    if (allowed.contains(&*holder)) continue;
    return absl::StrCat("\nTo take its data along: uc volume move ", volume, " ",
                        (*allowed.begin())->name);
  }
  return "";
}

class ServicePlacer {
 public:
  ServicePlacer(const ServiceAim& service, Fleet& fleet, Machines allowed)
      : fleet_(fleet),
        spec_(*service.spec),
        config_(fleet.aim().ConfigOf(service)),
        global_(spec_.mode() == v1::ServiceSpec::MODE_GLOBAL),
        allowed_(std::move(allowed)),
        flaws_(fleet.aim(), service),
        result_{.aim = &service} {}

  absl::StatusOr<ServiceMoves> Run() {
    FindAnchors();
    ChooseIncumbents();
    UseSpares();
    if (UndoesRelocation()) return KeepOnlyTheOld();
    if (!global_) DropSurplus();
    for (const auto& [slot, incumbent] : incumbents_) KeepOrReplace(incumbent);
    for (const Incumbent& incumbent : displaced_) UC_RETURN_IF_ERROR(Rehouse(incumbent));
    UC_RETURN_IF_ERROR(global_ ? FillMachines() : FillSlots());
    std::ranges::stable_sort(result_.moves, {}, &Move::slot);
    return std::move(result_);
  }

  absl::StatusOr<const ObservedMachine*> PlaceOne() {
    FindAnchors();
    return BestMachine(1);
  }

  absl::StatusOr<ServiceMoves> Relocate(const Transfers& transfers, const std::string& reason) {
    for (const ObservedReplica& old : Replicas()) {
      if (old.replica.phase() != Replica::PHASE_ROUTED) continue;
      const ObservedMachine& machine = fleet_.MachineOf(old);
      if (transfers.contains(&old)) {
        displaced_.push_back({&old, &machine, reason});
      } else {
        Keep(old, machine);
      }
    }
    const bool repair = fleet_.aim().relocation == v1::Relocation::PURPOSE_REPAIR;
    if (repair && global_ && transfers.empty()) UC_RETURN_IF_ERROR(FillMachines());
    for (const Incumbent& one : displaced_) {
      if (!repair) vacated_ = one.machine;
      UC_RETURN_IF_ERROR(Transfer(one, transfers.at(one.old)));
    }
    return std::move(result_);
  }

 private:
  struct Incumbent {
    const ObservedReplica* old;
    const ObservedMachine* machine;
    // Why it is to be replaced, or empty.
    std::string flaw;
  };

  const std::vector<ObservedReplica>& Replicas() const {
    return ReplicasOf(fleet_.state(), spec_.name());
  }

  // Data ties a slot to its machine, whatever has become of the container. The tie is cut when a
  // named volume has been moved away, and, for a path of the machine's, when the service may no
  // longer run there.
  void FindAnchors() {
    for (const ObservedReplica& old : Replicas()) {
      const ObservedMachine& machine = fleet_.MachineOf(old);
      const bool own = HasSlotVolume(old);
      const bool shared = !SharedData(DataOf(*old.container), DataOf(spec_.container())).empty();
      if ((!old.committed && IsRetired(old.replica) && !old.may_have_run) || machine.id.empty() ||
          !(own || (shared && allowed_.contains(&machine))) ||
          !fleet_.MissingVolume(spec_, machine).empty()) {
        continue;
      }
      if (old.committed) anchors_[old.replica.slot()] = &machine;
      anchors_.emplace(old.replica.slot(), &machine);
    }
  }

  // One serving replica a slot. An unfinished rollout can leave two, or some that do not serve.
  void ChooseIncumbents() {
    for (const ObservedReplica& old : Replicas()) {
      const ObservedMachine& machine = fleet_.MachineOf(old);
      if (IsLeaving(old, machine)) continue;
      Incumbent candidate = {&old, &machine};
      if (old.replica.phase() == Replica::PHASE_ROUTED) {
        candidate.flaw = flaws_.WhyReplace(old, machine);
        const auto [holder, first] = incumbents_.emplace(old.replica.slot(), candidate);
        if (first) continue;
        const auto rank = [](const Incumbent& one) {
          return std::tuple(!one.flaw.empty(), !one.old->committed, !one.machine->absence.empty());
        };
        if (rank(candidate) < rank(holder->second)) std::swap(holder->second, candidate);
      } else if (CanServeAgain(old, machine)) {
        spares_.push_back(candidate);
        continue;
      }
      Remove(candidate, kUnfinished);
    }
  }

  // That puts every replica back as it was, even a lost one, and makes no new one.
  bool UndoesRelocation() const {
    return fleet_.aim().Relocates() && fleet_.aim().kind == Aim::kUndo;
  }

  // An undo wakes a global service's replica even on a machine that is away: no other will do.
  bool CanServeAgain(const ObservedReplica& old, const ObservedMachine& machine) const {
    if (UndoesRelocation()) return flaws_.Belongs(old);
    if (!flaws_.Belongs(old) || machine.evicted || !allowed_.contains(&machine)) return false;
    if (!machine.absence.empty()) return global_ && fleet_.aim().kind == Aim::kUndo;
    // A new container need not wait for a long grace period to end.
    return !IsRetired(old.replica) || HasEnded(old) || !MayLinger(old);
  }

  void UseSpares() {
    for (const Incumbent& spare : spares_) {
      const uint32_t slot = spare.old->replica.slot();
      const auto holder = incumbents_.find(slot);
      const bool held = holder != incumbents_.end();
      if (slots_.contains(slot) || (held && holder->second.flaw.empty()) ||
          !Crowding(*spare.machine).empty() || (!global_ && !held && !HasVacancy())) {
        Remove(spare, kUnfinished);
        continue;
      }
      const char* reason = fleet_.aim().kind == Aim::kUndo ? "undoing" : "trying again";
      Start({held ? Change::ACTION_REPLACE : Change::ACTION_ADD, slot,
             held ? holder->second.old : nullptr, spare.machine, reason, spare.old});
      if (held) incumbents_.erase(holder);
    }
  }

  ServiceMoves KeepOnlyTheOld() {
    for (const auto& [slot, one] : incumbents_) {
      one.flaw.empty() ? Keep(*one.old, *one.machine) : Remove(one, one.flaw);
    }
    return std::move(result_);
  }

  bool HasVacancy() const {
    const auto sound = [](const auto& entry) { return entry.second.flaw.empty(); };
    return result_.replicas + std::ranges::count_if(incumbents_, sound) < spec_.replicas();
  }

  void DropSurplus() {
    std::map<const ObservedMachine*, int> count;
    for (const auto& [slot, incumbent] : incumbents_) ++count[incumbent.machine];
    const auto rank = [&](const auto& entry) {
      const Incumbent& one = entry.second;
      const bool later_leg = fleet_.aim().kind != Aim::kUpdate;
      return std::tuple(later_leg && !flaws_.Belongs(*one.old), !allowed_.contains(one.machine),
                        !one.machine->absence.empty(), !one.flaw.empty(), one.machine->cordoned,
                        count[one.machine], entry.first);
    };
    while (!incumbents_.empty() && result_.replicas + incumbents_.size() > spec_.replicas()) {
      const auto worst = std::ranges::max_element(incumbents_, {}, rank);
      --count[worst->second.machine];
      Remove(worst->second, absl::StrCat("scaling down to ", spec_.replicas()));
      incumbents_.erase(worst);
    }
  }

  void KeepOrReplace(const Incumbent& incumbent) {
    const ObservedMachine& machine = *incumbent.machine;
    const uint32_t slot = incumbent.old->replica.slot();
    if (const std::string obstacle = WhyLeave(incumbent); !obstacle.empty()) {
      const std::string where = absl::StrCat(machine.name, " ", obstacle);
      displaced_.push_back(
          {incumbent.old, &machine,
           incumbent.flaw.empty() ? where : absl::StrCat(incumbent.flaw, "; ", where)});
    } else if (!incumbent.flaw.empty()) {
      Start({Change::ACTION_REPLACE, slot, incumbent.old, &machine, incumbent.flaw});
    } else {
      Keep(*incumbent.old, machine);
      if (flaws_.RoutesDiffer(*incumbent.old)) result_.moves.push_back(result_.kept.back());
    }
  }

  void Keep(const ObservedReplica& old, const ObservedMachine& machine) {
    Occupy(old.replica.slot(), machine);
    fleet_.NoteKept(spec_, machine);
    result_.kept.push_back(
        {Change::ACTION_REROUTE, old.replica.slot(), &old, &machine, "routes changed"});
  }

  // With no `target`, it goes wherever is best.
  absl::Status Transfer(const Incumbent& one, const ObservedMachine* target) {
    const uint32_t slot = one.old->replica.slot();
    if (global_ && vacated_ == nullptr) target = one.machine;
    if (global_ && result_.kept.empty() && vacated_ != nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat(spec_.name(), " has no replica on any other machine"));
    }
    if (target == nullptr || (global_ && vacated_ != nullptr)) return Rehouse(one);
    std::string obstacle = Exclusion(spec_.placement(), *target);
    if (obstacle.empty()) obstacle = global_ ? Obstacle(*target) : ObstacleToNew(*target);
    if (!obstacle.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(spec_.name(), "/", slot, " cannot go to ",
                                                        target->name, ", which ", obstacle));
    }
    Start({Change::ACTION_REPLACE, slot, one.old, target, one.flaw});
    return absl::OkStatus();
  }

  std::string WhyLeave(const Incumbent& incumbent) {
    const ObservedMachine& machine = *incumbent.machine;

    if (machine.evicted) return "is gone";
    if (fleet_.aim().kind == Aim::kUndo && incumbent.flaw.empty()) return "";
    if (!allowed_.contains(&machine)) return Exclusion(spec_.placement(), machine);
    if (!incumbent.flaw.empty()) {
      const uint32_t slot = incumbent.old->replica.slot();
      const bool free_to_go = machine.cordoned && !global_ && !anchors_.contains(slot) &&
                              fleet_.Shuns(spec_, machine) && BestMachine(slot).ok();
      return free_to_go ? kCordoned : Obstacle(machine);
    }
    const std::string crowding = Crowding(machine);
    return crowding.empty() ? fleet_.MissingVolume(spec_, machine) : crowding;
  }

  absl::Status Rehouse(const Incumbent& incumbent) {
    if (global_) {
      Remove(incumbent, incumbent.flaw);
      return absl::OkStatus();
    }
    const uint32_t slot = incumbent.old->replica.slot();
    UC_ASSIGN_OR_RETURN(const ObservedMachine* machine, BestMachine(slot));
    Start({Change::ACTION_REPLACE, slot, incumbent.old, machine, incumbent.flaw});
    return absl::OkStatus();
  }

  absl::Status FillSlots() {
    const std::string reason =
        fleet_.state().paused.contains(spec_.name()) ? "its last rollout left it down"
        : result_.replicas == 0                      ? "new"
                                : absl::StrCat("scaling up to ", spec_.replicas());
    while (result_.replicas < spec_.replicas()) {
      const uint32_t slot = FreeSlot(nullptr);
      UC_ASSIGN_OR_RETURN(const ObservedMachine* machine, BestMachine(slot));
      Start({Change::ACTION_ADD, slot, nullptr, machine, reason});
    }
    return absl::OkStatus();
  }

  absl::Status FillMachines() {
    const bool undo = fleet_.aim().kind == Aim::kUndo;
    for (const ObservedMachine* machine : allowed_) {
      if (count_[machine] > 0 || !machine->absence.empty()) continue;
      // An undo gives no machine a replica that it did not have.
      const auto was_here = [&](const ObservedReplica& old) {
        return old.replica.machine_id() == machine->id &&
               old.replica.phase() == Replica::PHASE_RETIRED && flaws_.Belongs(old);
      };
      if (undo ? std::ranges::none_of(Replicas(), was_here) : machine->cordoned) continue;
      if (const std::string obstacle = Obstacle(*machine); !obstacle.empty()) {
        if (fleet_.aim().Relocates()) continue;
        return absl::FailedPreconditionError(absl::StrCat("service ", spec_.name(),
                                                          " is to run on every machine, but ",
                                                          machine->name, " ", obstacle));
      }
      Start({Change::ACTION_ADD, FreeSlot(machine), nullptr, machine, "one on each machine"});
    }
    return result_.replicas > 0 || undo ? absl::OkStatus() : BestMachine(1).status();
  }

  absl::StatusOr<const ObservedMachine*> BestMachine(uint32_t slot) {
    if (const auto anchor = anchors_.find(slot); anchor != anchors_.end()) {
      return AtAnchor(slot, *anchor->second);
    }
    const ObservedMachine* best = nullptr;
    std::vector<int> best_rank;
    for (const ObservedMachine* machine : allowed_) {
      std::vector<int> rank = Rank(slot, *machine);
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
                     VolumeAdvice(spec_, allowed_, fleet_)));
  }

  absl::StatusOr<const ObservedMachine*> AtAnchor(uint32_t slot, const ObservedMachine& machine) {
    std::string obstacle = Exclusion(spec_.placement(), machine);
    if (obstacle.empty()) obstacle = machine.evicted ? "is gone" : Obstacle(machine);
    if (obstacle.empty()) return &machine;
    std::string advice = VolumeAdvice(spec_, allowed_, fleet_);
    if (advice.empty()) {
      advice = absl::StrCat("\nTo start afresh without that data: uc rm ", spec_.name(), ".",
                            fleet_.aim().project);
    }
    return absl::FailedPreconditionError(absl::StrCat(spec_.name(), "/", slot, " has its data on ",
                                                      machine.name, ", which ", obstacle, advice));
  }

  // Lower is better.
  std::vector<int> Rank(uint32_t slot, const ObservedMachine& machine) {
    // A slot that was removed goes back to what it left.
    const VolumeHolders& volumes = fleet_.state().volumes;
    const bool home = std::ranges::any_of(
        SlotVolumes(volumes, fleet_.aim().project, spec_.name(), slot),
        [&](const std::string& volume) { return volumes.at(volume).contains(machine.id); });
    std::vector<int> rank = {home ? 0 : 1, fleet_.SuitsSharers(spec_, machine) ? 0 : 1};
    for (const std::string& group : Groups(machine)) rank.push_back(spread_[group]);
    rank.insert(rank.end(), {count_[&machine], fleet_.Load(machine)});
    return rank;
  }

  // For each label that the service is spread over, the machine's values up to that one.
  std::vector<std::string> Groups(const ObservedMachine& machine) const {
    std::vector<std::string> groups;
    for (const std::string& label : spec_.placement().spread()) {
      const auto found = machine.labels.find(label);
      groups.push_back(absl::StrCat(groups.empty() ? "" : groups.back(), "\n",
                                    found == machine.labels.end() ? "" : found->second));
    }
    return groups;
  }

  std::string Obstacle(const ObservedMachine& machine) {
    const std::string crowding = machine.absence.empty() ? Crowding(machine) : "";
    return crowding.empty() ? fleet_.Obstacle(spec_, machine) : crowding;
  }

  // For a replica that is not on the machine yet.
  std::string ObstacleToNew(const ObservedMachine& machine) {
    if (&machine == vacated_) return "is the one that it leaves";
    const bool shunned = global_ ? machine.cordoned : fleet_.Shuns(spec_, machine);
    return shunned && fleet_.aim().kind != Aim::kUndo ? kCordoned : Obstacle(machine);
  }

  // Why the service's own replicas leave no room there for another.
  std::string Crowding(const ObservedMachine& machine) {
    const uint32_t count = count_[&machine];
    if (count == 0) return "";
    if (global_) return "has a replica already";
    if (BindsMachine(spec_)) return "has the host's ports in use by another replica";
    const uint32_t most = spec_.placement().max_replicas_per_machine();
    return most != 0 && count >= most ? absl::StrCat("has ", most, " of its replicas already") : "";
  }

  // A slot that has data comes first. For a global service it must have it on `machine`.
  uint32_t FreeSlot(const ObservedMachine* machine) {
    for (const auto& [slot, anchor] : anchors_) {
      if (!slots_.contains(slot) && (machine == nullptr || anchor == machine)) return slot;
    }
    while (slots_.contains(lowest_free_slot_) || anchors_.contains(lowest_free_slot_))
      ++lowest_free_slot_;
    return lowest_free_slot_;
  }

  void Occupy(uint32_t slot, const ObservedMachine& machine) {
    slots_.insert(slot);
    ++count_[&machine];
    for (const std::string& group : Groups(machine)) ++spread_[group];
    ++result_.replicas;
  }

  void Start(Move move) {
    Occupy(move.slot, *move.machine);
    fleet_.NoteStarted(spec_, *move.machine);
    move.stop_first = move.old != nullptr && StopsFirst(*move.old, *move.machine);
    result_.moves.push_back(std::move(move));
  }

  bool StopsFirst(const ObservedReplica& old, const ObservedMachine& machine) const {
    if (HoldsHostPortOf(old, spec_, machine)) return true;
    // It could only be given up, and then there would be nothing to go back to.
    if (fleet_.aim().Relocates() && !fleet_.MachineOf(old).absence.empty()) return false;
    if (config_.order() != v1::RolloutConfig::ORDER_UNSPECIFIED) {
      return config_.order() == v1::RolloutConfig::ORDER_STOP_FIRST;
    }
    return BindsMachine(spec_) || WritesData(spec_.container()) || WritesData(*old.container) ||
           !old.writable_volumes.empty();
  }

  void Remove(const Incumbent& incumbent, const std::string& reason) {
    Discard(*incumbent.old, *incumbent.machine, reason, result_);
  }

  static constexpr char kUnfinished[] = "left by an unfinished rollout";
  static constexpr char kCordoned[] = "is cordoned";

  Fleet& fleet_;
  const v1::ServiceSpec& spec_;
  const v1::RolloutConfig config_;
  const bool global_;
  const Machines allowed_;
  Flaws flaws_;
  std::map<uint32_t, const ObservedMachine*> anchors_;
  std::map<uint32_t, Incumbent> incumbents_;
  std::vector<Incumbent> spares_;
  // Those that cannot stay on their machines.
  std::vector<Incumbent> displaced_;
  // The machine from which a drain or a rebalancing is taking a replica.
  const ObservedMachine* vacated_ = nullptr;
  std::map<const ObservedMachine*, int> count_;
  std::map<std::string, int> spread_;
  std::set<uint32_t> slots_;
  uint32_t lowest_free_slot_ = 1;
  ServiceMoves result_;
};

ServiceMoves ClearAway(const ServiceAim& service, const Fleet& fleet) {
  ServiceMoves result = {.aim = &service};
  const bool undo = fleet.aim().kind == Aim::kUndo;
  for (const ObservedReplica& old : ReplicasOf(fleet.state(), service.name)) {
    const ObservedMachine& machine = fleet.MachineOf(old);
    if (IsLeaving(old, machine) || (undo && old.committed)) continue;
    const char* reason = service.spec == nullptr ? "the service is removed" : "it is a job";
    Discard(old, machine, undo ? "undoing" : reason, result);
  }
  return result;
}

}  // namespace

absl::StatusOr<ServiceMoves> Place(const ServiceAim& service, Fleet& fleet) {
  fleet.Release(service.name);
  if (service.spec == nullptr || service.spec->mode() == v1::ServiceSpec::MODE_JOB) {
    return ClearAway(service, fleet);
  }
  UC_ASSIGN_OR_RETURN(Machines allowed, fleet.Allowed(*service.spec));
  return ServicePlacer(service, fleet, std::move(allowed)).Run();
}

absl::StatusOr<ServiceMoves> PlaceTransfers(const ServiceAim& service, const Transfers& transfers,
                                            const std::string& reason, Fleet& fleet) {
  fleet.Release(service.name);
  UC_ASSIGN_OR_RETURN(Machines allowed, fleet.Allowed(*service.spec));
  return ServicePlacer(service, fleet, std::move(allowed)).Relocate(transfers, reason);
}

absl::StatusOr<const ObservedMachine*> ChooseMachine(const ServiceAim& service, Fleet& fleet) {
  UC_ASSIGN_OR_RETURN(Machines allowed, fleet.Allowed(*service.spec));
  return ServicePlacer(service, fleet, std::move(allowed)).PlaceOne();
}

}  // namespace uc
