// The commands that act on a host: machine init, add and reset, cluster restore and ctx add.
#include <unistd.h>

#include <ostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/backup.h"
#include "client/contexts.h"
#include "client/events.h"
#include "client/machines.h"
#include "client/setup.h"
#include "client/upkeep.h"
#include "proto/convert.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/commands.h"
#include "tools/uc/commands/cluster/passphrase.h"

namespace uc::cli {
namespace {

absl::StatusOr<Connection> ConnectionTo(const Session& session, const NewMachine& machine) {
  UC_ASSIGN_OR_RETURN(Connection connection, machine.target == "local"
                                                 ? Connection::Local()
                                                 : Connection::Parse(machine.target));
  const std::string& key = machine.ssh_key_file;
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
  options.set_spot(machine.spot);
  UC_RETURN_IF_ERROR(ReadMachineLabels(machine.labels, *options.mutable_labels()));
  return options;
}

// `cluster` completes the question "Make HOST the machine NAME of ...?".
absl::StatusOr<SetupOptions> SetupOptionsOf(Session& session, const NewMachine& machine,
                                            const std::string& cluster) {
  SetupOptions options = {.dial = {.accept_new_host_key = true},
                          .config_path = session.settings().config_path};
  UC_ASSIGN_OR_RETURN(options.connection, ConnectionTo(session, machine));
  UC_ASSIGN_OR_RETURN(options.machine, OptionsOf(machine));
  options.install = !machine.no_install;
  if (!machine.daemon_program.empty())
    options.daemon_program = session.PathOf(machine.daemon_program);
  options.approve = [&session, cluster, target = machine.target](
                        const v1::Machine& candidate, const std::vector<std::string>& missing) {
    if (!missing.empty())
      session.Progress(absl::StrCat("To install on ", target, ": ", absl::StrJoin(missing, ", ")));
    return session.Confirm(
        absl::StrCat("Make ", target, " the machine ", candidate.name(), " of ", cluster, "?"));
  };
  options.on_progress = [&session](const std::string& step) { session.Progress(step); };
  return options;
}

void ShowResult(Session& session, const SetupResult& result) {
  session.console().out << Printable(absl::StrCat(
                               result.machine.name(),
                               result.already_member ? " was already" : " is now",
                               " in the cluster, with the subnet ", result.machine.subnet(), "."))
                        << "\n";
  if (result.already_member)
    session.console().out << "Its settings are as they were; `uc machine update` changes them.\n";
}

absl::StatusOr<SetupOptions> FounderOptionsOf(Session& session, const NewMachine& machine,
                                              const std::string& cluster) {
  if (!session.flags().settings.connect.empty()) {
    return absl::InvalidArgumentError("--connect has no use here: this makes a new cluster");
  }
  UC_ASSIGN_OR_RETURN(SetupOptions options, SetupOptionsOf(session, machine, cluster));
  options.context = session.settings().context;
  return options;
}

void ShowFounded(Session& session, const SetupResult& result) {
  ShowResult(session, result);
  session.console().out << "The current context is " << Printable(result.context) << ".\n";
}

absl::StatusOr<v1::Backup> OpenBackup(Session& session, const RestoreCommand& command) {
  const std::string path = session.PathOf(command.file);
  std::string passphrase;
  if (!command.passphrase_file.empty()) {
    UC_ASSIGN_OR_RETURN(passphrase, ReadPassphrase(session, command.passphrase_file));
  }
  absl::StatusOr<v1::Backup> backup = LoadBackup(path, passphrase);
  if (!absl::IsUnauthenticated(backup.status())) return backup;
  UC_ASSIGN_OR_RETURN(passphrase, Annotate(AskPassphrase(session, "The backup's passphrase"),
                                           command.file + " is encrypted"));
  return LoadBackup(path, passphrase);
}

void MentionWebhooks(Session& session, Client& client) {
  const auto list = Webhooks(client).List(session.cancellation());
  if (!list.ok() || list->webhooks().empty() || !list->webhooks(0).off()) return;
  session.console().out << "Its webhooks are off. To post to them: uc cluster set --webhooks on\n";
}

// Running a drill's command again without --drill makes it the real thing.
absl::Status EndDrill(Session& session, Client& client) {
  UC_ASSIGN_OR_RETURN(const auto cluster, client.GetCluster(session.cancellation()));
  if (!cluster.settings().policy().drill()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(session.Confirm("End the drill, and start the backup's services?"));
  v1::Policy policy;
  policy.set_drill(false);
  return Upkeep(client).SetPolicy(policy, session.cancellation()).status();
}

}  // namespace

absl::StatusOr<ExitCode> Execute(Session& session, const InitMachineCommand& command) {
  UC_ASSIGN_OR_RETURN(const SetupOptions options,
                      FounderOptionsOf(session, command.machine, "a new cluster"));
  UC_ASSIGN_OR_RETURN(const SetupResult result,
                      InitCluster(options, command.network, session.cancellation()));
  ShowFounded(session, result);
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

absl::StatusOr<ExitCode> Execute(Session& session, const RestoreCommand& command) {
  UC_ASSIGN_OR_RETURN(const v1::Backup backup, OpenBackup(session, command));
  const std::string made =
      absl::FormatTime("%Y-%m-%d %H:%M UTC", FromProto(backup.made_at()), absl::UTCTimeZone());
  UC_ASSIGN_OR_RETURN(SetupOptions options, FounderOptionsOf(session, command.machine,
                                                             "the cluster as it was at " + made));
  options.drill = command.drill;
  UC_ASSIGN_OR_RETURN(const SetupResult result,
                      RestoreCluster(options, backup, session.cancellation()));
  ShowFounded(session, result);
  UC_ASSIGN_OR_RETURN(Client* const client, session.SwitchTo(result.context));
  MentionWebhooks(session, *client);
  if (command.drill) {
    UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
    if (!cluster.settings().policy().drill()) {
      return absl::FailedPreconditionError(
          "that host has a real restore of this backup already; for a drill, use another host");
    }
    session.console().out << "This is a drill, so no service was started.\n"
                             "  To start one project, in its folder: uc deploy\n"
                             "  To start them all, run the same command without --drill.\n"
                             "  To go back to another cluster: uc ctx use\n";
    return kDone;
  }
  if (result.already_member) UC_RETURN_IF_ERROR(EndDrill(session, *client));
  session.console().out << "The backup's machines are evicted.\n"
                           "  To take one over, with its volumes: uc machine add USER@HOST\n"
                           "  To drop one, once the services run: uc machine rm MACHINE\n";
  const auto restorations = PlanRestorations(*client, session.cancellation());
  if (restorations.ok()) return Restore(session, *restorations);
  session.Warn(absl::StrCat("no service was started: ", restorations.status().message(),
                            ". Run the same command again to finish."));
  return kUnfinished;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ResetMachineCommand& command) {
  const std::string& target = command.machine.target;
  SetupOptions options = {.config_path = session.settings().config_path};
  UC_ASSIGN_OR_RETURN(options.connection, ConnectionTo(session, command.machine));
  options.approve = [&](const v1::Machine& machine, const std::vector<std::string>& /*missing*/) {
    return session.Confirm(absl::StrCat(
        "Remove the cluster's containers, keys and state from ", target,
        machine.name().empty() ? "" : " (" + machine.name() + ")", "? Images and volumes stay.",
        machine.voter() ? " It is a voter: if its cluster runs, `uc machine rm` is safer." : ""));
  };
  UC_ASSIGN_OR_RETURN(const SetupResult result, ResetMachine(options, session.cancellation()));
  std::ostream& out = session.console().out;
  out << Printable(target) << " is in no cluster" << (result.already_member ? " now.\n" : ".\n");
  if (result.already_member && !result.machine.name().empty()) {
    out << "If its cluster still runs, tell it: uc machine rm " << Printable(result.machine.name())
        << "\n";
    if (result.machine.voter())
      out << "It was a voter. If that is refused, run first: uc cluster recover --lost "
          << Printable(result.machine.name()) << "\n";
  }
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const AddContextCommand& command) {
  UC_ASSIGN_OR_RETURN(const Connection connection, ConnectionTo(session, command.machine));
  UC_ASSIGN_OR_RETURN(const std::string name,
                      AddContext(session.settings().config_path, command.name, connection,
                                 {.accept_new_host_key = true}, session.cancellation()));
  UC_RETURN_IF_ERROR(session.SwitchTo(name).status());
  std::ostream& out = session.console().out;
  out << "The current context is " << Printable(name) << ", with the connections:\n";
  for (const Connection& one : session.target().connections)
    out << "  " << Printable(one.ToString()) << "\n";
  return kDone;
}

}  // namespace uc::cli
