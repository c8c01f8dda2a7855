#include "tools/uc/commands/service/patch.h"

#include "resolver/validate.h"
#include "tools/uc/commands/project/change.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {

void DeclarePatchFlags(Syntax command, PatchFlags& flags) {
  command.Name("SERVICE", "", flags.service, "NAME or NAME.PROJECT").Required();
  command.Name("--project-name", "NAME", flags.project, "Its project");
  command.Choice("--wait-until", {"primary-rolled", "draining-started"}, flags.wait_until,
                 "When to return (default primary-rolled)");
  command.Revision("--if-revision", flags.if_revision,
                   "Do nothing if it has changed since this revision");
  command.SkipHealth();
  command.RolloutFlags();
}

absl::StatusOr<v1::ServicePatch> NewPatch(const PatchFlags& flags) {
  if (!flags.project.empty()) UC_RETURN_IF_ERROR(ValidateProjectName(flags.project));
  v1::ServicePatch patch;
  patch.set_service(flags.service);
  patch.set_base_revision(flags.if_revision);
  if (flags.replicas) patch.set_replicas(*flags.replicas);
  return patch;
}

absl::StatusOr<ExitCode> ApplyPatch(Session& session, const PatchFlags& flags,
                                    const v1::ServicePatch& patch, ChangeOptions options) {
  if (session.flags().detach && !flags.wait_until.empty())
    return absl::InvalidArgumentError("--detach waits for nothing, so it excludes --wait-until");
  if (flags.wait_until == "draining-started") options.wait_until = WaitUntil::kDrainingStarted;
  UC_ASSIGN_OR_RETURN(const ProjectConnection connected,
                      ConnectForProject(session, flags.project, {flags.service}));
  if (connected.is_local) options.preferred_project = connected.local_project;
  UC_ASSIGN_OR_RETURN(
      const ChangeReport report,
      Revisions(session.client()).Update(flags.project, patch, options, session.cancellation()));
  return ShowReport(session, report);
}

}  // namespace uc::cli
