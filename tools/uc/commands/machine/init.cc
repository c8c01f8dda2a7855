// `uc machine init` makes a new cluster of one machine.
#include "tools/uc/commands/machine/setup.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct MachineInitFlags {
  SetupFlags machine;
  std::string network;
  // The flag is accepted for compatibility: no domain is ever reserved here.
  bool no_dns = false;
};

absl::StatusOr<ExitCode> RunMachineInit(Session& session, const MachineInitFlags& flags) {
  UC_ASSIGN_OR_RETURN(const SetupOptions options,
                      FirstMachineOptionsOf(session, flags.machine, "a new cluster"));
  UC_ASSIGN_OR_RETURN(const SetupResult result,
                      InitCluster(options, flags.network, session.cancellation()));
  ShowNewCluster(session, result);
  return kDone;
}

}  // namespace

void DeclareMachineInit(Syntax parent) {
  auto [command, flags] =
      parent.Command("init", "Make a new cluster of one machine", RunMachineInit);
  command.CreatesContext();
  command.Examples({"uc machine init root@203.0.113.10",
                    "uc machine init -c staging -i ~/.ssh/staging admin@203.0.113.20"});
  DeclareSetupFlags(command, flags.machine);
  command.Name("--network", "CIDR", flags.network, "The mesh (default 10.210.0.0/16)");
  command.Flag("--no-dns", flags.no_dns, "Reserve no domain (always so; see `uc dns`)");
}

}  // namespace uc::cli
