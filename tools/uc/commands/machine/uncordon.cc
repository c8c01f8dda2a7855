// `uc machine uncordon` puts a cordoned or drained machine back into service.
#include "client/upkeep.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct MachineUncordonFlags {
  std::string machine;
};

absl::StatusOr<ExitCode> RunMachineUncordon(Session& session, const MachineUncordonFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Machine machine,
                      Upkeep(*client).Uncordon(flags.machine, session.cancellation()));
  session.out() << Printable(machine.name())
                << " is in service. To give it its share of the replicas: uc rebalance\n";
  return kDone;
}

}  // namespace

void DeclareMachineUncordon(Syntax parent) {
  auto [command, flags] = parent.Command(
      "uncordon", "Put a cordoned or drained machine back into service", RunMachineUncordon);
  command.Examples({"uc machine uncordon m2"});
  DeclareMachine(command, flags.machine);
  command.Yes();
}

}  // namespace uc::cli
