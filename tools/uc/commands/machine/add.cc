// `uc machine add` joins a host to the cluster.
#include "tools/uc/commands/machine/setup.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunMachineAdd(Session& session, const SetupFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(SetupOptions options,
                      SetupOptionsOf(session, flags, "the cluster " + session.target().Name()));
  options.context = session.target().context;
  UC_ASSIGN_OR_RETURN(const SetupResult result,
                      AddMachine(*client, options, session.cancellation()));
  ShowJoined(session, result);
  if (result.context.empty()) session.Warn("with --connect, no context gets the new connection");
  return kDone;
}

}  // namespace

void DeclareMachineAdd(Syntax parent) {
  auto [command, flags] = parent.Command("add", "Join a machine to the cluster", RunMachineAdd);
  command.Examples({"uc machine add root@203.0.113.11 --name m2"});
  DeclareSetupFlags(command, flags);
}

}  // namespace uc::cli
