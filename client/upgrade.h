// Replaces the machines' daemons, one at a time. Containers and the ingress run on meanwhile.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/setup/install.h"

namespace uc {

struct MachineUpgrade {
  v1::Machine machine;
  Connection connection;
};

// Those of `machines`, or with none of all active machines, that run another build. It is an error
// if one is down and not named, or `connections` has no way to a shell on it. Changes nothing.
absl::StatusOr<std::vector<MachineUpgrade>> PlanUpgrades(
    Client& cluster, const std::vector<Connection>& connections,
    const std::vector<std::string>& machines, const DaemonProgram& program,
    const Cancellation& cancellation = Cancellation::Never());

// Returns once the cluster has quorum and sees the machine up with the new build.
absl::Status UpgradeMachine(Client& cluster, const MachineUpgrade& upgrade,
                            const DaemonProgram& program, const OnProgress& on_progress = {},
                            const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
