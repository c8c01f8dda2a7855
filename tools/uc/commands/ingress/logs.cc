// `uc caddy logs` prints Caddy's log.
#include "tools/uc/commands/machine/queries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareCaddyLogs(Syntax parent) {
  auto [command, flags] = parent.Command("logs", "Print Caddy's log", PrintAgentLogs);
  command.Examples({"uc caddy logs -f"});
  flags.program = "caddy";
  DeclareAgentLogFlags(command, flags);
  command.Format();
}

}  // namespace uc::cli
