#include "machine/operations/backups/restore_survey.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/operations/backups/targets.h"
#include "proto/convert.h"
#include "proto/task_names.h"
#include "resolver/traits.h"

namespace uc::backups {
namespace {

using storage::MachineVolumes;

// Prefers this cluster's snapshots, and then those of `machine`, if one is named.
absl::StatusOr<v1::Snapshot> ChooseSnapshot(const store::ClusterView& view,
                                            const std::vector<v1::Snapshot>& snapshots,
                                            const v1::RestoreBackupRequest& request,
                                            const std::string& machine) {
  const auto rank = [&](const v1::Snapshot& one) {
    return std::tuple(one.cluster_id() == view.settings.Get("").id(), one.machine() == machine);
  };
  const v1::Snapshot* best = nullptr;
  for (const v1::Snapshot& one : snapshots) {
    if ((one.kind() == v1::Snapshot::KIND_FILES || one.kind() == v1::Snapshot::KIND_DUMP) &&
        one.project() == request.project() && one.service() == request.service() &&
        one.id().starts_with(request.snapshot_id()) &&
        (!request.has_at() || one.time().seconds() <= request.at().seconds()) &&
        (best == nullptr || rank(one) >= rank(*best)))
      best = &one;
  }
  if (best == nullptr) {
    return absl::NotFoundError(absl::StrCat("there is no such backup of ", SubjectName(request),
                                            "; see: uc backup ls ", SubjectName(request)));
  }
  if (!best->volumes().empty()) return *best;
  return absl::FailedPreconditionError(absl::StrCat(
      "the service had no volume to restore its dump into; get the dump with: restic dump ",
      best->id().substr(0, 8), " ", best->paths(0)));
}

bool HasAny(const MachineVolumes& machine, const v1::Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.volumes(),
                             [&](const std::string& volume) { return machine.Has(volume); });
}

// Returns the machine for data that no machine has: if possible, one with the service's other
// volumes.
absl::StatusOr<const MachineVolumes*> ChooseNewMachine(const store::ClusterView& view,
                                                       const std::vector<MachineVolumes>& machines,
                                                       const v1::ServiceSpec& spec) {
  const auto& allowed = spec.placement().machines();
  const std::vector<std::string> volumes = NamedVolumes(spec.container());
  const MachineVolumes* chosen = nullptr;
  for (const MachineVolumes& one : machines) {
    if (!one.absence.empty() || view.machines.Get(one.id).has_cordon() ||
        !(allowed.empty() ||
          std::ranges::count(allowed, one.name) + std::ranges::count(allowed, one.id) > 0))
      continue;
    if (chosen == nullptr ||
        std::ranges::any_of(volumes, [&](const auto& name) { return one.Has(name); }))
      chosen = &one;
  }
  if (chosen != nullptr) return chosen;
  return absl::FailedPreconditionError(
      "none of the machines that the service may run on is up; name another with -m MACHINE");
}

absl::Status AwayError(const MachineVolumes& holder) {
  return absl::FailedPreconditionError(
      absl::StrCat("the data is on ", holder.name,
                   ", which does not answer, and may still run the service. "
                   "If it is lost for good, first: uc machine rm ",
                   holder.name));
}

absl::StatusOr<const MachineVolumes*> ChooseTarget(
    const store::ClusterView& view, const std::vector<MachineVolumes>& machines,
    const std::vector<const MachineVolumes*>& holders, const v1::ServiceSpec& spec,
    const v1::Snapshot& snapshot, const std::string& named) {
  if (named.empty()) {
    if (holders.size() > 1)
      return absl::InvalidArgumentError(
          "several machines have the volumes; name one with -m MACHINE");
    if (holders.empty()) return ChooseNewMachine(view, machines, spec);
    if (!holders[0]->absence.empty()) return AwayError(*holders[0]);
    return holders[0];
  }
  UC_ASSIGN_OR_RETURN(const MachineVolumes* target, storage::FindMachineVolumes(machines, named));
  if (!target->absence.empty())
    return absl::FailedPreconditionError(
        absl::StrCat(target->name, " cannot take the data: ", target->absence));
  if (holders.empty() || std::ranges::count(holders, target) > 0 ||
      spec.mode() == v1::ServiceSpec::MODE_GLOBAL)
    return target;
  if (!holders[0]->absence.empty()) return AwayError(*holders[0]);
  return absl::FailedPreconditionError(absl::StrCat("the volume belongs on ", holders[0]->name,
                                                    "; restore it there, or first: uc volume move ",
                                                    snapshot.volumes(0), " ", target->name));
}

void AddServices(const store::ClusterView& view, RestoreSurvey& survey) {
  const v1::Snapshot& snapshot = survey.plan.snapshot();
  for (const auto& [project, row] : view.projects.rows) {
    for (const auto& [service, spec] : store::SpecsOf(view, project, row.value)) {
      const std::vector<std::string> volumes = NamedVolumes(spec->container());
      const bool uses = std::ranges::find_first_of(volumes, snapshot.volumes()) != volumes.end() ||
                        (project == snapshot.project() && service == snapshot.service());
      if (!uses) continue;
      std::set<std::string>& servers = survey.services[project];
      if (spec->mode() == v1::ServiceSpec::MODE_JOB || spec->has_triggers()) continue;
      servers.insert(service);
      survey.plan.add_services(absl::StrCat(service, ".", project));
    }
  }
}

}  // namespace

absl::StatusOr<RestoreSurvey> SurveyRestore(const store::ClusterView& view,
                                            const std::vector<MachineVolumes>& machines,
                                            const std::vector<v1::Snapshot>& snapshots,
                                            const v1::RestoreBackupRequest& request) {
  const v1::ServiceSpec* committed = CommittedSpec(view, request.project(), request.service());
  const v1::ServiceSpec& spec =
      committed != nullptr ? *committed : v1::ServiceSpec::default_instance();
  UC_ASSIGN_OR_RETURN(v1::Snapshot snapshot, ChooseSnapshot(view, snapshots, request, ""));
  RestoreSurvey survey;
  std::vector<const MachineVolumes*> holders;
  for (const MachineVolumes& one : machines) {
    if (!HasAny(one, snapshot)) continue;
    if (view.machines.Get(one.id).membership() == v1::Machine::MEMBERSHIP_ACTIVE) {
      holders.push_back(&one);
    } else {
      survey.gone.push_back(one);
    }
  }
  // A volume that has vanished goes back to where the store has it.
  for (const MachineVolumes& one : machines) {
    if (holders.empty() && one.absence.empty() &&
        one.recorded_volumes.contains(snapshot.volumes(0)))
      holders.push_back(&one);
  }
  UC_ASSIGN_OR_RETURN(const MachineVolumes* target,
                      ChooseTarget(view, machines, holders, spec, snapshot, request.machine()));
  survey.target = *target;
  // Each machine then has data of its own.
  if (holders.size() > 1 || spec.mode() == v1::ServiceSpec::MODE_GLOBAL) {
    UC_ASSIGN_OR_RETURN(snapshot, ChooseSnapshot(view, snapshots, request, target->name));
  }

  v1::RestorePlan& plan = survey.plan;
  *plan.mutable_snapshot() = snapshot;
  plan.set_machine(target->name);
  for (const std::string& volume : snapshot.volumes()) {
    if (target->Has(volume)) plan.add_replaced(volume);
  }
  AddServices(view, survey);
  if (snapshot.cluster_id() != view.settings.Get("").id())
    plan.add_warnings("the backup was made by another cluster");
  if (committed != nullptr && snapshot.kind() == v1::Snapshot::KIND_FILES &&
      snapshot.image() != spec.container().image()) {
    plan.add_warnings(absl::StrCat("the data was written by ", snapshot.image(),
                                   ", and the service now runs ", spec.container().image()));
  }
  return survey;
}

}  // namespace uc::backups
