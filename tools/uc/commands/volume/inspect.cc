// `uc volume inspect` describes volumes, always in JSON.
#include "tools/uc/commands/volume/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct VolumeInspectFlags {
  Words volumes;
  Words machines;
};

absl::StatusOr<ExitCode> RunVolumeInspect(Session& session, const VolumeInspectFlags& flags) {
  UC_ASSIGN_OR_RETURN(const VolumeList found, FindVolumes(session, flags.machines, flags.volumes));
  session.out() << JsonText(ArrayOf(found, VolumeJson));
  return kDone;
}

}  // namespace

void DeclareVolumeInspect(Syntax parent) {
  auto [command, flags] = parent.Command("inspect", "Describe volumes, in JSON", RunVolumeInspect);
  command.Examples({"uc volume inspect shop_data"});
  command.Many("VOLUME", "", flags.volumes, "Their names").Required();
  command.MachineFilter(flags.machines);
  command.Format();
}

}  // namespace uc::cli
