#include "machine/plan/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/plan/claims.h"
#include "machine/plan/diff.h"
#include "machine/plan/exposure.h"
#include "machine/plan/placement.h"
#include "machine/plan/steps.h"

namespace uc {
namespace {

using Service = v1::ServiceChange;

// The services that a deployment names; null for one that it removes.
using Wanted = std::map<std::string, const v1::ServiceSpec*>;

// Committed, or with anything left by a rollout that was not.
std::set<std::string> ExistingServices(const ClusterState& observed) {
  std::set<std::string> names = observed.paused;
  for (const auto& [name, spec] : observed.committed) names.insert(name);
  for (const auto& [name, replicas] : observed.replicas) names.insert(name);
  return names;
}

absl::StatusOr<Wanted> ListWanted(const v1::Deployment& desired, const ClusterState& observed) {
  const std::set<std::string> existing = ExistingServices(observed);
  Wanted wanted;
  for (const std::string& name : desired.remove()) {
    if (!existing.contains(name)) {
      return absl::NotFoundError(
          absl::StrCat("the project ", desired.project(), " has no service ", name));
    }
    wanted[name] = nullptr;
  }
  // DNS does not tell letter cases apart.
  std::map<std::string, std::string> by_lower_case;
  for (const std::string& name : existing) {
    if (!wanted.contains(name)) by_lower_case[absl::AsciiStrToLower(name)] = name;
  }
  for (const v1::ServiceSpec& spec : desired.services()) {
    const auto twin = by_lower_case.find(absl::AsciiStrToLower(spec.name()));
    if (twin != by_lower_case.end() &&
        (twin->second != spec.name() ||
         (desired.create_only() && observed.committed.contains(spec.name())))) {
      return absl::AlreadyExistsError(
          absl::StrCat("the project ", desired.project(), " has a service ", twin->second,
                       " already; choose another name, or remove it with: uc rm ", twin->second,
                       ".", desired.project()));
    }
    wanted[spec.name()] = &spec;
  }
  return wanted;
}

void Notify(v1::Plan& plan, v1::Notice::Level level, const std::string& service,
            std::string message) {
  v1::Notice& notice = *plan.add_notices();
  notice.set_level(level);
  notice.set_service(service);
  notice.set_message(std::move(message));
}

Service Describe(const std::string& name, const v1::ServiceSpec* spec, const Placement& placement,
                 const ClusterState& observed) {
  Service change;
  change.set_service(name);
  for (const Move& move : placement.moves) {
    v1::ReplicaChange& replica = *change.add_replica_changes();
    replica.set_action(move.action);
    replica.set_slot(move.slot);
    replica.set_machine(move.machine->name);
    replica.set_reason(move.reason);
  }
  if (spec == nullptr) {
    change.set_action(Service::ACTION_REMOVE);
    return change;
  }
  change.set_image(spec->container().image());
  change.set_mode(spec->mode());
  change.set_replicas(placement.replicas);
  *change.mutable_ports() = spec->ports();
  const auto committed = observed.committed.find(name);
  if (committed == observed.committed.end()) {
    change.set_action(Service::ACTION_CREATE);
    return change;
  }
  for (v1::FieldChange& field : Diff(committed->second, *spec))
    *change.add_fields() = std::move(field);
  const bool same =
      change.fields().empty() && placement.moves.empty() && !observed.paused.contains(name);
  change.set_action(same ? Service::ACTION_UNCHANGED : Service::ACTION_UPDATE);
  return change;
}

void NoteDowntime(const std::set<std::string>& services, const Wanted& wanted, v1::Plan& plan) {
  for (const std::string& name : services) {
    if (wanted.at(name) == nullptr) continue;
    Notify(
        plan, v1::Notice::LEVEL_WARNING, name,
        "it has a host port, so each replica is down from its stop until its replacement is ready");
  }
}

void NoteSurroundings(const v1::Deployment& desired, const Wanted& wanted,
                      const ClusterState& observed, v1::Plan& plan) {
  for (const ObservedMachine& machine : observed.machines) {
    if (machine.absence.empty() || machine.evicted) continue;
    Notify(
        plan, v1::Notice::LEVEL_WARNING, "",
        absl::StrCat(machine.name, " is unavailable (", machine.absence,
                     "): nothing starts there, and what is to stop there stops when it returns"));
  }
  if (!desired.whole_project()) return;
  for (const std::string& name : ExistingServices(observed)) {
    if (wanted.contains(name)) continue;
    Notify(plan, v1::Notice::LEVEL_NOTE, name,
           absl::StrCat(
               "it is no longer in the project's files, and is left as it is; to remove it: uc rm ",
               name, ".", desired.project()));
  }
}

}  // namespace

absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& desired, const ClusterState& observed) {
  UC_ASSIGN_OR_RETURN(const Wanted wanted, ListWanted(desired, observed));
  UC_ASSIGN_OR_RETURN(const std::vector<Claim> claims, SettleClaims(desired, observed));
  Placer placer(observed, desired.project(), claims);

  v1::Plan plan;
  std::vector<ServiceMoves> changed;
  for (const auto& [name, spec] : wanted) {
    UC_ASSIGN_OR_RETURN(Placement placement,
                        spec == nullptr ? Placement{placer.RemoveAll(name)} : placer.Place(*spec));
    const Service& change = *plan.add_services() = Describe(name, spec, placement, observed);
    if (change.action() == Service::ACTION_UNCHANGED) continue;
    for (v1::Notice& notice : ExposureNotices(spec, name, observed)) {
      *plan.add_notices() = std::move(notice);
    }
    changed.push_back({spec, std::move(placement.moves)});
  }

  plan.set_project(desired.project());
  plan.set_revision(changed.empty() ? observed.revision : observed.next_revision);
  if (!changed.empty()) NoteDowntime(AddSteps(changed, placer, plan), wanted, plan);
  NoteSurroundings(desired, wanted, observed, plan);
  return plan;
}

}  // namespace uc
