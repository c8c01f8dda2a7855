#include "tools/uc/commands/machine/setup.h"

#include <unistd.h>

#include "tools/uc/commands/machine/machine_flags.h"

namespace uc::cli {
namespace {

absl::StatusOr<v1::MachineOptions> MachineOptionsOf(const SetupFlags& flags) {
  if (flags.wireguard_port && (*flags.wireguard_port == 0 || *flags.wireguard_port > 65535)) {
    return absl::InvalidArgumentError("--wg-port: port numbers go from 1 to 65535");
  }
  v1::MachineOptions options;
  options.set_name(flags.name);
  options.set_public_ip(flags.public_ip);
  options.mutable_wireguard_endpoints()->Add(flags.wireguard_endpoints.begin(),
                                             flags.wireguard_endpoints.end());
  options.set_wireguard_port(flags.wireguard_port.value_or(0));
  options.set_wireguard_mtu(flags.wireguard_mtu.value_or(0));
  options.set_no_ingress(flags.no_ingress);
  options.set_spot(flags.spot);
  UC_RETURN_IF_ERROR(ReadMachineLabels(flags.labels, *options.mutable_labels()));
  return options;
}

}  // namespace

void DeclareHostFlags(Syntax command, HostFlags& flags) {
  command.Text("TARGET", "", flags.target, "[ssh://][USER@]HOST[:PORT], local or unix://PATH")
      .Required();
  command.Name("-i,--ssh-key", "FILE", flags.ssh_key_file, "The private key for ssh");
}

void DeclareSetupFlags(Syntax command, SetupFlags& flags) {
  DeclareHostFlags(command, flags.host);
  command.Name("-n,--name", "NAME", flags.name, "The machine's name (default: its host name)");
  command.Name("--public-ip", "auto|none|IP", flags.public_ip, "Its address on the internet");
  command
      .List("--wg-endpoint", "IP[:PORT]", flags.wireguard_endpoints,
            "Where other machines reach it")
      .Commas();
  command.Number("--wg-port", flags.wireguard_port, "WireGuard's UDP port (default 51820)");
  command.Number("--wg-mtu", flags.wireguard_mtu, "The mesh's MTU on this machine");
  command.Flag("--no-ingress,--no-caddy", flags.no_ingress, "Serve no HTTP ingress on it");
  command.List("--label", "KEY=VALUE", flags.labels, "A label, for placement");
  command.Flag("--spot", flags.spot, "It may be taken away, and so is the last to get a vote");
  command.Flag("--no-install", flags.no_install, "Install nothing: ucd runs there already");
  DeclareDaemonProgram(command, flags.daemon_program);
  command.Yes();
}

absl::StatusOr<Connection> ConnectionTo(const Session& session, const HostFlags& flags) {
  UC_ASSIGN_OR_RETURN(Connection connection, flags.target == "local"
                                                 ? Connection::Local()
                                                 : Connection::Parse(flags.target));
  const std::string& key = flags.ssh_key_file;
  if (connection.ssh.empty()) {
    if (!key.empty()) return absl::InvalidArgumentError("--ssh-key has no use without SSH");
    connection.unix_socket = session.PathOf(connection.unix_socket);
  } else if (absl::StartsWith(key, "~")) {
    connection.ssh_key_file = key;  // ssh expands it.
  } else if (!key.empty()) {
    connection.ssh_key_file = session.PathOf(key);
    if (access(connection.ssh_key_file.c_str(), R_OK) != 0) return ErrnoError("--ssh-key " + key);
  }
  return connection;
}

absl::StatusOr<SetupOptions> SetupOptionsOf(Session& session, const SetupFlags& flags,
                                            const std::string& cluster) {
  SetupOptions options = {.dial = {.accept_new_host_key = true},
                          .config_path = session.settings().config_path};
  UC_ASSIGN_OR_RETURN(options.connection, ConnectionTo(session, flags.host));
  UC_ASSIGN_OR_RETURN(options.machine, MachineOptionsOf(flags));
  options.install = !flags.no_install;
  if (!flags.daemon_program.empty()) options.daemon_program = session.PathOf(flags.daemon_program);
  options.approve = [&session, cluster, target = flags.host.target](
                        const v1::Machine& candidate, const std::vector<std::string>& missing) {
    if (!missing.empty())
      session.Progress(absl::StrCat("To install on ", target, ": ", absl::StrJoin(missing, ", ")));
    return session.Confirm(
        absl::StrCat("Make ", target, " the machine ", candidate.name(), " of ", cluster, "?"));
  };
  options.on_progress = [&session](const std::string& step) { session.Progress(step); };
  return options;
}

absl::StatusOr<SetupOptions> FirstMachineOptionsOf(Session& session, const SetupFlags& flags,
                                                   const std::string& cluster) {
  if (!session.flags().settings.connect.empty()) {
    return absl::InvalidArgumentError("--connect has no use here: this makes a new cluster");
  }
  UC_ASSIGN_OR_RETURN(SetupOptions options, SetupOptionsOf(session, flags, cluster));
  options.context = session.settings().context;
  return options;
}

void ShowJoined(Session& session, const SetupResult& result) {
  session.out() << Printable(absl::StrCat(
                       result.machine.name(), result.already_member ? " was already" : " is now",
                       " in the cluster, with the subnet ", result.machine.subnet(), "."))
                << "\n";
  if (result.already_member)
    session.out() << "Its settings are as they were; `uc machine update` changes them.\n";
}

void ShowNewCluster(Session& session, const SetupResult& result) {
  ShowJoined(session, result);
  session.out() << "The current context is " << Printable(result.context) << ".\n";
}

}  // namespace uc::cli
