// `uc machine upgrade` replaces the machines' daemons, one at a time.
#include "client/upgrade.h"

#include "client/daemon_program.h"
#include "tools/uc/commands/machine/machine_flags.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct MachineUpgradeFlags {
  std::vector<std::string> machines;
  std::string daemon_program;
};

absl::StatusOr<ExitCode> RunMachineUpgrade(Session& session, const MachineUpgradeFlags& flags) {
  const std::string& path = flags.daemon_program;
  UC_ASSIGN_OR_RETURN(const auto program,
                      DaemonProgram::Load(path.empty() ? "" : session.PathOf(path)));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto upgrades,
                      PlanUpgrades(*client, session.target().connections, flags.machines, program,
                                   session.cancellation()));
  if (upgrades.empty()) {
    session.out() << "Nothing to do: the build " << program.build << " runs already.\n";
    return kDone;
  }
  const std::string names = absl::StrJoin(
      upgrades, ", ",
      [](std::string* text, const MachineUpgrade& one) { text->append(one.machine.name()); });
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Upgrade ", names, " to ", program.path, ", one at a time?")));
  for (size_t i = 1; i < upgrades.size(); ++i) {
    UC_RETURN_IF_ERROR(Annotate(CheckUpgrade(upgrades[i], program, session.cancellation()),
                                upgrades[i].machine.name()));
  }
  bool begun = false;
  for (const MachineUpgrade& upgrade : upgrades) {
    const std::string& name = upgrade.machine.name();
    const auto on_progress = [&](const std::string& step) {
      begun = true;
      session.Progress(absl::StrCat(name, ": ", step));
    };
    const absl::Status status = Annotate(
        UpgradeMachine(*client, upgrade, program, on_progress, session.cancellation()), name);
    if (!status.ok() && !begun) return status;
    if (!status.ok()) {
      return session.PartlyDone(
          status.message(), "No later machine was touched. The same command goes on from here.");
    }
    session.out() << Printable(name) << " runs the build " << upgrade.build << ".\n" << std::flush;
  }
  return kDone;
}

}  // namespace

void DeclareMachineUpgrade(Syntax parent) {
  auto [command, flags] =
      parent.Command("upgrade", "Replace the machines' daemons, one at a time", RunMachineUpgrade);
  command.Examples({"uc machine upgrade", "uc machine upgrade m1 --ucd ./ucd"});
  command.Many("MACHINE", "", flags.machines, "Only these");
  DeclareDaemonProgram(command, flags.daemon_program);
  command.Yes();
}

}  // namespace uc::cli
