// `uc machine update` changes a machine's name, addresses, labels or spot mark.
#include "tools/uc/commands/machine/changes.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareMachineUpdate(Syntax parent) {
  auto [command, flags] =
      parent.Command("update", "Change a machine's name, addresses or labels", ChangeMachine);
  command.Examples({"uc machine update m1 --label disk=ssd"});
  DeclareMachine(command, flags.machine);
  command.Text("--name", "NAME", flags.name, "Its new name");
  command.Text("--public-ip", "none|IP", flags.public_ip, "Its address on the internet");
  command
      .List("--wg-endpoint", "IP[:PORT]", flags.wireguard_endpoints,
            "Where other machines reach it")
      .Commas();
  command.List("--label", "KEY=VALUE", flags.labels, "Set a label, for placement");
  command.List("--label-rm", "KEY", flags.removed_labels, "Remove a label");
  command.Flag("--spot", flags.spot, "It may be taken away, and so is the last to get a vote")
      .Excludes(command.Flag("--no-spot", flags.no_spot, "It is no spot machine"));
  command.Yes();
}

}  // namespace uc::cli
