// Replaces the machines' daemons, one at a time. Containers and the ingress keep running meanwhile.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/daemon_program.h"
#include "client/setup.h"

namespace uc {

struct MachineUpgrade {
  v1::Machine machine;
  Connection connection;
  // The build that the machine is to run, which depends on its CPU.
  std::string build;
};

// Returns the machines that run another build than DaemonProgram::For gives for their CPU. It
// considers `machines`, or every active machine if that list is empty. It fails if such a machine
// is down and was not named, or if `connections` gives no shell on it. It changes nothing.
absl::StatusOr<std::vector<MachineUpgrade>> PlanUpgrades(
    Client& cluster, const std::vector<Connection>& connections,
    const std::vector<std::string>& machines, const DaemonProgram& program,
    const Cancellation& cancellation = Cancellation::Never());

// Makes the checks of the host with which UpgradeMachine begins, and changes nothing. Call it for
// every machine first, so that an unfit host does not leave the cluster half upgraded.
absl::Status CheckUpgrade(const MachineUpgrade& upgrade, const DaemonProgram& program,
                          const Cancellation& cancellation = Cancellation::Never());

// Installs the program, and returns once the cluster has quorum and sees the machine up with the
// new build.
absl::Status UpgradeMachine(Client& cluster, const MachineUpgrade& upgrade,
                            const DaemonProgram& program, const OnProgress& on_progress = {},
                            const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
