// `uc ingress logs` prints HAProxy's log, and `uc caddy logs` prints Caddy's where Caddy runs.
#include "tools/uc/commands/ingress/inspect.h"
#include "tools/uc/commands/machine/queries.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunCaddyLogs(Session& session, const AgentLogFlags& flags) {
  if (!flags.program.empty()) return PrintAgentLogs(session, flags);
  // An ingress that does not answer is a reason to read the log, and so is no error here.
  const v1::MachineReply reply =
      InspectIngress(session, flags.machines.empty() ? "" : flags.machines.front(), true)
          .value_or(v1::MachineReply());
  const v1::InspectIngressResponse& ingress = reply.payload().inspect_ingress();
  const bool runs_caddy =
      reply.has_payload() && (!ingress.snippets().empty() || ingress.haproxy_version().empty());
  AgentLogFlags chosen = flags;
  chosen.program = runs_caddy ? "caddy" : "haproxy";
  return PrintAgentLogs(session, chosen);
}

}  // namespace

void DeclareIngressLogs(Syntax parent) {
  auto [command, flags] = parent.Command("logs", "Print the ingress's log", PrintAgentLogs);
  command.Examples({"uc ingress logs -f", "uc ingress logs --program caddy"});
  flags.program = "haproxy";
  DeclareAgentLogFlags(command, flags);
  command.Choice("--program", {"haproxy", "caddy"}, flags.program, "Whose log (default haproxy)");
  command.Format();
}

void DeclareCaddyLogs(Syntax parent) {
  auto [command, flags] = parent.Command("logs", "Print the ingress's log", RunCaddyLogs);
  command.Examples({"uc caddy logs -f"});
  flags.program = "";
  DeclareAgentLogFlags(command, flags);
  command.Choice("--program", {"haproxy", "caddy"}, flags.program,
                 "Whose log (default caddy if there is a snippet)");
  command.Format();
}

}  // namespace uc::cli
