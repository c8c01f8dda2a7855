// `uc machine reset` clears a host whose cluster is gone.
#include "tools/uc/commands/machine/setup.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunMachineReset(Session& session, const HostFlags& flags) {
  const std::string& target = flags.target;
  SetupOptions options = {.config_path = session.settings().config_path};
  UC_ASSIGN_OR_RETURN(options.connection, ConnectionTo(session, flags));
  options.approve = [&](const v1::Machine& machine, const std::vector<std::string>& /*missing*/) {
    return session.Confirm(absl::StrCat(
        "Remove the cluster's containers, keys and state from ", target,
        machine.name().empty() ? "" : " (" + machine.name() + ")", "? Images and volumes stay.",
        machine.voter() ? " It is a voter: if its cluster runs, `uc machine rm` is safer." : ""));
  };
  UC_ASSIGN_OR_RETURN(const SetupResult result, ResetMachine(options, session.cancellation()));
  session.out() << Printable(target) << " is in no cluster"
                << (result.already_member ? " now.\n" : ".\n");
  if (result.already_member && !result.machine.name().empty()) {
    session.out() << "If its cluster still runs, tell it: uc machine rm "
                  << Printable(result.machine.name()) << "\n";
    if (result.machine.voter())
      session.out() << "It was a voter. If that is refused, run first: uc cluster recover --lost "
                    << Printable(result.machine.name()) << "\n";
  }
  return kDone;
}

}  // namespace

void DeclareMachineReset(Syntax parent) {
  auto [command, flags] =
      parent.Command("reset", "Clear a host whose cluster is gone", RunMachineReset);
  command.Examples({"uc machine reset root@203.0.113.12"});
  DeclareHostFlags(command, flags);
  command.Yes();
}

}  // namespace uc::cli
