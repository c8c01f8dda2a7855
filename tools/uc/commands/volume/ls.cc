// `uc volume ls` lists the machines' volumes.
#include "tools/uc/commands/volume/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct VolumeLsFlags {
  Words machines;
  bool quiet = false;
};

absl::StatusOr<ExitCode> RunVolumeLs(Session& session, const VolumeLsFlags& flags) {
  UC_ASSIGN_OR_RETURN(const VolumeList found, FindVolumes(session, flags.machines, {}));
  Table rows = {{"NAME", "MACHINE", "DRIVER", "USED BY"}};
  std::set<std::string> names;
  for (const v1::VolumeInfo& info : found) {
    const std::string note = !info.absence().empty()    ? " (away)"
                             : info.moving_to().empty() ? ""
                                                        : " (moving to " + info.moving_to() + ")";
    rows.push_back({info.volume().name(), info.machine() + note, info.volume().driver(),
                    absl::StrJoin(info.volume().used_by(), ", ")});
    names.insert(Printable(info.volume().name()) + "\n");
  }
  session.Print(ArrayOf(found, VolumeJson),
                flags.quiet ? absl::StrJoin(names, "") : FormatTable(rows, session.OutStyle()));
  return kDone;
}

}  // namespace

void DeclareVolumeLs(Syntax parent) {
  auto [command, flags] = parent.Command("ls", "List the machines' volumes", RunVolumeLs);
  command.Examples({"uc volume ls -m m1"});
  command.MachineFilter(flags.machines);
  command.Flag("-q,--quiet", flags.quiet, "Print only their names");
  command.Format();
}

}  // namespace uc::cli
