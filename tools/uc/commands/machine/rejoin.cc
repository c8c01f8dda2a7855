// `uc machine rejoin` takes back a machine that a recovery evicted.
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct MachineRejoinFlags {
  std::string machine;
};

absl::StatusOr<ExitCode> RunMachineRejoin(Session& session, const MachineRejoinFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::Machine machine, LookUpMachine(session, flags.machine));
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Take ", machine.name(), " back into ", session.target().Name(),
                                   "? What it was told since the recovery is forgotten.")));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto rejoined = client->Rejoin(machine.id(), session.cancellation());
  if (!rejoined.ok())
    return session.Unfinished(rejoined.status(), "See how it stands: uc machine ls");
  session.out() << Printable(rejoined->name()) << " is in the cluster.\n";
  return kDone;
}

}  // namespace

void DeclareMachineRejoin(Syntax parent) {
  auto [command, flags] =
      parent.Command("rejoin", "Take back a machine that a recovery evicted", RunMachineRejoin);
  command.Examples({"uc machine rejoin m3"});
  DeclareMachine(command, flags.machine);
  command.Yes();
}

}  // namespace uc::cli
