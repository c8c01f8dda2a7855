// `uc manual` is the hidden command that writes the manual pages.
#include "base/files.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/help.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunManual(Session& session, const std::string& typed) {
  const std::string folder = session.PathOf(typed);
  UC_RETURN_IF_ERROR(MakeFolders(folder, 0755));
  const CommandInfo root = DescribeCommands();
  for (const CommandInfo* one : AllCommands(root)) {
    UC_RETURN_IF_ERROR(WriteFileAtomically(absl::StrCat(folder, "/", ManualName(*one), ".1"),
                                           ManualPage(*one), 0644));
  }
  return kDone;
}

}  // namespace

void DeclareManual(Syntax parent) {
  auto [command, typed] = parent.Command("manual", "Write the manual pages", RunManual);
  command.Name("FOLDER", "", typed, "Where to").Required();
  command.Hide();
}

}  // namespace uc::cli
