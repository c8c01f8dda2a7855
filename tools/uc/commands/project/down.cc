// `uc down` removes all of a project's services and, on request, its volumes.
#include "absl/algorithm/container.h"
#include "client/services.h"
#include "client/volumes.h"
#include "resolver/notice.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

using ProjectVolume = v1::ProjectVolumes::Entry;

struct DownFlags {
  // The argument. The flag --project-name goes to `compose`.
  std::string project;
  ComposeOptions compose = {.with_checkout = true};
  bool volumes = false;
};

// A volume of the project, and what `uc down` is going to do with it.
struct VolumePlan {
  ProjectVolume volume;
  bool to_delete = false;
  // Why the volume cannot be deleted, if that is known beforehand.
  std::string blocked_reason;
};

// Connects, and returns the deployment that removes the project that the user means.
absl::StatusOr<v1::Deployment> ConnectAndPlanRemoval(Session& session, const DownFlags& flags) {
  ComposeOptions compose = flags.compose;
  if (!flags.project.empty()) compose.project_name = flags.project;
  if (!compose.project_name.empty() && compose.files.empty() && compose.env_files.empty()) {
    UC_RETURN_IF_ERROR(ConnectFor(session, compose.project_name).status());
    return RemovalOf(compose.project_name);
  }
  UC_ASSIGN_OR_RETURN(const ComposeProject project, LoadOutline(session, compose));
  UC_RETURN_IF_ERROR(session.Connect(project.context).status());
  v1::Deployment removal = RemovalOf(project.deployment.project());
  if (project.deployment.has_checkout())
    *removal.mutable_checkout() = project.deployment.checkout();
  return removal;
}

std::string VolumeOnMachine(const ProjectVolume& volume) {
  return absl::StrCat("the volume ", volume.info().volume().name(), " on ",
                      volume.info().machine());
}

absl::StatusOr<std::vector<VolumePlan>> PlanVolumes(Session& session, const std::string& project,
                                                    const v1::ProjectVolumes& found,
                                                    bool deleting) {
  // A one-off container outlives its service, and so keeps its volumes in use.
  Words one_offs;
  if (deleting && !found.volumes().empty()) {
    UC_ASSIGN_OR_RETURN(const auto list,
                        session.client().ListReplicas(project, session.cancellation()));
    for (const auto& entry : list.replicas()) {
      if (entry.replica().role() == v1::Replica::ROLE_ONE_OFF)
        one_offs.push_back(entry.replica().name());
    }
  }
  std::vector<VolumePlan> volumes;
  for (const ProjectVolume& volume : found.volumes()) {
    VolumePlan planned = {.volume = volume,
                          .to_delete = deleting && volume.kept_because().empty(),
                          .blocked_reason = volume.info().absence()};
    const auto holder = absl::c_find_first_of(one_offs, volume.info().volume().used_by());
    if (planned.blocked_reason.empty() && holder != one_offs.end())
      planned.blocked_reason = absl::StrCat(*holder, ", of a `job run`, uses it");
    volumes.push_back(std::move(planned));
  }
  return volumes;
}

v1::Notice NoticeFor(const VolumePlan& planned) {
  const std::string subject = VolumeOnMachine(planned.volume);
  if (!planned.to_delete) {
    const std::string& why = planned.volume.kept_because();
    return MakeNotice(v1::Notice::LEVEL_NOTE, "",
                      absl::StrCat(subject, " stays", why.empty() ? "" : ": ", why));
  }
  return MakeNotice(v1::Notice::LEVEL_WARNING, "",
                    subject + (planned.blocked_reason.empty()
                                   ? " is deleted with its data, which cannot be undone"
                                   : " cannot be deleted: " + planned.blocked_reason));
}

// Deletes only the volumes that the plan promised to delete, even if another is no longer blocked.
ExitCode DeleteVolumes(Session& session, const std::string& project,
                       const std::vector<VolumePlan>& volumes) {
  ExitCode code = kDone;
  for (const auto& [volume, to_delete, blocked_reason] : volumes) {
    if (!to_delete) continue;
    v1::RemoveVolumeRequest request;
    request.mutable_name()->set_volume(volume.info().volume().name());
    request.mutable_name()->set_machine(volume.info().machine_id());
    const absl::Status removed =
        blocked_reason.empty()
            ? Volumes(session.client()).Remove(request, session.cancellation()).status()
            : absl::UnavailableError(blocked_reason);
    if (!removed.ok() && !absl::IsNotFound(removed)) {
      session.Warn(absl::StrCat(VolumeOnMachine(volume), " stays: ", removed.message(),
                                "; to try again: uc down --volumes ", project));
      code = kUnfinished;
    } else if (!session.json()) {
      session.out() << "Deleted " << Printable(VolumeOnMachine(volume)) << ".\n";
    }
  }
  return code;
}

absl::StatusOr<ExitCode> RunDown(Session& session, const DownFlags& flags) {
  const CommonFlags& common = session.flags();
  if (flags.volumes && common.detach) {
    return absl::InvalidArgumentError(
        "--volumes deletes them once the rollout has committed, so it excludes --detach");
  }
  UC_ASSIGN_OR_RETURN(const v1::Deployment removal, ConnectAndPlanRemoval(session, flags));
  const std::string& project = removal.project();
  const auto listed = Services(session.client()).ListVolumes(project, session.cancellation());
  // Compose files that were never deployed are already down, but an unknown name may be a typo.
  if (!absl::IsNotFound(listed.status()) || !flags.project.empty())
    UC_RETURN_IF_ERROR(listed.status());
  const v1::ProjectVolumes found = listed.value_or(v1::ProjectVolumes());

  UC_ASSIGN_OR_RETURN(const std::vector<VolumePlan> volumes,
                      PlanVolumes(session, project, found, flags.volumes));

  // The plan's only notice about a removed service is that its volumes stay, so those notices are
  // replaced.
  const auto add_volume_notices = [&](v1::Plan& plan) {
    auto& notices = *plan.mutable_notices();
    notices.erase(std::remove_if(notices.begin(), notices.end(),
                                 [](const v1::Notice& one) { return !one.service().empty(); }),
                  notices.end());
    for (const VolumePlan& planned : volumes) *notices.Add() = NoticeFor(planned);
  };
  UC_ASSIGN_OR_RETURN(const ExitCode code, Apply(session, removal, add_volume_notices));
  if (code != kDone || common.dry_run || !flags.volumes) return code;
  const auto count = absl::c_count_if(volumes, [](const VolumePlan& planned) {
    return planned.to_delete && planned.blocked_reason.empty();
  });
  // If no service was left to remove, the user has not been asked yet.
  if (count > 0 && !session.approved())
    UC_RETURN_IF_ERROR(session.Confirm("Delete " + Count(count, "volume") + "?"));
  const ExitCode deleted = DeleteVolumes(session, project, volumes);
  for (const std::string& warning : found.warnings())
    session.Warn(warning + "; any volumes of the project there stay");
  return deleted;
}

}  // namespace

void DeclareDown(Syntax parent) {
  auto [command, flags] = parent.Command("down", "Remove all of a project's services", RunDown);
  command.Examples({"uc down", "uc down shop --volumes"});
  const Option named =
      command.Name("PROJECT", "", flags.project, "By default, that of the Compose files");
  command.List("-f,--file", "FILE", flags.compose.files, "A Compose file, or - for stdin");
  command.List("--env-file", "FILE", flags.compose.env_files, "Read variables from this, not .env");
  command.Name("--project-name", "PROJECT", flags.compose.project_name, "The project's name")
      .Excludes(named);
  command.Flag("-v,--volumes", flags.volumes, "Also delete the project's volumes, with their data");
  command.RolloutFlags();
}

}  // namespace uc::cli
