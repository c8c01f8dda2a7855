// `uc machine cordon` keeps new replicas off a machine.
#include "client/upkeep.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/output/machine_view.h"

namespace uc::cli {
namespace {

struct MachineCordonFlags {
  std::string machine;
  std::string reason;
};

absl::StatusOr<ExitCode> RunMachineCordon(Session& session, const MachineCordonFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const v1::Machine machine,
                      Upkeep(*client).Cordon(flags.machine, flags.reason, session.cancellation()));
  session.out() << Printable(machine.name()) << " is " << Availability(machine)
                << ", and takes no new replicas.\n";
  return kDone;
}

}  // namespace

void DeclareMachineCordon(Syntax parent) {
  auto [command, flags] =
      parent.Command("cordon", "Keep new replicas off a machine", RunMachineCordon);
  command.Examples({"uc machine cordon m2 --reason \"bad disk\""});
  DeclareMachine(command, flags.machine);
  command.Text("--reason", "TEXT", flags.reason, "Why, for `machine ls`");
  command.Yes();
}

}  // namespace uc::cli
