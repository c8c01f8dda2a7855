// `uc machine uncordon` puts a cordoned or drained machine back into service.
#include "client/upkeep.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunMachineUncordon(Session& session, const std::string& name) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Machine machine,
                      Upkeep(*client).Uncordon(name, session.cancellation()));
  session.out() << Printable(machine.name())
                << " is in service. To give it its share of the replicas: uc rebalance\n";
  return kDone;
}

}  // namespace

void DeclareMachineUncordon(Syntax parent) {
  auto [command, name] = parent.Command(
      "uncordon", "Put a cordoned or drained machine back into service", RunMachineUncordon);
  command.Examples({"uc machine uncordon m2"});
  DeclareMachine(command, name);
  command.Yes();
}

}  // namespace uc::cli
