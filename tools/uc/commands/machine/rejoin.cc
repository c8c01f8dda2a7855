// `uc machine rejoin` takes back a machine that a recovery evicted.
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunMachineRejoin(Session& session, const std::string& name) {
  UC_ASSIGN_OR_RETURN(const v1::Machine machine, LookUpMachine(session, name));
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Take ", machine.name(), " back into ", session.target().Name(),
                                   "? What it was told since the recovery is forgotten.")));
  const auto rejoined = session.client().Rejoin(machine.id(), session.cancellation());
  if (!rejoined.ok())
    return session.Unfinished(rejoined.status(), "See how it stands: uc machine ls");
  session.out() << Printable(rejoined->name()) << " is in the cluster.\n";
  return kDone;
}

}  // namespace

void DeclareMachineRejoin(Syntax parent) {
  auto [command, name] =
      parent.Command("rejoin", "Take back a machine that a recovery evicted", RunMachineRejoin);
  command.Examples({"uc machine rejoin m3"});
  DeclareMachine(command, name);
  command.Yes();
}

}  // namespace uc::cli
