// `uc volume rm` deletes unused volumes, or has the cluster forget those that are out of reach.
#include "tools/uc/commands/volume/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct VolumeRmFlags {
  Words volumes;
  Words machines;
  bool force = false;
};

absl::StatusOr<ExitCode> RunVolumeRm(Session& session, const VolumeRmFlags& flags) {
  const absl::StatusOr<VolumeList> listed =
      FindVolumes(session, flags.machines, flags.volumes, flags.force, /*remembered=*/true);
  if (absl::IsNotFound(listed.status()))
    return absl::NotFoundError(absl::StrCat(listed.status().message(), "; --force passes over it"));
  UC_ASSIGN_OR_RETURN(const VolumeList found, listed);
  if (found.empty()) return kDone;
  std::string question;
  for (const v1::VolumeInfo& info : found) {
    if (!info.volume().used_by().empty()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the volume ", VolumeLabel(info), " is in use by ",
                       absl::StrJoin(info.volume().used_by(), ", ")));
    }
    if (!info.absence().empty() && flags.machines.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the volume ", VolumeLabel(info),
          " cannot be reached. If that machine is lost for good, name it: uc volume rm ",
          info.volume().name(), " -m ", info.machine()));
    }
    const bool deletes = info.absence().empty() && !info.volume().name().starts_with('/');
    absl::StrAppend(
        &question, deletes ? "Delete " : "Forget ", VolumeLabel(info),
        deletes ? ", with its data\n" : ", so that its services can start on an empty one\n");
  }
  if (session.WouldAsk()) session.err() << question;
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  for (const v1::VolumeInfo& info : found) {
    v1::RemoveVolumeRequest request;
    request.mutable_name()->set_volume(info.volume().name());
    request.mutable_name()->set_machine(info.machine_id());
    request.set_forget(!info.absence().empty());
    const auto response = Volumes(session.client()).Remove(request, session.cancellation());
    if (!response.ok() && &info == &found.front()) return response.status();
    if (!response.ok()) return session.PartlyDone(response.status().message());
    session.out() << (response->forgotten() ? "Forgot " : "Removed ") << VolumeLabel(info) << ".\n";
  }
  return kDone;
}

}  // namespace

void DeclareVolumeRm(Syntax parent) {
  auto [command, flags] =
      parent.Command("rm", "Delete volumes that no container uses", RunVolumeRm);
  command.Examples({"uc volume rm shop_data"});
  command.Many("VOLUME", "", flags.volumes, "Their names, or host paths to forget").Required();
  command.MachineFilter(flags.machines);
  command.Flag("-f,--force", flags.force, "Pass over those that do not exist");
  command.Yes();
}

}  // namespace uc::cli
