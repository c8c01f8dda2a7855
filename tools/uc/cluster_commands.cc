// machine init and add, and the cluster's domain.
#include <unistd.h>

#include <filesystem>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "client/setup.h"
#include "resolver/validate.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"

namespace uc::cli {
namespace {

// A saved path has to work from any folder.
std::string Anchored(const Session& session, const std::string& path) {
  return (std::filesystem::absolute(session.console().working_folder) / path).lexically_normal();
}

absl::StatusOr<Connection> ConnectionTo(const Session& session, const NewMachine& machine) {
  UC_ASSIGN_OR_RETURN(Connection connection, Connection::Parse(machine.target));
  const std::string& key = machine.ssh_key_file;
  if (connection.ssh.empty()) {
    if (!key.empty()) return absl::InvalidArgumentError("--ssh-key has no use with unix://");
    connection.unix_socket = Anchored(session, connection.unix_socket);
  } else if (absl::StartsWith(key, "~")) {
    connection.ssh_key_file = key;  // ssh expands it.
  } else if (!key.empty()) {
    connection.ssh_key_file = Anchored(session, key);
    if (access(connection.ssh_key_file.c_str(), R_OK) != 0) return ErrnoError("--ssh-key " + key);
  }
  return connection;
}

absl::StatusOr<v1::MachineOptions> OptionsOf(const NewMachine& machine) {
  if (machine.wireguard_port && (*machine.wireguard_port == 0 || *machine.wireguard_port > 65535)) {
    return absl::InvalidArgumentError("--wg-port: port numbers go from 1 to 65535");
  }
  v1::MachineOptions options;
  options.set_name(machine.name);
  options.set_public_ip(machine.public_ip);
  options.mutable_wireguard_endpoints()->Add(machine.wireguard_endpoints.begin(),
                                             machine.wireguard_endpoints.end());
  options.set_wireguard_port(machine.wireguard_port.value_or(0));
  options.set_wireguard_mtu(machine.wireguard_mtu.value_or(0));
  options.set_no_ingress(machine.no_caddy);
  return options;
}

// `cluster` completes the question "Make HOST the machine NAME of ...?".
absl::StatusOr<SetupOptions> SetupOptionsOf(Session& session, const NewMachine& machine,
                                            const std::string& cluster) {
  SetupOptions options = {.dial = {.accept_new_host_key = true},
                          .config_path = session.settings().config_path};
  UC_ASSIGN_OR_RETURN(options.connection, ConnectionTo(session, machine));
  UC_ASSIGN_OR_RETURN(options.machine, OptionsOf(machine));
  options.approve = [&session, cluster, target = machine.target](const v1::Machine& candidate) {
    UC_RETURN_IF_ERROR(session.Confirm(
        absl::StrCat("Make ", target, " the machine ", candidate.name(), " of ", cluster, "?")));
    session.console().err << "Setting up " << Printable(candidate.name()) << "\n" << std::flush;
    return absl::OkStatus();
  };
  return options;
}

void ShowResult(Session& session, const SetupResult& result) {
  session.console().out << Printable(absl::StrCat(
                               result.machine.name(),
                               result.already_member ? " was already" : " is now",
                               " in the cluster, with the subnet ", result.machine.subnet(), "."))
                        << "\n";
}

}  // namespace

absl::StatusOr<ExitCode> Execute(Session& session, const InitMachineCommand& command) {
  if (!session.flags().settings.connect.empty()) {
    return absl::InvalidArgumentError(
        "--connect has no use with `machine init`, which makes a new cluster");
  }
  UC_ASSIGN_OR_RETURN(SetupOptions options,
                      SetupOptionsOf(session, command.machine, "a new cluster"));
  options.context = session.settings().context;
  UC_ASSIGN_OR_RETURN(const SetupResult result,
                      InitCluster(options, command.network, session.cancellation()));
  ShowResult(session, result);
  session.console().out << "The current context is " << Printable(result.context) << ".\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const AddMachineCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(
      SetupOptions options,
      SetupOptionsOf(session, command.machine, "the cluster " + session.target().Name()));
  options.context = session.target().context;
  UC_ASSIGN_OR_RETURN(const SetupResult result,
                      AddMachine(*client, options, session.cancellation()));
  ShowResult(session, result);
  if (result.context.empty()) session.Warn("with --connect, no context gets the new connection");
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const SetDomainCommand& command) {
  const std::string domain = absl::AsciiStrToLower(absl::StripSuffix(command.domain, "."));
  if (!command.domain.empty()) UC_RETURN_IF_ERROR(ValidateHostname(domain));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& old = cluster.settings().domain();
  if (old != domain) {
    UC_RETURN_IF_ERROR(session.Confirm(
        absl::StrCat("Change the domain of ", session.target().Name(), " from ",
                     old.empty() ? "none" : old, " to ", domain.empty() ? "none" : domain, "?")));
    UC_RETURN_IF_ERROR(client->SetDomain(domain, session.cancellation()));
  }
  std::ostream& out = session.console().out;
  if (domain.empty()) {
    out << "The cluster has no domain.\n";
  } else {
    out << "The cluster's domain is " << domain << ". Point *." << domain << " at its machines.\n";
  }
  if (old != domain && !old.empty())
    out << "Services keep their hostnames until their next deploy.\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowDomainCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& domain = cluster.settings().domain();
  if (session.flags().json) {
    session.console().out << DomainJson(domain);
  } else if (domain.empty()) {
    session.console().err << "The cluster has no domain. Set one with `uc dns set DOMAIN`.\n";
  } else {
    session.console().out << Printable(domain) << "\n";
  }
  return kDone;
}

}  // namespace uc::cli
