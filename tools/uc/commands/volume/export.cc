// `uc volume export` writes a volume to standard output as a tar.
#include "tools/uc/commands/volume/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunVolumeExport(Session& session, const v1::VolumeName& name) {
  if (session.console().out_is_terminal)
    return absl::InvalidArgumentError("a tar is not for a terminal; add: > FILE.tar");
  UC_ASSIGN_OR_RETURN(const VolumeList found,
                      FindVolumes(session, name.machine().empty() ? Words() : Words{name.machine()},
                                  {name.volume()}));
  if (found.size() == 1 && !found[0].volume().used_by().empty()) {
    session.Warn(absl::StrCat("it is in use by ", absl::StrJoin(found[0].volume().used_by(), ", "),
                              "; files that change during the export may not fit together"));
  }
  const auto write = [&](absl::string_view piece) {
    return session.out().write(piece.data(), std::ssize(piece)).flush()
               ? absl::OkStatus()
               : absl::DataLossError("the tar could not be written");
  };
  UC_RETURN_IF_ERROR(Volumes(session.client()).Export(name, write, session.cancellation()));
  return kDone;
}

}  // namespace

void DeclareVolumeExport(Syntax parent) {
  auto [command, name] =
      parent.Command("export", "Write a volume to standard output, as a tar", RunVolumeExport);
  command.Examples({"uc volume export shop_data > data.tar"});
  DeclareVolumeName(command, name);
}

}  // namespace uc::cli
