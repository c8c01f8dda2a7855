#include "machine/deploy/plan/placement.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/flaws.h"
#include "machine/deploy/plan/layout.h"
#include "machine/deploy/plan/outgoing.h"
#include "machine/deploy/plan/singleton.h"
#include "resolver/traits.h"

namespace uc {
namespace {

using Change = v1::ReplicaChange;
using Replica = v1::Replica;

bool WritesData(const v1::ContainerSpec& container) {
  return std::any_of(container.mounts().begin(), container.mounts().end(), HoldsData);
}

// Returns whether the replica's machine will remove the replica by itself, with no step of the
// plan.
bool IsLeaving(const ObservedReplica& replica, const ObservedMachine& machine) {
  return replica.replica.phase() == Replica::PHASE_LEAVING && !machine.evicted;
}

void Discard(const ObservedReplica& old, const ObservedMachine& machine, const std::string& reason,
             ServiceMoves& service) {
  (IsRetired(old.replica) ? service.leftovers : service.moves)
      .push_back({Change::ACTION_REMOVE, old.replica.slot(), &old, &machine, reason});
}

// Decides what becomes of each replica of one service. It asks ReplacementReasons which containers
// are outdated, and Placement where there is room. An object is good for one call of Run or
// Relocate.
class ServicePlacer {
 public:
  ServicePlacer(const ServiceAim& service, Fleet& fleet, Machines allowed)
      : fleet_(fleet),
        spec_(*service.spec),
        config_(fleet.aim().ConfigOf(service)),
        global_(spec_.mode() == v1::ServiceSpec::MODE_GLOBAL),
        layout_(spec_, fleet, std::move(allowed)),
        flaws_(fleet.aim(), service),
        result_{.aim = &service} {}

  absl::StatusOr<ServiceMoves> Run() {
    layout_.AnchorSlots();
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
    if (Repairs() && global_ && transfers.empty()) UC_RETURN_IF_ERROR(FillMachines());
    for (const Incumbent& one : displaced_) {
      if (!Repairs()) layout_.Vacate(*one.machine);
      UC_RETURN_IF_ERROR(Transfer(one, transfers.at(one.old)));
    }
    return std::move(result_);
  }

 private:
  // A replica that exists already, with its machine.
  struct Incumbent {
    const ObservedReplica* old;
    const ObservedMachine* machine;
    // Why the replica must be replaced. Empty if it can stay.
    std::string flaw;
  };

  const std::vector<ObservedReplica>& Replicas() const {
    return ReplicasOf(fleet_.state(), spec_.name());
  }

  // Sorts the replicas into `current_`, which has one routed replica for each slot, and
  // `reusable_`, and removes the rest. An unfinished rollout can leave two replicas in one slot,
  // and replicas that are not routed.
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

  bool Repairs() const { return fleet_.aim().relocation == v1::Relocation::PURPOSE_REPAIR; }

  // The undo of a relocation puts every replica back as it was, even a lost one, and creates none.
  bool UndoesRelocation() const {
    return fleet_.aim().Relocates() && fleet_.aim().kind == Aim::kUndo;
  }

  // Returns whether a replica that is not routed can be put back into service. An undo reuses a
  // global service's replica even on an unavailable machine, because no other machine can stand in.
  bool CanServeAgain(const ObservedReplica& old, const ObservedMachine& machine) const {
    if (UndoesRelocation()) return flaws_.Belongs(old);
    if (!flaws_.Belongs(old) || machine.evicted || !layout_.Allows(machine)) return false;
    if (!machine.absence.empty()) return global_ && fleet_.aim().kind == Aim::kUndo;
    // A container that is still using up a long grace period is not reused: a new one starts
    // sooner.
    return !IsRetired(old.replica) || HasEnded(old) || !MayLinger(old);
  }

  // Puts each reusable replica into service if its slot needs it, and removes it otherwise.
  void UseSpares() {
    for (const Incumbent& spare : spares_) {
      const uint32_t slot = spare.old->replica.slot();
      const auto holder = incumbents_.find(slot);
      const bool held = holder != incumbents_.end();
      if (layout_.IsTaken(slot) || (held && holder->second.flaw.empty()) ||
          !layout_.Crowding(*spare.machine).empty() || (!global_ && !held && !HasVacancy())) {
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

  // Removes replicas until the service has no more than its spec asks for. The replica with the
  // highest rank goes first.
  void DropSurplus() {
    std::map<const ObservedMachine*, int> count;
    for (const auto& [slot, incumbent] : incumbents_) ++count[incumbent.machine];
    const auto rank = [&](const auto& entry) {
      const Incumbent& one = entry.second;
      const bool later_leg = fleet_.aim().kind != Aim::kUpdate;
      return std::tuple(later_leg && !flaws_.Belongs(*one.old), !layout_.Allows(*one.machine),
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

  // Keeps the replica, replaces it on its own machine, or adds it to `displaced_`.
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
    layout_.NoteKept(old.replica.slot(), machine);
    ++result_.replicas;
    result_.kept.push_back(
        {Change::ACTION_REROUTE, old.replica.slot(), &old, &machine, "routes changed"});
  }

  // Replaces a replica with one on `target`, or on the best machine if `target` is null.
  absl::Status Transfer(const Incumbent& one, const ObservedMachine* target) {
    const uint32_t slot = one.old->replica.slot();
    if (global_ && !Repairs() && result_.kept.empty()) {
      return absl::FailedPreconditionError(
          absl::StrCat(spec_.name(), " has no replica on any other machine"));
    }
    if (global_) target = Repairs() ? one.machine : nullptr;
    if (target == nullptr) return Rehouse(one);
    std::string obstacle = Exclusion(spec_.placement(), *target);
    if (obstacle.empty())
      obstacle = global_ ? layout_.Obstacle(*target) : layout_.ObstacleToNew(*target);
    if (!obstacle.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(spec_.name(), "/", slot, " cannot go to ",
                                                        target->name, ", which ", obstacle));
    }
    Start({Change::ACTION_REPLACE, slot, one.old, target, one.flaw});
    return absl::OkStatus();
  }

  // Returns why the replica, or its replacement, cannot stay on its machine. Empty if it can stay.
  std::string WhyLeave(const Incumbent& incumbent) {
    const ObservedMachine& machine = *incumbent.machine;

    if (machine.evicted) return "is gone";
    if (fleet_.aim().kind == Aim::kUndo && incumbent.flaw.empty()) return "";
    if (!layout_.Allows(machine)) return Exclusion(spec_.placement(), machine);
    if (!incumbent.flaw.empty()) {
      const uint32_t slot = incumbent.old->replica.slot();
      const bool free_to_go = machine.cordoned && !global_ && !layout_.IsAnchored(slot) &&
                              fleet_.Shuns(spec_, machine) && layout_.BestMachine(slot).ok();
      return free_to_go ? Layout::kCordoned : layout_.Obstacle(machine);
    }
    const std::string crowding = layout_.Crowding(machine);
    return crowding.empty() ? fleet_.MissingData(spec_, machine) : crowding;
  }

  // Replaces the replica with one on the best machine. A global service only loses the replica.
  absl::Status Rehouse(const Incumbent& incumbent) {
    if (global_) {
      Remove(incumbent, incumbent.flaw);
      return absl::OkStatus();
    }
    const uint32_t slot = incumbent.old->replica.slot();
    UC_ASSIGN_OR_RETURN(const ObservedMachine* machine, layout_.BestMachine(slot));
    Start({Change::ACTION_REPLACE, slot, incumbent.old, machine, incumbent.flaw});
    return absl::OkStatus();
  }

  absl::Status FillSlots() {
    const std::string reason =
        fleet_.state().paused.contains(spec_.name()) ? "its last rollout left it down"
        : result_.replicas == 0                      ? "new"
                                : absl::StrCat("scaling up to ", spec_.replicas());
    while (result_.replicas < spec_.replicas()) {
      const uint32_t slot = layout_.FreeSlot();
      UC_ASSIGN_OR_RETURN(const ObservedMachine* machine, layout_.BestMachine(slot));
      Start({Change::ACTION_ADD, slot, nullptr, machine, reason});
    }
    return absl::OkStatus();
  }

  // Gives a global service a replica on each available machine that lacks one.
  absl::Status FillMachines() {
    const bool undo = fleet_.aim().kind == Aim::kUndo;
    for (const ObservedMachine* machine : layout_.allowed()) {
      if (layout_.CountOn(*machine) > 0 || !machine->absence.empty()) continue;
      // An undo adds a replica only to a machine that had one before the rollout.
      const auto was_here = [&](const ObservedReplica& old) {
        return old.replica.machine_id() == machine->id &&
               old.replica.phase() == Replica::PHASE_RETIRED && flaws_.Belongs(old);
      };
      if (undo ? std::ranges::none_of(Replicas(), was_here) : machine->cordoned) continue;
      if (const std::string obstacle = layout_.Obstacle(*machine); !obstacle.empty()) {
        if (fleet_.aim().Relocates()) continue;
        return absl::FailedPreconditionError(absl::StrCat("service ", spec_.name(),
                                                          " is to run on every machine, but ",
                                                          machine->name, " ", obstacle));
      }
      Start(
          {Change::ACTION_ADD, layout_.FreeSlot(machine), nullptr, machine, "one on each machine"});
    }
    return result_.replicas > 0 || undo ? absl::OkStatus() : layout_.BestMachine(1).status();
  }

  void Start(Move move) {
    layout_.NoteStarted(move.slot, *move.machine);
    ++result_.replicas;
    move.stop_first = move.old != nullptr && StopsFirst(*move.old, *move.machine);
    result_.moves.push_back(std::move(move));
  }

  // Returns whether `old` must stop before its replacement starts on `machine`.
  bool StopsFirst(const ObservedReplica& old, const ObservedMachine& machine) const {
    if (HoldsHostPortOf(old, spec_, machine)) return true;
    // A replica on an unavailable machine cannot be stopped, only given up. If it were given up
    // first, an undo would have nothing to go back to.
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

  Fleet& fleet_;
  const v1::ServiceSpec& spec_;
  const v1::RolloutConfig config_;
  const bool global_;
  Layout layout_;
  Flaws flaws_;
  // The routed replica of each slot.
  std::map<uint32_t, Incumbent> incumbents_;
  // The replicas that are not routed, and that this stage may put into service.
  std::vector<Incumbent> spares_;
  // The replicas that cannot stay on their machines.
  std::vector<Incumbent> displaced_;
  ServiceMoves result_;
};

// Plans the removal of the replicas of a job, or of a service that is being removed. An undo leaves
// the committed replicas alone.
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
  UC_ASSIGN_OR_RETURN(ServiceMoves moves, ServicePlacer(service, fleet, std::move(allowed)).Run());
  UC_RETURN_IF_ERROR(CheckNoTwin(fleet.aim(), moves, fleet.state()));
  return moves;
}

absl::StatusOr<ServiceMoves> PlaceTransfers(const ServiceAim& service, const Transfers& transfers,
                                            const std::string& reason, Fleet& fleet) {
  fleet.Release(service.name);
  UC_ASSIGN_OR_RETURN(Machines allowed, fleet.Allowed(*service.spec));
  UC_ASSIGN_OR_RETURN(
      ServiceMoves moves,
      ServicePlacer(service, fleet, std::move(allowed)).Relocate(transfers, reason));
  UC_RETURN_IF_ERROR(CheckNoTwin(fleet.aim(), moves, fleet.state()));
  return moves;
}

std::vector<std::string> InPlacementOrder(std::vector<std::string> services, const Fleet& fleet) {
  std::map<std::string, int> ranks;
  for (const auto& [name, service] : fleet.aim().services) {
    if (service.spec == nullptr) continue;
    const std::map<std::string, bool> paths = MachinePaths(service.spec->container());
    const bool reader = !paths.empty() &&
                        std::ranges::none_of(paths, [](const auto& entry) { return entry.second; });
    const bool shrinks =
        service.previous != nullptr && service.spec->replicas() < service.previous->replicas();
    ranks[name] = shrinks ? 0 : reader ? 2 : 1;
  }
  std::ranges::stable_sort(services, {}, [&](const std::string& name) {
    return ranks.contains(name) ? ranks.at(name) : 1;
  });
  return services;
}

absl::StatusOr<const ObservedMachine*> ChooseMachine(const ServiceAim& service, Fleet& fleet) {
  UC_ASSIGN_OR_RETURN(Machines allowed, fleet.Allowed(*service.spec));
  Layout layout(*service.spec, fleet, std::move(allowed));
  layout.AnchorSlots();
  return layout.BestMachine(1);
}

}  // namespace uc
