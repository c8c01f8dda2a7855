#include "machine/deploy/plan/explain/host_notices.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "resolver/notice.h"

namespace uc::plan {
namespace {

std::set<std::string> MachineNamesAfter(const std::string& service, const Scheduler& scheduler) {
  std::set<std::string> names;
  for (const auto& [slot, replica] : scheduler.ReplicasAfter(service))
    names.insert(replica.machine->name);
  return names;
}

// Returns whether the plan puts one of the service's replicas on a machine that it was not on.
bool ArrivesAnywhere(const ServicePlan& service) {
  return (service.job && service.desired->previous == nullptr) ||
         std::ranges::any_of(service.ops, [](const ReplicaOp& op) {
           return op.Starts() &&
                  (op.old == nullptr || op.old->replica.machine_id() != op.machine->id);
         });
}

// The services that one service misses on one of its machines.
struct MissedServices {
  std::vector<std::string> wholly;
  // The services that have replicas both there and elsewhere.
  std::vector<std::string> partly;
  bool is_new = false;
};

void AddMissedNotices(HostTie::Kind kind, const std::string& user, const std::string& machine,
                      const MissedServices& missed, v1::Plan& plan) {
  if (!missed.wholly.empty()) {
    *plan.add_notices() = MakeNotice(
        missed.is_new ? v1::Notice::LEVEL_WARNING : v1::Notice::LEVEL_NOTE, user,
        absl::StrCat(kind == HostTie::kSocket
                         ? absl::StrCat("its docker.sock shows only the containers of ", machine,
                                        ", and so not ")
                         : absl::StrCat("the host that it reaches is ", machine,
                                        ", which does not have the ports of "),
                     absl::StrJoin(missed.wholly, ", "),
                     ". If it needs that, give them the same `x-machines`; data follows with: uc "
                     "volume move"));
  }
  if (missed.partly.empty() || kind != HostTie::kSocket) return;
  *plan.add_notices() =
      MakeNotice(v1::Notice::LEVEL_NOTE, user,
                 absl::StrCat("its docker.sock shows only those replicas of ",
                              absl::StrJoin(missed.partly, ", "), " that are on ", machine,
                              ". For all of them, write `x-machines: ", machine, "` there"));
}

void AddBrokenTieNotices(const std::vector<ServicePlan>& changed, const Scheduler& scheduler,
                         v1::Plan& plan) {
  std::map<std::string, bool> arrives;
  for (const ServicePlan& service : changed)
    arrives[service.desired->name] = ArrivesAnywhere(service);
  const std::vector<HostTie> known = ListHostTies(SpecsAfter({}, scheduler.state()));
  std::map<std::tuple<HostTie::Kind, std::string, std::string>, MissedServices> by_user;
  for (const HostTie& tie : scheduler.ties().host_ties()) {
    const auto user = arrives.find(tie.user);
    const auto used = arrives.find(tie.used);
    if (user == arrives.end() && used == arrives.end()) continue;
    const std::set<std::string> places = MachineNamesAfter(tie.used, scheduler);
    for (const std::string& machine : MachineNamesAfter(tie.user, scheduler)) {
      if (places.empty() || places == std::set{machine}) continue;
      const bool is_new = (user != arrives.end() && user->second) ||
                          (used != arrives.end() && used->second) ||
                          std::ranges::count(known, tie) == 0;
      MissedServices& missed = by_user[{tie.kind, tie.user, machine}];
      if (!places.contains(machine)) {
        missed.wholly.push_back(absl::StrCat(tie.used, " on ", absl::StrJoin(places, " and ")));
        missed.is_new = missed.is_new || is_new;
      } else if (is_new) {
        missed.partly.push_back(tie.used);
      }
    }
  }
  for (const auto& [key, missed] : by_user)
    AddMissedNotices(std::get<0>(key), std::get<1>(key), std::get<2>(key), missed, plan);
}

void AddTakenNameNotices(const ServicePlan& service, const Scheduler& scheduler, v1::Plan& plan) {
  const v1::ServiceSpec& spec = *service.desired->spec;
  const std::string& name = spec.container_name();
  std::set<const ObservedMachine*> machines;
  for (const auto& [slot, replica] : scheduler.ReplicasAfter(spec.name()))
    machines.insert(replica.machine);
  for (const ObservedMachine* machine : machines) {
    if (!machine->taken_names.contains(name)) continue;
    *plan.add_notices() = MakeNotice(
        v1::Notice::LEVEL_WARNING, spec.name(),
        absl::StrCat("its container_name ", name, " belongs to another container on ",
                     machine->name,
                     ", which is what tools will find. The name passes to this service once that "
                     "container is removed, as by `docker compose down`"));
  }
}

void AddUnlabelledNotice(const Scheduler& scheduler, v1::Plan& plan) {
  std::set<std::string> services;
  for (const auto& [service, replicas] : scheduler.state().replicas) {
    const Scheduler::PlannedReplicas after = scheduler.ReplicasAfter(service);
    for (const ObservedReplica& one : replicas) {
      const auto kept = after.find(one.replica.slot());
      if (!one.replica.compose_labels() && kept != after.end() &&
          kept->second.name == one.replica.name())
        services.insert(service);
    }
  }
  if (services.empty()) return;
  *plan.add_notices() = MakeNotice(
      v1::Notice::LEVEL_NOTE, "",
      absl::StrCat("some containers lack Compose's labels, by which tools with docker.sock find "
                   "them; to replace those: uc deploy --recreate ",
                   absl::StrJoin(services, " ")));
}

}  // namespace

void AddHostNotices(const std::vector<ServicePlan>& changed, const Scheduler& scheduler,
                    v1::Plan& plan) {
  AddBrokenTieNotices(changed, scheduler, plan);
  const auto is_tool = [](const auto& entry) {
    return UsesDockerSocket(entry.second->container());
  };
  if (std::ranges::none_of(scheduler.ties().specs(), is_tool)) return;
  for (const ServicePlan& service : changed) {
    if (service.desired->spec != nullptr) AddTakenNameNotices(service, scheduler, plan);
  }
  AddUnlabelledNotice(scheduler, plan);
}

}  // namespace uc::plan
