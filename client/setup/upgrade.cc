#include "client/upgrade.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/host_setup/host_checks.h"
#include "base/status.h"
#include "client/machines.h"
#include "client/setup/install.h"
#include "resolver/platforms.h"

namespace uc {
namespace {

constexpr absl::Duration kReturnTimeout = absl::Seconds(90);
constexpr absl::Duration kPollInterval = absl::Milliseconds(300);

// Returns "" if no daemon answers on the connection.
std::string MachineIdAt(const Connection& connection, const DialOptions& dial,
                        const Cancellation& cancellation) {
  const auto cluster = Client({.connections = {connection}, .dial = dial}).GetCluster(cancellation);
  return cluster.ok() ? cluster->machine().id() : "";
}

std::vector<Connection> ShellConnections(std::vector<Connection> connections,
                                         const Cancellation& cancellation) {
  std::erase_if(connections,
                [](const Connection& one) { return one.ssh.empty() && !one.IsLocal(); });
  for (Connection& one : connections) {
    if (one.machine_id.empty()) one.machine_id = MachineIdAt(one, {}, cancellation);
  }
  return connections;
}

absl::StatusOr<MachineUpgrade> UpgradeOf(const MachineEntry& entry,
                                         const std::vector<Connection>& connections, bool named) {
  const v1::Machine& machine = entry.machine();
  if ((!entry.up() && !named) || machine.membership() != v1::Machine::MEMBERSHIP_ACTIVE) {
    return absl::FailedPreconditionError(absl::StrCat(
        machine.name(), " is not up; bring it back, or name only the other machines",
        named
            ? ""
            : "\nIf it runs but its daemon does not start: uc machine upgrade " + machine.name()));
  }
  const auto way = std::ranges::find(connections, machine.id(), &Connection::machine_id);
  if (way != connections.end()) return MachineUpgrade{machine, *way};
  return absl::FailedPreconditionError(
      absl::StrCat("there is no SSH connection to ", machine.name(),
                   "; save one with `uc ctx add USER@HOST`, or name only the other machines"));
}

absl::Status CheckReturned(Client& cluster, Client& upgraded, const std::string& machine_id,
                           const std::string& build, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(auto list, cluster.ListMachines(cancellation));
  // The old daemons may be unable to follow the store, so the upgraded one is asked too.
  if (!list.quorum()) {
    UC_ASSIGN_OR_RETURN(list, upgraded.ListMachines(cancellation));
  }
  UC_ASSIGN_OR_RETURN(const MachineEntry entry, FindMachine(list, machine_id));
  if (!entry.up()) return absl::UnavailableError(entry.problem());
  if (!list.quorum()) return absl::UnavailableError("the cluster has no quorum");
  if (entry.machine().daemon_build() == build) return absl::OkStatus();
  return absl::UnavailableError("it does not report the new build");
}

absl::StatusOr<Installation> PlanUpgradeOn(HostShell& shell, const v1::Machine& machine,
                                           const DaemonProgram& program) {
  UC_ASSIGN_OR_RETURN(HostFacts host, InspectHost(shell.ScriptRunner()));
  UC_RETURN_IF_ERROR(
      RefuseHost("it cannot be upgraded", FindVersionProblems(host, machine.ingress())));
  return PlanInstallation(shell, std::move(host), program, machine.ingress());
}

}  // namespace

absl::StatusOr<std::vector<MachineUpgrade>> PlanUpgrades(Client& cluster,
                                                         const std::vector<Connection>& connections,
                                                         const std::vector<std::string>& machines,
                                                         const DaemonProgram& program,
                                                         const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto list, cluster.ListMachines(cancellation));
  std::set<std::string> named;
  for (const std::string& name : machines) {
    UC_ASSIGN_OR_RETURN(const MachineEntry entry, FindMachine(list, name));
    named.insert(entry.machine().id());
  }
  const std::vector<Connection> shells = ShellConnections(connections, cancellation);
  std::vector<MachineUpgrade> upgrades;
  std::map<std::string, std::string> build_by_platform = {{"", program.build}};
  for (const MachineEntry& entry : list.machines()) {
    const v1::Machine& machine = entry.machine();
    const bool wanted = named.empty() ? machine.membership() == v1::Machine::MEMBERSHIP_ACTIVE
                                      : named.contains(machine.id());
    // A daemon that is too old to start, or to follow the store, has not recorded its build.
    const bool in_doubt = !named.empty() && (!entry.up() || !entry.problem().empty());
    if (!wanted) continue;
    std::string& build = build_by_platform[machine.platform()];
    if (build.empty()) {
      UC_ASSIGN_OR_RETURN(
          const DaemonProgram fitting,
          Annotate(program.For(ArchitectureIn(machine.platform())), machine.name()));
      build = fitting.build;
    }
    if (machine.daemon_build() == build && !in_doubt) continue;
    UC_ASSIGN_OR_RETURN(upgrades.emplace_back(), UpgradeOf(entry, shells, !named.empty()));
    upgrades.back().build = build;
  }
  // If every voter is up, quorum is missing only because the daemons cannot use the store, and an
  // upgrade may fix that.
  const bool voters_up = std::ranges::all_of(list.machines(), [](const MachineEntry& entry) {
    return entry.up() || !entry.machine().voter();
  });
  if (upgrades.empty() || list.quorum() || voters_up) return upgrades;
  return absl::FailedPreconditionError(
      "the cluster has no quorum; for the way out, see: uc machine ls");
}

absl::Status CheckUpgrade(const MachineUpgrade& upgrade, const DaemonProgram& program,
                          const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto shell, HostShell::Open(upgrade.connection, {}, cancellation));
  return PlanUpgradeOn(*shell, upgrade.machine, program).status();
}

absl::Status UpgradeMachine(Client& cluster, const MachineUpgrade& upgrade,
                            const DaemonProgram& program, const OnProgress& on_progress,
                            const Cancellation& cancellation) {
  const v1::Machine& machine = upgrade.machine;
  UC_ASSIGN_OR_RETURN(const auto shell, HostShell::Open(upgrade.connection, {}, cancellation));
  // If no daemon answers, the saved connection is trusted to lead to the right machine.
  if (const std::string id = MachineIdAt(upgrade.connection, shell->dial(), cancellation);
      !id.empty() && id != machine.id()) {
    return absl::FailedPreconditionError(
        absl::StrCat(machine.name(), " does not answer at ", upgrade.connection.ToString()));
  }
  UC_ASSIGN_OR_RETURN(const Installation installation, PlanUpgradeOn(*shell, machine, program));
  UC_RETURN_IF_ERROR(InstallOnHost(*shell, installation, on_progress));
  Client upgraded({.connections = {upgrade.connection}, .dial = shell->dial()});
  for (const absl::Time deadline = absl::Now() + kReturnTimeout;;) {
    absl::Status status =
        CheckReturned(cluster, upgraded, machine.id(), installation.program.build, cancellation);
    if (status.ok() || absl::Now() > deadline) return Annotate(status, "it has not come back");
    if (!cancellation.Sleep(kPollInterval)) return absl::CancelledError("interrupted");
  }
}

}  // namespace uc
