#include "tools/uc/commands/volume/volumes.h"

#include "resolver/validate.h"

namespace uc::cli {

absl::StatusOr<VolumeList> FindVolumes(Session& session, const Words& machines, const Words& names,
                                       bool optional, bool remembered) {
  for (const std::string& name : names) {
    if (!remembered || !name.starts_with('/')) UC_RETURN_IF_ERROR(ValidateVolumeName(name));
  }
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::FindVolumesRequest request;
  request.set_with_paths(remembered);
  request.mutable_machines()->Add(machines.begin(), machines.end());
  UC_ASSIGN_OR_RETURN(const auto response, Volumes(*client).Find(request, session.cancellation()));
  for (const std::string& warning : response.warnings()) session.Warn(warning);
  VolumeList found;
  std::set<std::string> missing(names.begin(), names.end());
  for (const v1::VolumeInfo& info : response.volumes()) {
    if (names.empty() || std::ranges::count(names, info.volume().name()) > 0) found.push_back(info);
    missing.erase(info.volume().name());
  }
  if (missing.empty() || optional) return found;
  return absl::NotFoundError(
      absl::StrCat("there is no volume ", *missing.begin(), " on ",
                   machines.empty() ? "any machine" : absl::StrJoin(machines, " or ")));
}

std::string VolumeLabel(const v1::VolumeInfo& info) {
  return Printable(absl::StrCat(info.volume().name(), " on ", info.machine()));
}

Json VolumeJson(const v1::VolumeInfo& info) {
  const auto& volume = info.volume();
  return {{"name", volume.name()},
          {"machine", info.machine()},
          {"driver", volume.driver()},
          {"options", ObjectOf(volume.options())},
          {"labels", ObjectOf(volume.labels())},
          {"mountpoint", volume.mountpoint()},
          {"created_at", TimeJson(volume.created())},
          {"used_by", ArrayOf(volume.used_by())},
          {"absence", info.absence()},
          {"moving_to", info.moving_to()}};
}

void DeclareVolumeName(Syntax command, v1::VolumeName& name) {
  command.Name("VOLUME", "", *name.mutable_volume(), "Its name").Required();
  command.Name("-m,--machine", "MACHINE", *name.mutable_machine(), "Its machine");
}

}  // namespace uc::cli
