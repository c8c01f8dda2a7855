// `uc machine logs` prints the logs of the daemons, and of the programs that they run.
#include "tools/uc/commands/machine/queries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareMachineLogs(Syntax parent) {
  auto [command, flags] = parent.Command("logs", "Print the machines' own logs", PrintAgentLogs);
  command.Examples({"uc machine logs -m m1 -f", "uc machine logs --program etcd -n 20"});
  DeclareAgentLogFlags(command, flags);
  command.Choice("--program", {"ucd", "etcd", "haproxy", "caddy", "dns", "relay", "wireguard-go"},
                 flags.program, "Whose log (default ucd)");
  command.Format();
}

}  // namespace uc::cli
