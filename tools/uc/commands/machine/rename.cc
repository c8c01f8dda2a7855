// `uc machine rename` gives a machine a new name.
#include "tools/uc/commands/machine/changes.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareMachineRename(Syntax parent) {
  auto [command, flags] = parent.Command("rename", "Rename a machine", ChangeMachine);
  command.Examples({"uc machine rename m1 paris-1"});
  DeclareMachine(command, flags.machine);
  command.Text("NAME", "", flags.name, "Its new name").Required();
  command.Yes();
}

}  // namespace uc::cli
