#include "machine/plan/steps.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "machine/plan/claims.h"
#include "resolver/port_syntax.h"

namespace uc {
namespace {

using Change = v1::ReplicaChange;
using After = std::set<uint32_t>;

bool Starts(const Move& move) {
  return move.action == Change::ACTION_ADD || move.action == Change::ACTION_REPLACE;
}

bool Retires(const Move& move) {
  return move.action == Change::ACTION_REMOVE || move.action == Change::ACTION_REPLACE;
}

bool HasHostPort(const v1::Replica& replica) {
  return std::any_of(replica.ports().begin(), replica.ports().end(), IsHostPort);
}

bool HoldsHostPortOf(const v1::Replica& old, const v1::ServiceSpec& spec,
                     const ObservedMachine& machine) {
  if (old.machine_id() != machine.id) return false;
  for (const v1::PortSpec& held : old.ports()) {
    for (const v1::PortSpec& wanted : spec.ports()) {
      if (IsHostPort(held) && IsHostPort(wanted) && NeedSamePort(held, wanted)) return true;
    }
  }
  return false;
}

// Whether `taker` starts a replica on a host port that a replica of `giver` gives up.
bool TakesHostPort(const ServiceMoves& taker, const ServiceMoves& giver) {
  for (const Move& old : giver.moves) {
    if (!Retires(old) || !HasHostPort(old.old->replica)) continue;
    for (const Move& move : taker.moves) {
      if (Starts(move) && HoldsHostPortOf(old.old->replica, *taker.spec, *move.machine))
        return true;
    }
  }
  return false;
}

// Whether `taker` is to serve a hostname that is routed to a replica of `giver`.
bool TakesHostname(const ServiceMoves& taker, const ServiceMoves& giver) {
  if (taker.spec == nullptr) return false;
  for (const v1::PortSpec& wanted : taker.spec->ports()) {
    const auto same = [&](const v1::PortSpec& held) {
      return held.hostname() == wanted.hostname() && PublishedPort(held) == PublishedPort(wanted);
    };
    for (const Move& move : giver.moves) {
      if (move.old == nullptr || !IsHttp(wanted)) continue;
      const auto& held = move.old->replica.ports();
      if (std::any_of(held.begin(), held.end(), same)) return true;
    }
  }
  return false;
}

After Join(After first, const After& second) {
  first.insert(second.begin(), second.end());
  return first;
}

class Graph {
 public:
  Graph(const Placer& placer, v1::Plan& plan) : placer_(placer), plan_(plan) {}

  std::set<std::string> Build(const std::vector<ServiceMoves>& services) {
    for (const ServiceMoves& service : services) {
      for (const Move& move : service.moves) {
        if (Starts(move)) Fetch(*service.spec, *move.machine);
        if (Retires(move) && HasHostPort(move.old->replica)) port_holders_.push_back(&move);
      }
    }
    for (const ServiceMoves& service : services) RollInTurn(service, services);
    const uint32_t commit = Commit();
    for (const ServiceMoves& service : services) {
      for (const Move& move : service.moves) {
        if (Retires(move)) AddForOld(v1::Step::KIND_REMOVE, move, {commit});
      }
    }
    return interrupted_;
  }

 private:
  void Fetch(const v1::ServiceSpec& spec, const ObservedMachine& machine) {
    if (!fetched_.emplace(machine.id, spec.container().image()).second) return;
    fetches_.insert(Add(v1::Step::KIND_FETCH_IMAGE, &machine, "for " + spec.name(), {}));
    Last().set_image(spec.container().image());
    Last().set_pull_policy(spec.pull_policy());
  }

  // Rolls `service` after those that it waits for: the givers of its host ports, so that they need
  // not stop early, and the takers of its hostnames, so that those always have a replica.
  // NOLINTNEXTLINE(misc-no-recursion): each service is entered once.
  void RollInTurn(const ServiceMoves& service, const std::vector<ServiceMoves>& services) {
    if (!serving_.try_emplace(&service).second) return;
    After handed_over = fetches_;
    for (const ServiceMoves& other : services) {
      if (&other == &service) continue;
      // Two that swap hostnames do best to switch at the same moment.
      const bool hands_over = TakesHostname(other, service) && !TakesHostname(service, other);
      if (hands_over || TakesHostPort(service, other)) RollInTurn(other, services);
      if (hands_over) handed_over = Join(handed_over, serving_[&other]);
    }
    serving_[&service] = Roll(service, handed_over);
  }

  // No old route goes before `handed_over`. Returns the steps after which all the new ones serve.
  After Roll(const ServiceMoves& service, const After& handed_over) {
    // What the next replacement of each lane waits for. Null is the lane of the stop-first ones.
    std::map<const ObservedMachine*, After> lanes;
    After serving;
    for (const Move& move : service.moves) {
      if (move.action == Change::ACTION_REROUTE) {
        serving.insert(Add(v1::Step::KIND_ROUTE, move.machine, move.reason, handed_over));
        SetRoutes(*service.spec, *Last().mutable_replica() = move.old->replica);
      } else if (move.action == Change::ACTION_ADD) {
        serving.insert(Launch(*service.spec, move, fetches_));
      } else if (move.action == Change::ACTION_REPLACE) {
        const bool stop_first = HoldsHostPortOf(move.old->replica, *service.spec, *move.machine);
        After& lane =
            lanes.try_emplace(stop_first ? nullptr : move.machine, fetches_).first->second;
        const uint32_t routed = Launch(*service.spec, move, lane);
        lane = Join({routed}, Retire(move, Join({routed}, handed_over)));
        serving.insert(routed);
      }
    }
    for (const Move& move : service.moves) {
      if (move.action == Change::ACTION_REMOVE) Retire(move, Join(serving, handed_over));
    }
    return serving;
  }

  // Returns the step after which the new replica serves.
  uint32_t Launch(const v1::ServiceSpec& spec, const Move& move, const After& after) {
    After free = after;
    for (const Move* holder : port_holders_) {
      const v1::Replica& old = holder->old->replica;
      if (!HoldsHostPortOf(old, spec, *move.machine)) continue;
      if (!stops_.contains(holder) && old.phase() == v1::Replica::PHASE_ROUTED) {
        interrupted_.insert(old.service());
      }
      free = Join(free, Retire(*holder, after));
    }
    v1::Replica replica;
    replica.set_name(
        absl::StrCat(plan_.project(), ".", spec.name(), ".", move.slot, ".r", plan_.revision()));
    replica.set_project(plan_.project());
    replica.set_service(spec.name());
    replica.set_slot(move.slot);
    replica.set_revision(plan_.revision());
    replica.set_machine_id(move.machine->id);
    replica.set_image(spec.container().image());
    SetRoutes(spec, replica);
    const auto add = [&](v1::Step::Kind kind, const After& first) {
      const uint32_t index = Add(kind, move.machine, move.reason, first);
      *Last().mutable_replica() = replica;
      return index;
    };
    const uint32_t start = add(v1::Step::KIND_START, free);
    add(v1::Step::KIND_MONITOR, {start});
    return add(v1::Step::KIND_ROUTE, {start});
  }

  // Returns what to wait for until the old replica has stopped. The first call decides when it
  // does.
  After Retire(const Move& move, After after) {
    const v1::Replica::Phase phase = move.old->replica.phase();
    if (const auto found = stops_.find(&move); found != stops_.end()) return {found->second};
    if (phase == v1::Replica::PHASE_ROUTED || phase == v1::Replica::PHASE_DRAINING) {
      after = {AddForOld(v1::Step::KIND_UNROUTE, move, after)};
    }
    return {stops_[&move] = AddForOld(v1::Step::KIND_STOP, move, after)};
  }

  uint32_t Commit() {
    After ends;
    for (int index = 0; index < plan_.steps_size(); ++index) {
      ends.insert(index);
      for (const uint32_t earlier : plan_.steps(index).after()) ends.erase(earlier);
    }
    return Add(v1::Step::KIND_COMMIT, nullptr, absl::StrCat("revision ", plan_.revision()), ends);
  }

  uint32_t AddForOld(v1::Step::Kind kind, const Move& move, const After& after) {
    const uint32_t index = Add(kind, &placer_.MachineOf(*move.old), move.reason, after);
    *Last().mutable_replica() = move.old->replica;
    return index;
  }

  uint32_t Add(v1::Step::Kind kind, const ObservedMachine* machine, const std::string& reason,
               const After& after) {
    v1::Step& step = *plan_.add_steps();
    step.set_kind(kind);
    step.mutable_after()->Add(after.begin(), after.end());
    step.set_reason(reason);
    if (machine != nullptr) {
      step.set_machine_id(machine->id);
      step.set_machine(machine->name);
      step.set_machine_absent(!machine->absence.empty());
    }
    return plan_.steps_size() - 1;
  }

  v1::Step& Last() { return *plan_.mutable_steps(plan_.steps_size() - 1); }

  static void SetRoutes(const v1::ServiceSpec& spec, v1::Replica& replica) {
    *replica.mutable_ports() = spec.ports();
    *replica.mutable_aliases() = spec.aliases();
  }

  const Placer& placer_;
  v1::Plan& plan_;
  std::set<std::pair<std::string, std::string>> fetched_;
  After fetches_;
  // Outgoing replicas whose host ports a new one, of any service, may be waiting for.
  std::vector<const Move*> port_holders_;
  std::map<const Move*, uint32_t> stops_;
  // Of each service that has been entered; empty until it has been rolled.
  std::map<const ServiceMoves*, After> serving_;
  std::set<std::string> interrupted_;
};

}  // namespace

std::set<std::string> AddSteps(const std::vector<ServiceMoves>& services, const Placer& placer,
                               v1::Plan& plan) {
  return Graph(placer, plan).Build(services);
}

}  // namespace uc
