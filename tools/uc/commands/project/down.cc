// down.
#include <algorithm>
#include <ostream>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/services.h"
#include "client/volumes.h"
#include "resolver/notice.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/commands.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

using ProjectVolume = v1::ProjectVolumes::Entry;

struct DownCommand {
  // The argument. `source.project` is the flag.
  std::string project;
  DeployCommand source;
  bool volumes = false;
};

// A volume of the project, and what --volumes does with it.
struct VolumeFate {
  ProjectVolume volume;
  // It is meant to be deleted.
  bool doomed = false;
  // Why it cannot be, if that is known beforehand.
  std::string obstacle;
};

// Connects too.
absl::StatusOr<v1::Deployment> RemovalMeant(Session& session, const DownCommand& command) {
  DeployCommand source = command.source;
  if (!command.project.empty()) source.project = command.project;
  if (!source.project.empty() && source.files.empty() && source.env_files.empty()) {
    UC_RETURN_IF_ERROR(ConnectFor(session, source.project).status());
    return RemovalOf(source.project);
  }
  UC_ASSIGN_OR_RETURN(const ComposeOptions options,
                      WithSurroundings(session, {.files = source.files,
                                                 .project_name = source.project,
                                                 .env_files = source.env_files,
                                                 .outline_only = true,
                                                 .with_checkout = true}));
  UC_ASSIGN_OR_RETURN(const ComposeProject project, LoadCompose(options));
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

absl::StatusOr<std::vector<VolumeFate>> FatesOf(Session& session, Client& client,
                                                const std::string& project,
                                                const v1::ProjectVolumes& found, bool deleting) {
  // A one-off container outlives its service, and so goes on holding its volumes.
  Words one_offs;
  if (deleting && !found.volumes().empty()) {
    UC_ASSIGN_OR_RETURN(const auto list, client.ListReplicas(project, session.cancellation()));
    for (const auto& entry : list.replicas()) {
      if (entry.replica().role() == v1::Replica::ROLE_ONE_OFF)
        one_offs.push_back(entry.replica().name());
    }
  }
  std::vector<VolumeFate> fates;
  for (const ProjectVolume& volume : found.volumes()) {
    VolumeFate fate = {.volume = volume,
                       .doomed = deleting && volume.kept_because().empty(),
                       .obstacle = volume.info().absence()};
    const auto holder = absl::c_find_first_of(one_offs, volume.info().volume().used_by());
    if (fate.obstacle.empty() && holder != one_offs.end())
      fate.obstacle = absl::StrCat(*holder, ", of a `job run`, uses it");
    fates.push_back(std::move(fate));
  }
  return fates;
}

v1::Notice TellFate(const VolumeFate& fate) {
  const std::string subject = VolumeOnMachine(fate.volume);
  if (!fate.doomed) {
    const std::string& why = fate.volume.kept_because();
    return MakeNotice(v1::Notice::LEVEL_NOTE, "",
                      absl::StrCat(subject, " stays", why.empty() ? "" : ": ", why));
  }
  return MakeNotice(
      v1::Notice::LEVEL_WARNING, "",
      subject + (fate.obstacle.empty() ? " is deleted with its data, which cannot be undone"
                                       : " cannot be deleted: " + fate.obstacle));
}

// Only those of which the plan said so, even if an obstacle has gone since.
ExitCode DeleteVolumes(Session& session, Client& client, const std::string& project,
                       const std::vector<VolumeFate>& fates) {
  ExitCode code = kDone;
  for (const auto& [volume, doomed, obstacle] : fates) {
    if (!doomed) continue;
    v1::RemoveVolumeRequest request;
    request.mutable_name()->set_volume(volume.info().volume().name());
    request.mutable_name()->set_machine(volume.info().machine_id());
    const absl::Status removed =
        obstacle.empty() ? Volumes(client).Remove(request, session.cancellation()).status()
                         : absl::UnavailableError(obstacle);
    if (!removed.ok() && !absl::IsNotFound(removed)) {
      session.Warn(absl::StrCat(VolumeOnMachine(volume), " stays: ", removed.message(),
                                "; to try again: uc down --volumes ", project));
      code = kUnfinished;
    } else if (!session.flags().json) {
      session.console().out << "Deleted " << Printable(VolumeOnMachine(volume)) << ".\n";
    }
  }
  return code;
}

absl::StatusOr<ExitCode> Execute(Session& session, const DownCommand& command) {
  const CommonFlags& flags = session.flags();
  if (command.volumes && flags.detach) {
    return absl::InvalidArgumentError(
        "--volumes deletes them once the rollout has committed, so it excludes --detach");
  }
  UC_ASSIGN_OR_RETURN(const v1::Deployment removal, RemovalMeant(session, command));
  const std::string& project = removal.project();
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto listed = Services(*client).ListVolumes(project, session.cancellation());
  // Files that were never deployed are down. A name that was never deployed may be a slip.
  if (!absl::IsNotFound(listed.status()) || !command.project.empty())
    UC_RETURN_IF_ERROR(listed.status());
  const v1::ProjectVolumes found = listed.value_or(v1::ProjectVolumes());

  UC_ASSIGN_OR_RETURN(const std::vector<VolumeFate> fates,
                      FatesOf(session, *client, project, found, command.volumes));

  // All that a plan says of a service that goes is that its volumes stay.
  const auto tell_fates = [&](v1::Plan& plan) {
    auto& notices = *plan.mutable_notices();
    notices.erase(std::remove_if(notices.begin(), notices.end(),
                                 [](const v1::Notice& one) { return !one.service().empty(); }),
                  notices.end());
    for (const VolumeFate& fate : fates) *notices.Add() = TellFate(fate);
  };
  UC_ASSIGN_OR_RETURN(const ExitCode code, Apply(session, removal, tell_fates));
  if (code != kDone || flags.dry_run || !command.volumes) return code;
  const auto count = absl::c_count_if(
      fates, [](const VolumeFate& fate) { return fate.doomed && fate.obstacle.empty(); });
  // With no service left, nothing has been asked yet.
  if (count > 0 && !session.approved())
    UC_RETURN_IF_ERROR(session.Confirm("Delete " + Count(count, "volume") + "?"));
  const ExitCode deleted = DeleteVolumes(session, *client, project, fates);
  for (const std::string& warning : found.warnings())
    session.Warn(warning + "; any volumes of the project there stay");
  return deleted;
}

}  // namespace

void DeclareDown(Syntax root) {
  auto [app, down] = root.Command<DownCommand>("down", "Remove all of a project's services");
  app.Examples({"uc down", "uc down shop --volumes"});
  const Option named =
      app.Name("PROJECT", "", down.project, "By default, that of the Compose files");
  app.List("-f,--file", "FILE", down.source.files, "A Compose file, or - for stdin");
  app.List("--env-file", "FILE", down.source.env_files, "Read variables from this, not .env");
  app.Name("--project-name", "PROJECT", down.source.project, "The project's name").Excludes(named);
  app.Flag("-v,--volumes", down.volumes, "Also delete the project's volumes, with their data");
  app.RolloutFlags();
}

}  // namespace uc::cli
