#include "machine/operations/storage/move_survey.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/deploy/plan/scheduler.h"
#include "resolver/traits.h"
#include "resolver/validate.h"

namespace uc::storage {
namespace {

template <typename... Parts>
absl::Status Refusal(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// A committed service, with all the volumes that keep it on a machine.
struct VolumeUser {
  std::string Label() const { return spec->name() + "." + project; }

  std::string project;
  const v1::ServiceSpec* spec;
  std::set<std::string> named;
  std::set<std::string> anonymous;
  // The services that share a namespace or volumes with this one, and so go where it goes.
  plan::Ties::Specs partners;
  // The names of the services that it has host ties with.
  std::set<std::string> neighbours;
};

std::vector<VolumeUser> ListVolumeUsers(const store::ClusterView& view) {
  std::vector<VolumeUser> users;
  for (const auto& [project, head] : view.projects.rows) {
    const plan::Ties ties(store::SpecsOf(view, project, head.value));
    for (const auto& [service, spec] : ties.specs()) {
      const std::vector<std::string> named = NamedVolumes(spec->container());
      VolumeUser& user =
          users.emplace_back(VolumeUser{project, spec, {named.begin(), named.end()}});
      user.partners = ties.Partners(service);
      for (const plan::HostTie& tie : ties.host_ties()) {
        if (tie.user == service) user.neighbours.insert(tie.used);
        if (tie.used == service) user.neighbours.insert(tie.user);
      }
      for (const auto& [name, row] : view.ReplicasOf(project)) {
        if (row.value.service() != service) continue;
        const auto own =
            NamedVolumes(view.specs.Get(store::keys::SpecId(project, row.value.revision(), service))
                             .container());
        for (const std::string& volume :
             view.statuses.Get(store::keys::StatusId(row.value)).writable_volumes()) {
          if (!absl::c_linear_search(own, volume)) user.anonymous.insert(volume);
        }
      }
    }
  }
  return users;
}

bool HasOrHad(const MachineVolumes& machine_volumes, const std::string& volume) {
  return machine_volumes.Has(volume) || machine_volumes.report.move_records().contains(volume);
}

// Carries out one call of SurveyMove. It starts from the requested volume, and adds every service
// and volume that must move with it.
class Surveyor {
 public:
  Surveyor(const store::ClusterView& view, const std::vector<MachineVolumes>& machines,
           const MachineVolumes& target)
      : view_(view), machines_(machines), survey_{.target = target} {}

  absl::StatusOr<MoveSurvey> Run(const std::string& volume) {
    const std::vector<VolumeUser> users = ListVolumeUsers(view_);
    for (const VolumeUser& user : users) {
      if (user.anonymous.contains(volume))
        return Refusal("the volume ", volume, " is an anonymous one of ", user.Label(),
                       ", and moves only with a named one of that service; to give it a name, copy "
                       "it with uc volume export and import, and mount the copy");
    }
    UC_RETURN_IF_ERROR(AddVolume(volume, /*asked=*/true));
    // Each service brings its other volumes, and those volumes bring their other services.
    std::set<const VolumeUser*> taken;
    for (size_t before = SIZE_MAX; std::exchange(before, taken.size()) != taken.size();) {
      for (const VolumeUser& user : users) {
        const bool linked =
            partners_.contains(user.spec) ||
            std::ranges::find_first_of(user.named, linked_volumes_) != user.named.end();
        if (linked && taken.insert(&user).second) UC_RETURN_IF_ERROR(AddService(user));
      }
    }
    for (const VolumeUser& user : users) {
      if (taken.contains(&user)) WarnOfNeighbours(user);
    }
    std::stable_partition(survey_.volumes.begin(), survey_.volumes.end(),
                          [&](const std::string& one) { return anonymous_.contains(one); });
    return survey_;
  }

 private:
  absl::Status AddService(const VolumeUser& user) {
    const v1::ServiceSpec& spec = *user.spec;
    if (spec.mode() == v1::ServiceSpec::MODE_GLOBAL)
      return Refusal(user.Label(),
                     " is a global service, which has a volume of its own on each machine");
    // Starting the service on the target would decide how the paused rollout ends.
    const auto unsettled = view_.UncommittedServices(user.project);
    if (const auto found = unsettled.find(spec.name());
        found != unsettled.end() && found->second->finished()) {
      return Refusal(user.Label(), " is in a paused rollout; settle that first: uc rollout status ",
                     user.project);
    }
    std::set<std::string>& services = survey_.services[user.project];
    if (spec.mode() != v1::ServiceSpec::MODE_JOB) services.insert(spec.name());
    partners_.insert(user.partners.begin(), user.partners.end());
    anonymous_.insert(user.anonymous.begin(), user.anonymous.end());
    for (const auto* volumes : {&user.named, &user.anonymous}) {
      for (const std::string& volume : *volumes)
        UC_RETURN_IF_ERROR(
            Annotate(AddVolume(volume, /*asked=*/false), user.Label() + " cannot go along"));
    }

    const MachineVolumes& target = survey_.target;
    const v1::Machine& machine = view_.machines.Get(target.id);
    if (!plan::WhyExcluded(spec.placement(), machine).empty())
      survey_.excluded_services.insert(user.Label());
    v1::Placement constraints;
    *constraints.mutable_constraints() = spec.placement().constraints();
    if (const std::string unmet = plan::WhyExcluded(constraints, machine); !unmet.empty()) {
      survey_.warnings.push_back(
          absl::StrCat(target.name, " ", unmet, ": ", user.Label(),
                       " stays stopped until it is deployed without that constraint"));
    } else if (!plan::WhyExcluded(spec.placement(), machine).empty()) {
      survey_.warnings.push_back(
          absl::StrCat(user.Label(), " may not run on ", target.name,
                       ": it stays stopped until it is deployed with that machine in x-machines"));
    }
    for (const v1::Mount& mount : spec.container().mounts()) {
      if (mount.type() != v1::Mount::TYPE_BIND) continue;
      survey_.warnings.push_back(absl::StrCat(user.Label(), " mounts the machine's path ",
                                              mount.source(), ", which is not copied"));
    }
    return absl::OkStatus();
  }

  void WarnOfNeighbours(const VolumeUser& user) {
    std::set<std::string> left;
    for (const auto& [name, row] : view_.ReplicasOf(user.project)) {
      const std::string& service = row.value.service();
      if (row.value.machine_id() == survey_.source.id && user.neighbours.contains(service) &&
          !survey_.services[user.project].contains(service))
        left.insert(service);
    }
    if (left.empty()) return;
    survey_.warnings.push_back(absl::StrCat(
        user.Label(), " leaves the Docker socket and the host ports that it shares with ",
        absl::StrJoin(left, ", "), " on ", survey_.source.name,
        "; for those to follow, write `x-machines: ", survey_.target.name, "` in them"));
  }

  absl::Status AddVolume(const std::string& volume, bool asked) {
    if (!seen_.insert(volume).second) return absl::OkStatus();
    const MachineVolumes& target = survey_.target;
    const docker::Engine::Volume* there = target.Find(volume);
    // A volume that is not plain, such as a network share, need not move if the target already
    // mounts it for itself.
    if (!asked && there != nullptr && !volumes::IsPlain(*there)) return absl::OkStatus();
    linked_volumes_.insert(volume);

    std::vector<const MachineVolumes*> holders;
    for (const MachineVolumes& machine_volumes : machines_) {
      if (machine_volumes.id != target.id && HasOrHad(machine_volumes, volume))
        holders.push_back(&machine_volumes);
    }
    // While a move of the volume to another machine is unfinished, no move to this target may
    // begin.
    for (const MachineVolumes& machine_volumes : machines_) {
      const std::string other_id = machine_volumes.MoveTargetOf(volume);
      if (other_id.empty() || other_id == target.id) continue;
      const MachineVolumes* other = FindMachineVolumes(machines_, other_id).value_or(nullptr);
      if (other == nullptr || (!other->Has(volume) && !other->recorded_volumes.contains(volume)))
        continue;
      return Refusal("a move of ", volume, " was cut off; finish it with: uc volume move ", volume,
                     " ", other->name, "\nIf that machine is lost for good, first: uc volume rm ",
                     volume, " -m ", other->name);
    }
    if (holders.empty()) {
      if (HasOrHad(target, volume)) survey_.arrived.push_back(volume);
      return asked && survey_.arrived.empty()
                 ? absl::NotFoundError("no machine has the volume " + volume)
                 : absl::OkStatus();
    }
    if (holders.size() > 1)
      return Refusal(holders[0]->name, " and ", holders[1]->name, " each have a volume called ",
                     volume, "; remove the one that is not wanted");
    return AddFrom(*holders.front(), volume);
  }

  absl::Status AddFrom(const MachineVolumes& source, const std::string& volume) {
    const MachineVolumes& target = survey_.target;
    if (!source.absence.empty())
      return Refusal("the volume ", volume, " is on ", source.name,
                     ", which cannot be asked: ", source.absence);
    if (!survey_.source.id.empty() && survey_.source.id != source.id)
      return Refusal("the volume ", volume, " is on ", source.name, ", and not on ",
                     survey_.source.name);
    if (target.Has(volume) && source.MoveTargetOf(volume) != target.id) {
      return Refusal(target.name, " has a volume called ", volume,
                     " too; if that is not wanted: uc volume rm ", volume, " -m ", target.name);
    }
    if (const docker::Engine::Volume* found = source.Find(volume)) {
      if (!volumes::IsPlain(*found))
        return absl::UnimplementedError(
            absl::StrCat("the volume ", volume,
                         " has a driver or options of its own, so uc cannot copy it; make one like "
                         "it with: uc volume create ",
                         volume, " -m ", target.name));
      for (const std::string& container : found->used_by()) {
        if (!view_.replicas.rows.contains(container))
          return Refusal("the volume ", volume, " is in use by the container ", container, " on ",
                         source.name, ", which is not uc's");
        survey_.services[view_.replicas.Get(container).project()];
      }
    }
    survey_.source = source;
    survey_.volumes.push_back(volume);
    return absl::OkStatus();
  }

  const store::ClusterView& view_;
  const std::vector<MachineVolumes>& machines_;
  MoveSurvey survey_;
  std::set<std::string> seen_;
  std::set<std::string> anonymous_;
  // The volumes whose services must go along.
  std::set<std::string> linked_volumes_;
  std::set<const v1::ServiceSpec*> partners_;
};

}  // namespace

v1::MovePlan MoveSurvey::ToPlan() const {
  v1::MovePlan plan;
  plan.set_from(source.name);
  plan.set_to(target.name);
  plan.mutable_volumes()->Add(volumes.begin(), volumes.end());
  plan.mutable_warnings()->Add(warnings.begin(), warnings.end());
  for (const auto& [project, names] : services) {
    for (const std::string& name : names) plan.add_services(absl::StrCat(name, ".", project));
  }
  return plan;
}

absl::StatusOr<MoveSurvey> SurveyMove(const store::ClusterView& view,
                                      const std::vector<MachineVolumes>& machines,
                                      const v1::MoveVolumeRequest& request) {
  UC_RETURN_IF_ERROR(ValidateVolumeName(request.volume()));
  UC_ASSIGN_OR_RETURN(const MachineVolumes* target,
                      FindMachineVolumes(machines, request.machine()));
  if (!target->absence.empty()) return Refusal(target->name, " cannot be asked: ", target->absence);
  UC_ASSIGN_OR_RETURN(MoveSurvey survey, Surveyor(view, machines, *target).Run(request.volume()));
  if (survey.excluded_services.empty() || survey.volumes.empty() || request.leave_stopped())
    return survey;
  return Refusal("the x-machines, constraints or platform of ",
                 absl::StrJoin(survey.excluded_services, ", "), " rule ", target->name, " out",
                 "\nTo move the data all the same, and then deploy files that allow ", target->name,
                 ", add --leave-stopped");
}

}  // namespace uc::storage
