#include "machine/deploy/plan/service_placer.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/placement.h"
#include "machine/deploy/plan/replacement_reasons.h"
#include "machine/deploy/plan/singleton.h"
#include "resolver/joins.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

using Change = v1::ReplicaChange;
using Replica = v1::Replica;

bool WritesData(const v1::ContainerSpec& container) {
  return std::ranges::any_of(container.mounts(), HoldsData);
}

// Returns whether the replica's machine will remove the replica by itself, with no step of the
// plan.
bool IsLeaving(const ObservedReplica& replica, const ObservedMachine& machine) {
  return replica.replica.phase() == Replica::PHASE_LEAVING && !machine.evicted;
}

void AddRemoval(const ObservedReplica& old, const ObservedMachine& machine,
                const std::string& reason, ServicePlan& service) {
  (IsRetired(old.replica) ? service.leftovers : service.ops)
      .push_back({Change::ACTION_REMOVE, old.replica.slot(), &old, &machine, reason});
}

// Decides what becomes of each replica of one service. It asks ReplacementReasons which containers
// are outdated, and Placement where there is room. An object is good for one call of Run or
// Relocate.
class ServicePlacer {
 public:
  ServicePlacer(const DesiredService& service, Scheduler& scheduler, Machines allowed)
      : scheduler_(scheduler),
        spec_(*service.spec),
        config_(scheduler.desired().RolloutConfigOf(service)),
        global_(spec_.mode() == v1::ServiceSpec::MODE_GLOBAL),
        placement_(spec_, scheduler, std::move(allowed)),
        reasons_(scheduler.desired(), service),
        result_{.desired = &service} {}

  absl::StatusOr<ServicePlan> Run() {
    UC_RETURN_IF_ERROR(pairing().CheckCounts());
    placement_.FindSlotAffinities();
    ClassifyReplicas();
    ReuseReplicas();
    if (UndoesRelocation()) return KeepOnlyOriginals();
    if (!global_) ScaleDown();
    for (const auto& [slot, existing] : current_) KeepOrReplace(existing);
    for (const ExistingReplica& existing : displaced_)
      UC_RETURN_IF_ERROR(ReplaceElsewhere(existing));
    UC_RETURN_IF_ERROR(global_ ? AddToEachMachine() : ScaleUp());
    std::ranges::stable_sort(result_.ops, {}, &ReplicaOp::slot);
    return std::move(result_);
  }

  absl::StatusOr<ServicePlan> Relocate(const RelocationTargets& targets,
                                       const std::string& reason) {
    for (const ObservedReplica& old : Replicas()) {
      if (old.replica.phase() != Replica::PHASE_ROUTED) continue;
      const ObservedMachine& machine = scheduler_.MachineOf(old);
      const Pair* pair = pairing().Find(old.replica.slot());
      if (targets.contains(&old)) {
        displaced_.push_back({&old, &machine, reason});
      } else if (pair != nullptr && pair->owner_starts && !pairing().WhyUnpaired(old).empty()) {
        displaced_.push_back({&old, &machine, pairing().WhyUnpaired(old)});
      } else {
        Keep(old, machine);
      }
    }
    if (IsRepair() && global_ && displaced_.empty()) UC_RETURN_IF_ERROR(AddToEachMachine());
    for (const ExistingReplica& one : displaced_) {
      if (!IsRepair()) placement_.ExcludeSource(*one.machine);
      UC_RETURN_IF_ERROR(
          RelocateOne(one, targets.contains(one.old) ? targets.at(one.old) : nullptr));
    }
    return std::move(result_);
  }

 private:
  // A replica that exists already, with its machine.
  struct ExistingReplica {
    const ObservedReplica* old;
    const ObservedMachine* machine;
    // Why the replica must be replaced. Empty if it can stay.
    std::string replace_reason;
  };

  const std::vector<ObservedReplica>& Replicas() const {
    return ReplicasOf(scheduler_.state(), spec_.name());
  }

  const Pairing& pairing() const { return placement_.pairing(); }

  // Returns whether a replica of the slot could have its owners on the machine.
  bool IsBesideOwners(uint32_t slot, const ObservedMachine& machine) const {
    const Pair* pair = pairing().Find(slot);
    return !pairing().binds() || (pair != nullptr && pair->machine == &machine);
  }

  // Sorts the replicas into `current_`, which has one routed replica for each slot, and
  // `reusable_`, and removes the rest. An unfinished rollout can leave two replicas in one slot,
  // and replicas that are not routed.
  void ClassifyReplicas() {
    for (const ObservedReplica& old : Replicas()) {
      const ObservedMachine& machine = scheduler_.MachineOf(old);
      if (IsLeaving(old, machine)) continue;
      ExistingReplica candidate = {&old, &machine};
      if (old.replica.phase() == Replica::PHASE_ROUTED) {
        candidate.replace_reason = reasons_.WhyReplace(old, machine);
        if (candidate.replace_reason.empty() && !UndoesRelocation())
          candidate.replace_reason = pairing().WhyUnpaired(old);
        const auto [occupant, first] = current_.emplace(old.replica.slot(), candidate);
        if (first) continue;
        const auto rank = [](const ExistingReplica& one) {
          return std::tuple(!one.replace_reason.empty(), !one.old->committed,
                            !one.machine->available());
        };
        if (rank(candidate) < rank(occupant->second)) std::swap(occupant->second, candidate);
      } else if (CanReuse(old, machine)) {
        reusable_.push_back(candidate);
        continue;
      }
      Remove(candidate, kUnfinished);
    }
  }

  bool IsRepair() const {
    return scheduler_.desired().relocation == v1::Relocation::PURPOSE_REPAIR;
  }

  // The undo of a relocation puts every replica back as it was, even a lost one, and creates none.
  bool UndoesRelocation() const {
    return scheduler_.desired().IsRelocation() && scheduler_.desired().kind == DesiredState::kUndo;
  }

  // Returns whether a replica that is not routed can be put back into service. An undo reuses a
  // global service's replica even on an unavailable machine, because no other machine can stand in.
  bool CanReuse(const ObservedReplica& old, const ObservedMachine& machine) const {
    if (UndoesRelocation()) return reasons_.IsStageTarget(old);
    if (!reasons_.IsStageTarget(old) || machine.evicted || !placement_.Allows(machine) ||
        !pairing().WhyUnpaired(old).empty())
      return false;
    if (!machine.available()) return global_ && scheduler_.desired().kind == DesiredState::kUndo;
    // A container that is still using up a long grace period is not reused: a new one starts
    // sooner.
    return !IsRetired(old.replica) || HasEnded(old) || !MayStopInBackground(old);
  }

  // Puts each reusable replica into service if its slot needs it, and removes it otherwise.
  void ReuseReplicas() {
    for (const ExistingReplica& reusable : reusable_) {
      const uint32_t slot = reusable.old->replica.slot();
      const auto occupant = current_.find(slot);
      const bool occupied = occupant != current_.end();
      if (placement_.IsSlotTaken(slot) || (occupied && occupant->second.replace_reason.empty()) ||
          !placement_.WhyCrowded(*reusable.machine).empty() ||
          (!global_ && !occupied && !NeedsMoreReplicas())) {
        Remove(reusable, kUnfinished);
        continue;
      }
      const char* reason =
          scheduler_.desired().kind == DesiredState::kUndo ? "undoing" : "trying again";
      Start({occupied ? Change::ACTION_REPLACE : Change::ACTION_ADD, slot,
             occupied ? occupant->second.old : nullptr, reusable.machine, reason, reusable.old});
      if (occupied) current_.erase(occupant);
    }
  }

  ServicePlan KeepOnlyOriginals() {
    for (const auto& [slot, one] : current_) {
      one.replace_reason.empty() ? Keep(*one.old, *one.machine) : Remove(one, one.replace_reason);
    }
    return std::move(result_);
  }

  bool NeedsMoreReplicas() const {
    const auto up_to_date = [](const auto& entry) { return entry.second.replace_reason.empty(); };
    return result_.replicas + std::ranges::count_if(current_, up_to_date) < spec_.replicas();
  }

  // Removes replicas until the service has no more than its spec asks for. The replica with the
  // highest rank goes first.
  void ScaleDown() {
    std::map<const ObservedMachine*, int> count;
    for (const auto& [slot, existing] : current_) ++count[existing.machine];
    const auto rank = [&](const auto& entry) {
      const ExistingReplica& one = entry.second;
      const bool later_stage = scheduler_.desired().kind != DesiredState::kUpdate;
      return std::tuple(pairing().binds() && pairing().Find(entry.first) == nullptr,
                        later_stage && !reasons_.IsStageTarget(*one.old),
                        !placement_.Allows(*one.machine), !one.machine->available(),
                        !one.replace_reason.empty(), one.machine->cordoned, count[one.machine],
                        entry.first);
    };
    while (!current_.empty() && result_.replicas + current_.size() > spec_.replicas()) {
      const auto worst = std::ranges::max_element(current_, {}, rank);
      --count[worst->second.machine];
      Remove(worst->second, absl::StrCat("scaling down to ", spec_.replicas()));
      current_.erase(worst);
    }
  }

  // Keeps the replica, replaces it on its own machine, or adds it to `displaced_`.
  void KeepOrReplace(const ExistingReplica& existing) {
    const ObservedMachine& machine = *existing.machine;
    const uint32_t slot = existing.old->replica.slot();
    if (const std::string blocked_reason = WhyMustLeaveMachine(existing); !blocked_reason.empty()) {
      const std::string where = absl::StrCat(machine.name, " ", blocked_reason);
      displaced_.push_back({existing.old, &machine,
                            existing.replace_reason.empty()
                                ? where
                                : absl::StrCat(existing.replace_reason, "; ", where)});
    } else if (!existing.replace_reason.empty()) {
      Start({Change::ACTION_REPLACE, slot, existing.old, &machine, existing.replace_reason});
    } else {
      Keep(*existing.old, machine);
      if (reasons_.RoutesDiffer(*existing.old)) result_.ops.push_back(result_.kept.back());
    }
  }

  void Keep(const ObservedReplica& old, const ObservedMachine& machine) {
    placement_.RecordKept(old.replica.slot(), machine);
    ++result_.replicas;
    result_.kept.push_back(
        {Change::ACTION_REROUTE, old.replica.slot(), &old, &machine, "routes changed"});
  }

  // Replaces a replica with one on `target`, or on the best machine if `target` is null.
  absl::Status RelocateOne(const ExistingReplica& one, const ObservedMachine* target) {
    const uint32_t slot = one.old->replica.slot();
    if (global_ && !IsRepair() && result_.kept.empty()) {
      return absl::FailedPreconditionError(
          absl::StrCat(spec_.name(), " has no replica on any other machine"));
    }
    if (global_) target = IsRepair() ? one.machine : nullptr;
    if (target == nullptr || (pairing().binds() && !global_)) return ReplaceElsewhere(one);
    std::string blocked_reason = WhyExcluded(spec_.placement(), *target);
    if (blocked_reason.empty())
      blocked_reason =
          global_ ? placement_.WhyCannotStart(*target) : placement_.WhyCannotAdd(*target);
    if (!blocked_reason.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(spec_.name(), "/", slot, " cannot go to ",
                                                        target->name, ", which ", blocked_reason));
    }
    Start({Change::ACTION_REPLACE, slot, one.old, target, one.replace_reason});
    return absl::OkStatus();
  }

  // Returns why the replica, or its replacement, cannot stay on its machine. Empty if it can stay.
  std::string WhyMustLeaveMachine(const ExistingReplica& existing) {
    const ObservedMachine& machine = *existing.machine;

    if (machine.evicted) return "is gone";
    if (scheduler_.desired().kind == DesiredState::kUndo && existing.replace_reason.empty())
      return "";
    if (!placement_.Allows(machine)) return WhyExcluded(spec_.placement(), machine);
    if (!existing.replace_reason.empty()) {
      const uint32_t slot = existing.old->replica.slot();
      if (!IsBesideOwners(slot, machine)) return "does not have what it joins";
      const bool free_to_go =
          machine.cordoned && !global_ && !pairing().binds() && !placement_.HasAffinity(slot) &&
          scheduler_.CordonBlocks(spec_, machine) && placement_.BestMachine(slot).ok();
      return free_to_go ? Placement::kCordoned : placement_.WhyCannotStart(machine);
    }
    const std::string crowded = placement_.WhyCrowded(machine);
    return crowded.empty() ? scheduler_.WhyDataMissing(spec_, machine) : crowded;
  }

  // Replaces the replica with one on the best machine. A global service only loses the replica.
  absl::Status ReplaceElsewhere(const ExistingReplica& existing) {
    if (global_) {
      Remove(existing, existing.replace_reason);
      return absl::OkStatus();
    }
    const uint32_t slot = existing.old->replica.slot();
    UC_ASSIGN_OR_RETURN(const ObservedMachine* machine, placement_.BestMachine(slot));
    Start({Change::ACTION_REPLACE, slot, existing.old, machine, existing.replace_reason});
    return absl::OkStatus();
  }

  absl::Status ScaleUp() {
    const std::string reason = scheduler_.state().unsettled_services.contains(spec_.name())
                                   ? "its last rollout left it down"
                               : result_.replicas == 0
                                   ? "new"
                                   : absl::StrCat("scaling up to ", spec_.replicas());
    while (result_.replicas < spec_.replicas()) {
      const uint32_t slot = placement_.NextFreeSlot();
      UC_ASSIGN_OR_RETURN(const ObservedMachine* machine, placement_.BestMachine(slot));
      Start({Change::ACTION_ADD, slot, nullptr, machine, reason});
    }
    return absl::OkStatus();
  }

  // Gives a global service a replica on each available machine that lacks one.
  absl::Status AddToEachMachine() {
    const bool undo = scheduler_.desired().kind == DesiredState::kUndo;
    for (const ObservedMachine* machine : placement_.allowed()) {
      if (placement_.CountOn(*machine) > 0 || !machine->available()) continue;
      // An undo adds a replica only to a machine that had one before the rollout.
      const auto was_here = [&](const ObservedReplica& old) {
        return old.replica.machine_id() == machine->id &&
               old.replica.phase() == Replica::PHASE_RETIRED && reasons_.IsStageTarget(old);
      };
      if (undo ? std::ranges::none_of(Replicas(), was_here) : machine->cordoned) continue;
      const uint32_t slot = placement_.NextFreeSlot(machine);
      if (!IsBesideOwners(slot, *machine)) continue;
      if (const std::string blocked_reason = placement_.WhyCannotStart(*machine);
          !blocked_reason.empty()) {
        if (scheduler_.desired().IsRelocation()) continue;
        return absl::FailedPreconditionError(absl::StrCat("service ", spec_.name(),
                                                          " is to run on every machine, but ",
                                                          machine->name, " ", blocked_reason));
      }
      Start({Change::ACTION_ADD, slot, nullptr, machine, "one on each machine"});
    }
    return result_.replicas > 0 || undo ? absl::OkStatus() : placement_.BestMachine(1).status();
  }

  void Start(ReplicaOp op) {
    placement_.RecordStarted(op.slot, *op.machine,
                             op.old != nullptr && &scheduler_.MachineOf(*op.old) == op.machine);
    ++result_.replicas;
    if (const Pair* pair = pairing().Find(op.slot)) {
      op.joins = pair->joins;
      op.follows_owner = pair->namespace_starts;
    }
    op.stop_first = op.old != nullptr && StopsFirst(*op.old, *op.machine);
    if (op.old != nullptr && !op.stop_first) {
      std::string reason = WhyJoinStopsFirst(*op.old);
      op.stop_first = !reason.empty();
      if (op.stop_first) result_.joined_stop_reason = std::move(reason);
    }
    result_.ops.push_back(std::move(op));
  }

  std::string WhyJoinStopsFirst(const ObservedReplica& old) const {
    if (std::string reason = pairing().WhyStopFirst(old); !reason.empty()) return reason;
    if (config_.order() != v1::RolloutConfig::ORDER_UNSPECIFIED ||
        !scheduler_.MachineOf(old).available())
      return "";
    const std::string joiner = JoinerThatStopsFirst(spec_, scheduler_);
    return joiner.empty() ? "" : joiner + " shares its network, and stops first";
  }

  // Returns whether `old` must stop before its replacement starts on `machine`.
  bool StopsFirst(const ObservedReplica& old, const ObservedMachine& machine) const {
    if (HoldsHostPortOf(old, spec_, machine)) return true;
    // A replica on an unavailable machine cannot be stopped, only given up. If it were given up
    // first, an undo would have nothing to go back to.
    if (scheduler_.desired().IsRelocation() && !scheduler_.MachineOf(old).available()) return false;
    if (config_.order() != v1::RolloutConfig::ORDER_UNSPECIFIED) {
      return config_.order() == v1::RolloutConfig::ORDER_STOP_FIRST;
    }
    return UsesHostPorts(spec_) || WritesData(spec_.container()) || WritesData(*old.container) ||
           !old.writable_volumes.empty();
  }

  void Remove(const ExistingReplica& existing, const std::string& reason) {
    AddRemoval(*existing.old, *existing.machine, reason, result_);
  }

  static constexpr char kUnfinished[] = "left by an unfinished rollout";

  Scheduler& scheduler_;
  const v1::ServiceSpec& spec_;
  const v1::RolloutConfig config_;
  const bool global_;
  Placement placement_;
  ReplacementReasons reasons_;
  // The routed replica of each slot.
  std::map<uint32_t, ExistingReplica> current_;
  // The replicas that are not routed, and that this stage may put into service.
  std::vector<ExistingReplica> reusable_;
  // The replicas that cannot stay on their machines.
  std::vector<ExistingReplica> displaced_;
  ServicePlan result_;
};

// Plans the removal of the replicas of a job, or of a service that is being removed. An undo leaves
// the committed replicas alone.
ServicePlan RemoveAllReplicas(const DesiredService& service, const Scheduler& scheduler) {
  ServicePlan result = {.desired = &service};
  const bool undo = scheduler.desired().kind == DesiredState::kUndo;
  for (const ObservedReplica& old : ReplicasOf(scheduler.state(), service.name)) {
    const ObservedMachine& machine = scheduler.MachineOf(old);
    if (IsLeaving(old, machine) || (undo && old.committed)) continue;
    const char* reason = service.spec == nullptr ? "the service is removed" : "it is a job";
    AddRemoval(old, machine, undo ? "undoing" : reason, result);
  }
  return result;
}

}  // namespace

absl::StatusOr<ServicePlan> PlaceService(const DesiredService& service, Scheduler& scheduler) {
  scheduler.ReleaseService(service.name);
  if (service.spec == nullptr || service.spec->mode() == v1::ServiceSpec::MODE_JOB) {
    ServicePlan removal = RemoveAllReplicas(service, scheduler);
    scheduler.RecordPlan(removal);
    return removal;
  }
  UC_ASSIGN_OR_RETURN(Machines allowed, scheduler.AllowedMachines(*service.spec));
  UC_ASSIGN_OR_RETURN(ServicePlan service_plan,
                      ServicePlacer(service, scheduler, std::move(allowed)).Run());
  UC_RETURN_IF_ERROR(CheckNoSecondInstance(scheduler.desired(), service_plan, scheduler.state()));
  scheduler.RecordPlan(service_plan);
  return service_plan;
}

absl::StatusOr<ServicePlan> PlaceRelocations(const DesiredService& service,
                                             const RelocationTargets& targets,
                                             const std::string& reason, Scheduler& scheduler) {
  scheduler.ReleaseService(service.name);
  UC_ASSIGN_OR_RETURN(Machines allowed, scheduler.AllowedMachines(*service.spec));
  UC_ASSIGN_OR_RETURN(
      ServicePlan service_plan,
      ServicePlacer(service, scheduler, std::move(allowed)).Relocate(targets, reason));
  UC_RETURN_IF_ERROR(CheckNoSecondInstance(scheduler.desired(), service_plan, scheduler.state()));
  scheduler.RecordPlan(service_plan);
  return service_plan;
}

std::vector<std::string> InPlacementOrder(std::vector<std::string> services,
                                          const Scheduler& scheduler) {
  std::map<std::string, int> ranks;
  for (const auto& [name, service] : scheduler.desired().services) {
    if (service.spec == nullptr) continue;
    const std::map<std::string, bool> paths = MachinePaths(service.spec->container());
    const bool reader = !paths.empty() &&
                        std::ranges::none_of(paths, [](const auto& entry) { return entry.second; });
    const bool shrinks =
        service.previous != nullptr && service.spec->replicas() < service.previous->replicas();
    ranks[name] = shrinks ? 0 : reader ? 2 : 1;
  }
  // The owners come earlier in `services`, and must stay so.
  for (const std::string& name : services) {
    if (!ranks.contains(name)) continue;
    for (const v1::Join& join : JoinsOf(*scheduler.desired().services.at(name).spec)) {
      if (ranks.contains(join.service()))
        ranks[name] = std::max(ranks[name], ranks[join.service()]);
    }
  }
  std::ranges::stable_sort(services, {}, [&](const std::string& name) {
    return ranks.contains(name) ? ranks.at(name) : 1;
  });
  return services;
}

absl::StatusOr<const ObservedMachine*> ChooseMachine(const DesiredService& service,
                                                     Scheduler& scheduler) {
  UC_ASSIGN_OR_RETURN(Machines allowed, scheduler.AllowedMachines(*service.spec));
  Placement placement(*service.spec, scheduler, std::move(allowed));
  placement.FindSlotAffinities();
  const auto& pairs = placement.pairing().pairs();
  return placement.BestMachine(pairs.empty() ? 1 : pairs.begin()->first);
}

}  // namespace uc::plan
