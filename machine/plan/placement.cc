#include "machine/plan/placement.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/plan/claims.h"
#include "machine/plan/diff.h"
#include "resolver/port_syntax.h"

namespace uc {
namespace {

using Change = v1::ReplicaChange;
using Ports = google::protobuf::RepeatedPtrField<v1::PortSpec>;

std::set<std::string> PortSet(const Ports& ports, bool host) {
  std::set<std::string> set;
  for (const v1::PortSpec& port : ports) {
    if (IsHostPort(port) == host) set.insert(FormatPort(port));
  }
  return set;
}

// Why its container will not do. Empty if it will.
std::string WhyReplace(const ObservedReplica& old, const v1::ServiceSpec& spec) {
  std::set<std::string> fields;
  for (const v1::FieldChange& change : Diff(old.container, spec.container())) {
    fields.insert(change.field().substr(0, change.field().find('.')));
  }
  if (PortSet(old.replica.ports(), true) != PortSet(spec.ports(), true))
    fields.insert("host ports");
  // Only a start finds out whether anything listens there.
  for (const v1::PortSpec& port : spec.ports()) {
    const auto same = [&](const v1::PortSpec& had) {
      return had.container_port() == port.container_port();
    };
    if (!IsHostPort(port) &&
        std::none_of(old.replica.ports().begin(), old.replica.ports().end(), same))
      fields.insert("container ports");
  }
  if (!fields.empty()) return absl::StrJoin(fields, ", ") + " changed";
  // It may be what failed, and just now be between two crashes.
  if (!old.committed) return "its rollout was not committed";
  switch (old.state) {
    case v1::ReplicaStatus::STATE_UNHEALTHY:
      return "it is unhealthy";
    case v1::ReplicaStatus::STATE_RESTARTING:
    case v1::ReplicaStatus::STATE_STOPPED:
    case v1::ReplicaStatus::STATE_MISSING:
      return "it is not running";
    default:
      return "";
  }
}

bool RoutesDiffer(const v1::Replica& replica, const v1::ServiceSpec& spec) {
  return PortSet(replica.ports(), false) != PortSet(spec.ports(), false) ||
         !std::is_permutation(replica.aliases().begin(), replica.aliases().end(),
                              spec.aliases().begin(), spec.aliases().end());
}

const std::vector<ObservedReplica>& ReplicasOf(const ClusterState& state,
                                               const std::string& service) {
  static const auto& none = *new std::vector<ObservedReplica>;
  const auto found = state.replicas.find(service);
  return found == state.replicas.end() ? none : found->second;
}

}  // namespace

class Placer::ServicePlacer {
 public:
  ServicePlacer(Placer& placer, const v1::ServiceSpec& spec)
      : placer_(placer),
        spec_(spec),
        global_(spec.mode() == v1::ServiceSpec::MODE_GLOBAL),
        one_a_machine_(global_ ||
                       std::any_of(spec.ports().begin(), spec.ports().end(), IsHostPort)) {}

  absl::StatusOr<Placement> Run() {
    UC_RETURN_IF_ERROR(FindAllowedMachines());
    ChooseIncumbents();
    if (!global_) DropSurplus();
    for (const auto& [slot, incumbent] : incumbents_) KeepOrReplace(incumbent);
    for (const Incumbent& incumbent : displaced_) UC_RETURN_IF_ERROR(Rehouse(incumbent));
    UC_RETURN_IF_ERROR(global_ ? FillMachines() : FillSlots());
    std::stable_sort(placement_.moves.begin(), placement_.moves.end(),
                     [](const Move& a, const Move& b) { return a.slot < b.slot; });
    return std::move(placement_);
  }

 private:
  struct Incumbent {
    const ObservedReplica* old;
    const ObservedMachine* machine;
    // Why it is to be replaced, or empty.
    std::string flaw;
  };

  absl::Status FindAllowedMachines() {
    const auto& machines = placer_.state_.machines;
    for (const std::string& name : spec_.placement().machines()) {
      const auto found = std::find_if(machines.begin(), machines.end(), [&](const auto& machine) {
        return machine.name == name || machine.id == name;
      });
      if (found == machines.end()) {
        return absl::NotFoundError(absl::StrCat(
            "service ", spec_.name(), ": there is no machine \"", name, "\"; see: uc machine ls"));
      }
      allowed_.insert(&*found);
    }
    if (!allowed_.empty()) return absl::OkStatus();
    for (const ObservedMachine& machine : machines) {
      if (!machine.evicted) allowed_.insert(&machine);
    }
    return absl::OkStatus();
  }

  // One serving replica a slot. A paused rollout can leave two, or some that never served.
  void ChooseIncumbents() {
    for (const ObservedReplica& old : ReplicasOf(placer_.state_, spec_.name())) {
      Incumbent candidate = {&old, &placer_.MachineOf(old), WhyReplace(old, spec_)};
      if (old.replica.phase() == v1::Replica::PHASE_ROUTED) {
        const auto [holder, first] = incumbents_.emplace(old.replica.slot(), candidate);
        if (first) continue;
        const auto rank = [](const Incumbent& one) {
          return std::pair(!one.flaw.empty(), !one.old->committed);
        };
        if (rank(candidate) < rank(holder->second)) std::swap(holder->second, candidate);
      }
      Remove(candidate, "left by an unfinished rollout");
    }
  }

  void DropSurplus() {
    std::map<const ObservedMachine*, int> count;
    for (const auto& [slot, incumbent] : incumbents_) ++count[incumbent.machine];
    const auto rank = [&](const auto& entry) {
      const Incumbent& one = entry.second;
      return std::tuple(!allowed_.contains(one.machine), !one.machine->absence.empty(),
                        !one.flaw.empty(), count[one.machine], entry.first);
    };
    while (incumbents_.size() > spec_.replicas()) {
      const auto worst =
          std::max_element(incumbents_.begin(), incumbents_.end(),
                           [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
      --count[worst->second.machine];
      Remove(worst->second, absl::StrCat("scaling down to ", spec_.replicas()));
      incumbents_.erase(worst);
    }
  }

  void KeepOrReplace(const Incumbent& incumbent) {
    const ObservedMachine* machine = incumbent.machine;
    const uint32_t slot = incumbent.old->replica.slot();
    std::string obstacle;
    if (machine->evicted) {
      obstacle = "is gone";
    } else if (!allowed_.contains(machine)) {
      obstacle = "is not among the service's machines";
    } else if (one_a_machine_ && count_[machine] > 0) {
      obstacle = "has a replica already";
    } else if (!incumbent.flaw.empty()) {
      obstacle = Obstacle(*machine);
    }
    if (!obstacle.empty()) {
      const std::string where = absl::StrCat(machine->name, " ", obstacle);
      displaced_.push_back(
          {incumbent.old, machine,
           incumbent.flaw.empty() ? where : absl::StrCat(incumbent.flaw, "; ", where)});
    } else if (!incumbent.flaw.empty()) {
      Start({Change::ACTION_REPLACE, slot, incumbent.old, machine, incumbent.flaw});
    } else {
      Occupy(slot, machine);
      if (RoutesDiffer(incumbent.old->replica, spec_)) {
        placement_.moves.push_back(
            {Change::ACTION_REROUTE, slot, incumbent.old, machine, "routes changed"});
      }
    }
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
        incumbents_.empty() ? "new" : absl::StrCat("scaling up to ", spec_.replicas());
    while (placement_.replicas < spec_.replicas()) {
      UC_ASSIGN_OR_RETURN(const ObservedMachine* machine, BestMachine(FreeSlot()));
      Start({Change::ACTION_ADD, FreeSlot(), nullptr, machine, reason});
    }
    return absl::OkStatus();
  }

  absl::Status FillMachines() {
    for (const ObservedMachine* machine : allowed_) {
      if (count_[machine] > 0 || !machine->absence.empty()) continue;
      if (const std::string obstacle = Obstacle(*machine); !obstacle.empty()) {
        return absl::FailedPreconditionError(absl::StrCat("service ", spec_.name(),
                                                          " is to run on every machine, but ",
                                                          machine->name, " ", obstacle));
      }
      Start({Change::ACTION_ADD, FreeSlot(), nullptr, machine, "one on each machine"});
    }
    return placement_.replicas > 0 ? absl::OkStatus() : BestMachine(1).status();
  }

  absl::StatusOr<const ObservedMachine*> BestMachine(uint32_t slot) {
    const auto rank = [&](const ObservedMachine* machine) {
      return std::pair(count_[machine], placer_.load_[machine]);
    };
    const ObservedMachine* best = nullptr;
    for (const ObservedMachine* machine : allowed_) {
      if ((best == nullptr || rank(machine) < rank(best)) && Obstacle(*machine).empty())
        best = machine;
    }
    if (best != nullptr) return best;
    std::vector<std::string> reasons;
    for (const ObservedMachine* machine : allowed_) {
      reasons.push_back(absl::StrCat(machine->name, " ", Obstacle(*machine)));
    }
    return absl::FailedPreconditionError(absl::StrCat(
        spec_.name(), "/", slot, " fits on no machine: ", absl::StrJoin(reasons, "; ")));
  }

  // Why no replica can be started there. Empty if one can.
  std::string Obstacle(const ObservedMachine& machine) {
    if (!machine.absence.empty()) return "is unavailable";
    if (one_a_machine_ && count_[&machine] > 0)
      return "has the host port in use by another replica";
    if (placer_.load_[&machine] >= kMaxReplicasPerMachine) {
      return absl::StrCat("has no room: the limit is ", kMaxReplicasPerMachine, " containers");
    }
    for (const v1::PortSpec& port : spec_.ports()) {
      if (!IsHostPort(port)) continue;
      const uint16_t number = PublishedPort(port);
      if (machine.ingress && port.protocol() == v1::PortSpec::PROTOCOL_TCP &&
          (number == 80 || number == 443)) {
        return absl::StrCat("has port ", number, " in use by the ingress");
      }
      for (const std::string& scope : {machine.id, std::string()}) {
        for (auto [held, end] = placer_.claims_.equal_range(scope); held != end; ++held) {
          const Claim& claim = held->second;
          const bool own = claim.project == placer_.project_ && claim.service == spec_.name();
          if ((!own || scope.empty()) && NeedSamePort(port, claim.port)) {
            return absl::StrCat("has port ", number, " in use by ", Holder(claim));
          }
        }
      }
    }
    return "";
  }

  uint32_t FreeSlot() {
    while (slots_.contains(lowest_free_slot_)) ++lowest_free_slot_;
    return lowest_free_slot_;
  }

  void Occupy(uint32_t slot, const ObservedMachine* machine) {
    slots_.insert(slot);
    ++count_[machine];
    ++placement_.replicas;
  }

  void Start(Move move) {
    Occupy(move.slot, move.machine);
    ++placer_.load_[move.machine];
    for (const v1::PortSpec& port : spec_.ports()) {
      if (!IsHostPort(port)) continue;
      placer_.claims_.emplace(move.machine->id,
                              Claim{placer_.project_, spec_.name(), port, move.machine->id});
    }
    placement_.moves.push_back(std::move(move));
  }

  void Remove(const Incumbent& incumbent, const std::string& reason) {
    placement_.moves.push_back({Change::ACTION_REMOVE, incumbent.old->replica.slot(), incumbent.old,
                                incumbent.machine, reason});
  }

  Placer& placer_;
  const v1::ServiceSpec& spec_;
  const bool global_;
  const bool one_a_machine_;
  // They point into one vector that is in order of name, and so are in that order too.
  std::set<const ObservedMachine*> allowed_;
  std::map<uint32_t, Incumbent> incumbents_;
  // Those that cannot stay on their machines.
  std::vector<Incumbent> displaced_;
  std::map<const ObservedMachine*, int> count_;
  std::set<uint32_t> slots_;
  uint32_t lowest_free_slot_ = 1;
  Placement placement_;
};

Placer::Placer(const ClusterState& state, std::string project, const std::vector<Claim>& claims)
    : state_(state), project_(std::move(project)) {
  for (const ObservedMachine& machine : state.machines) {
    machines_[machine.id] = &machine;
    load_[&machine] = machine.replicas;
  }
  for (const Claim& claim : claims) claims_.emplace(claim.machine_id, claim);
}

absl::StatusOr<Placement> Placer::Place(const v1::ServiceSpec& spec) {
  return ServicePlacer(*this, spec).Run();
}

std::vector<Move> Placer::RemoveAll(const std::string& service) const {
  std::vector<Move> moves;
  for (const ObservedReplica& old : ReplicasOf(state_, service)) {
    moves.push_back({Change::ACTION_REMOVE, old.replica.slot(), &old, &MachineOf(old),
                     "the service is removed"});
  }
  return moves;
}

const ObservedMachine& Placer::MachineOf(const ObservedReplica& replica) const {
  static const auto& removed =
      *new ObservedMachine{.name = "its old machine", .absence = "removed", .evicted = true};
  const auto found = machines_.find(replica.replica.machine_id());
  return found == machines_.end() ? removed : *found->second;
}

}  // namespace uc
