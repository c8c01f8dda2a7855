// `uc volume import` makes a volume from a tar on standard input.
#include "resolver/validate.h"
#include "tools/uc/commands/volume/volumes.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

constexpr size_t kPieceBytes = 256 << 10;

absl::StatusOr<ExitCode> RunVolumeImport(Session& session, const v1::VolumeName& name) {
  UC_RETURN_IF_ERROR(ValidateVolumeName(name.volume()));
  if (session.console().in_is_terminal)
    return absl::InvalidArgumentError("the tar is read from standard input; add: < FILE.tar");
  const auto read = [&] { return session.ReadInput(kPieceBytes); };
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::VolumeInfo info,
                      Volumes(*client).Import(name, read, session.cancellation()));
  session.out() << "Imported " << VolumeLabel(info) << ".\n";
  return kDone;
}

}  // namespace

void DeclareVolumeImport(Syntax parent) {
  auto [command, name] =
      parent.Command("import", "Make a volume from a tar on standard input", RunVolumeImport);
  command.Examples({"uc volume import shop_data -m m2 < data.tar"});
  DeclareVolumeName(command, name);
}

}  // namespace uc::cli
