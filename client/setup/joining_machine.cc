#include "client/setup/joining_machine.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "resolver/machine_settings.h"
#include "resolver/names.h"
#include "resolver/quote.h"

namespace uc {
namespace {

absl::StatusOr<HostDemands> DemandsOf(const v1::MachineOptions& options,
                                      const std::optional<std::string>& network) {
  if (!options.name().empty()) UC_RETURN_IF_ERROR(ValidateMachineName(options.name()));
  HostDemands demands = {.wireguard_port = options.wireguard_port(),
                         .ingress = !options.no_ingress()};
  if (demands.wireguard_port == 0) demands.wireguard_port = kDefaultWireguardPort;
  if (!network) return demands;
  UC_ASSIGN_OR_RETURN(demands.network, ParseClusterNetwork(*network));
  return demands;
}

absl::Status Refusal(const std::string& address, const std::vector<std::string>& obstacles) {
  return absl::FailedPreconditionError(
      absl::StrCat(address, " cannot be set up:", obstacles.size() == 1 ? " " : "\n  ",
                   absl::StrJoin(obstacles, "\n  ")));
}

std::vector<std::string> Lacks(const HostFacts& host, bool ingress) {
  std::vector<std::string> names = Installation{.needs = FindNeeds(host, ingress, {})}.Missing();
  if (!host.has.contains("ucd")) names.emplace_back("ucd");
  return names;
}

}  // namespace

absl::Status Newcomer::Reach() {
  const Connection& connection = options_.connection;
  if (!connection.ssh.empty() || connection.IsLocal()) {
    UC_ASSIGN_OR_RETURN(shell_, HostShell::Open(connection, options_.dial, cancellation_));
  }
  client_ = std::make_unique<Client>(ClientOptions{
      .connections = {connection}, .dial = shell_ == nullptr ? options_.dial : shell_->dial()});
  absl::Status status = Describe();
  // The host has no daemon or no Docker yet. Prepare installs both.
  const bool curable = absl::IsUnavailable(status) || absl::IsFailedPrecondition(status);
  return shell_ != nullptr && curable ? absl::OkStatus() : status;
}

absl::Status Newcomer::Prepare(const std::optional<std::string>& network) {
  if (shell_ == nullptr || described_.has_cluster()) return absl::OkStatus();
  const std::string address = options_.connection.ToString();
  UC_ASSIGN_OR_RETURN(const HostDemands demands, DemandsOf(options_.machine, network));
  UC_ASSIGN_OR_RETURN(HostFacts host, Annotate(InspectHost(*shell_), "checking " + address));
  std::vector<std::string> obstacles = FindObstacles(host, demands);
  if (const auto lacks = Lacks(host, demands.ingress); !options_.install && !lacks.empty()) {
    obstacles.push_back(absl::StrCat("it lacks ", absl::StrJoin(lacks, ", "),
                                     "; install that, or leave out --no-install"));
  }
  if (!obstacles.empty()) return Refusal(address, obstacles);
  if (!options_.install) return described_.has_machine() ? absl::OkStatus() : Describe();
  UC_RETURN_IF_ERROR(Install(std::move(host)));
  return Describe();
}

absl::Status Newcomer::Approve() { return Approve(described_.machine(), {}); }

absl::Status Newcomer::Describe() {
  UC_ASSIGN_OR_RETURN(described_, client_->Describe(options_.machine, cancellation_));
  return absl::OkStatus();
}

absl::Status Newcomer::Approve(const v1::Machine& machine,
                               const std::vector<std::string>& missing) {
  if (std::exchange(approved_, true) || !options_.approve) return absl::OkStatus();
  return options_.approve(machine, missing);
}

absl::Status Newcomer::Install(HostFacts host) {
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
  if (installation.host.daemon_sha256 != program.sha256) missing.emplace_back("ucd");
  UC_RETURN_IF_ERROR(Approve(candidate, missing));
  absl::Status status = InstallOnHost(*shell_, installation, program, options_.on_progress);
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(address, ": ", status.message(),
                       "\nIt has joined nothing. The same command goes on from here.")};
}

}  // namespace uc
