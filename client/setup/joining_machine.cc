#include "client/setup/joining_machine.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/host_setup/host_checks.h"
#include "base/status.h"
#include "client/setup/install.h"
#include "resolver/machine_settings.h"
#include "resolver/names.h"

namespace uc {
namespace {

absl::StatusOr<HostRequirements> RequirementsOf(const v1::MachineOptions& options,
                                                const std::optional<std::string>& network) {
  if (!options.name().empty()) UC_RETURN_IF_ERROR(ValidateMachineName(options.name()));
  HostRequirements required = {.wireguard_port = options.wireguard_port(),
                               .ingress = !options.no_ingress()};
  if (required.wireguard_port == 0) required.wireguard_port = kDefaultWireguardPort;
  if (!network) return required;
  UC_ASSIGN_OR_RETURN(required.network, ParseClusterNetwork(*network));
  return required;
}

std::vector<std::string> MissingPrograms(const HostFacts& host, bool ingress) {
  std::vector<std::string> names;
  for (const HostDependency& need : FindMissingDependencies(host, ingress, {})) {
    if (!need.optional) names.push_back(need.what);
  }
  if (!host.has.contains("ucd")) names.emplace_back("ucd");
  return names;
}

}  // namespace

absl::Status JoiningMachine::Connect() {
  const Connection& connection = options_.connection;
  if (!connection.ssh.empty() || connection.IsLocal()) {
    UC_ASSIGN_OR_RETURN(shell_, HostShell::Open(connection, options_.dial, cancellation_));
    machine_options_.set_dialed_address(shell_->DialedAddress());
  }
  client_ = std::make_unique<Client>(ClientOptions{
      .connections = {connection}, .dial = shell_ == nullptr ? options_.dial : shell_->dial()});
  absl::Status status = Describe();
  // The host has no daemon or no Docker yet. Prepare installs both.
  const bool installable = absl::IsUnavailable(status) || absl::IsFailedPrecondition(status);
  return shell_ != nullptr && installable ? absl::OkStatus() : status;
}

absl::Status JoiningMachine::Prepare(const std::optional<std::string>& network) {
  if (shell_ == nullptr || described_.has_cluster()) return absl::OkStatus();
  const std::string address = options_.connection.ToString();
  UC_ASSIGN_OR_RETURN(const HostRequirements required, RequirementsOf(options_.machine, network));
  UC_ASSIGN_OR_RETURN(HostFacts host,
                      Annotate(InspectHost(shell_->ScriptRunner()), "checking " + address));
  std::vector<std::string> problems = FindHostProblems(host, required);
  if (const auto lacks = MissingPrograms(host, required.ingress);
      !options_.install && !lacks.empty()) {
    problems.push_back(absl::StrCat("it lacks ", absl::StrJoin(lacks, ", "),
                                    "; install that, or leave out --no-install"));
  }
  UC_RETURN_IF_ERROR(RefuseHost(address + " cannot be set up", problems));
  if (!options_.install) return described_.has_machine() ? absl::OkStatus() : Describe();
  UC_RETURN_IF_ERROR(Install(std::move(host)));
  return Describe();
}

absl::Status JoiningMachine::Approve() { return Approve(described_.machine(), {}); }

absl::Status JoiningMachine::Describe() {
  UC_ASSIGN_OR_RETURN(described_, client_->Describe(machine_options_, cancellation_));
  return absl::OkStatus();
}

absl::Status JoiningMachine::Approve(const v1::Machine& machine,
                                     const std::vector<std::string>& missing) {
  if (std::exchange(approved_, true) || !options_.approve) return absl::OkStatus();
  return options_.approve(machine, missing);
}

absl::Status JoiningMachine::Install(HostFacts host) {
  const std::string address = options_.connection.ToString();
  v1::Machine candidate;
  candidate.set_name(options_.machine.name().empty()
                         ? ToDnsLabel(host.name.substr(0, host.name.find('.')))
                         : options_.machine.name());
  UC_ASSIGN_OR_RETURN(const DaemonProgram program, DaemonProgram::Load(options_.daemon_program));
  UC_ASSIGN_OR_RETURN(
      const Installation installation,
      Annotate(PlanInstallation(*shell_, std::move(host), program, !options_.machine.no_ingress()),
               address + " cannot be set up"));
  std::vector<std::string> missing = installation.Missing();
  if (installation.host.daemon_sha256 != installation.program.sha256) missing.emplace_back("ucd");
  UC_RETURN_IF_ERROR(Approve(candidate, missing));
  absl::Status status = InstallOnHost(*shell_, installation, options_.on_progress);
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(address, ": ", status.message(),
                       "\nIt has joined nothing. The same command goes on from here.")};
}

}  // namespace uc
