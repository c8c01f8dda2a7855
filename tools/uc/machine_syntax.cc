// The flags of the commands for machines, the cluster and contexts.
#include "tools/uc/commands.h"
#include "tools/uc/framework/syntax.h"

namespace uc::cli {
namespace {

void AddTarget(Syntax app, NewMachine& machine) {
  app.Text("TARGET", "", machine.target, "[ssh://][USER@]HOST[:PORT], local or unix://PATH")
      .Required();
  app.Name("-i,--ssh-key", "FILE", machine.ssh_key_file, "The private key for ssh");
}

void AddDaemonProgram(Syntax app, std::string& path) {
  app.Name("--ucd", "FILE", path, "The daemon to copy (default: beside uc, or on PATH)");
}

void AddNewMachine(Syntax app, NewMachine& machine) {
  AddTarget(app, machine);
  app.Name("-n,--name", "NAME", machine.name, "The machine's name (default: its host name)");
  app.Name("--public-ip", "auto|none|IP", machine.public_ip, "Its address on the internet");
  app.List("--wg-endpoint", "IP[:PORT]", machine.wireguard_endpoints,
           "Where other machines reach it")
      .Commas();
  app.Number("--wg-port", machine.wireguard_port, "WireGuard's UDP port (default 51820)");
  app.Number("--wg-mtu", machine.wireguard_mtu, "The mesh's MTU on this machine");
  app.Flag("--no-caddy", machine.no_caddy, "Serve no HTTP ingress on it");
  app.List("--label", "KEY=VALUE", machine.labels, "A label, for placement");
  app.Flag("--spot", machine.spot, "It may be taken away, and so is the last to get a vote");
  app.Flag("--no-install", machine.no_install, "Install nothing: ucd runs there already");
  AddDaemonProgram(app, machine.daemon_program);
  app.Yes();
}

void AddMachineChanges(Syntax parent) {
  auto [rename_app, rename] = parent.Command<UpdateMachineCommand>("rename", "Rename a machine");
  rename_app.Examples({"uc machine rename m1 paris-1"});
  DeclareMachine(rename_app, rename.machine);
  rename_app.Text("NAME", "", rename.name, "Its new name").Required();
  rename_app.Yes();

  auto [app, update] = parent.Command<UpdateMachineCommand>(
      "update", "Change a machine's name, addresses or labels");
  app.Examples({"uc machine update m1 --label disk=ssd"});
  DeclareMachine(app, update.machine);
  app.Text("--name", "NAME", update.name, "Its new name");
  app.Text("--public-ip", "none|IP", update.public_ip, "Its address on the internet");
  app.List("--wg-endpoint", "IP[:PORT]", update.wireguard_endpoints,
           "Where other machines reach it")
      .Commas();
  app.List("--label", "KEY=VALUE", update.labels, "Set a label, for placement");
  app.List("--label-rm", "KEY", update.removed_labels, "Remove a label");
  app.Flag("--spot", update.spot, "It may be taken away, and so is the last to get a vote")
      .Excludes(app.Flag("--no-spot", update.no_spot, "It is no spot machine"));
  app.Yes();

  auto [rejoin_app, rejoin] =
      parent.Command<RejoinCommand>("rejoin", "Take back a machine that a recovery evicted");
  rejoin_app.Examples({"uc machine rejoin m3"});
  DeclareMachine(rejoin_app, rejoin.machine);
  rejoin_app.Yes();

  auto [upgrade_app, upgrade] =
      parent.Command<UpgradeCommand>("upgrade", "Replace the machines' daemons, one at a time");
  upgrade_app.Examples({"uc machine upgrade", "uc machine upgrade m1 --ucd ./ucd"});
  upgrade_app.Many("MACHINE", "", upgrade.machines, "Only these");
  AddDaemonProgram(upgrade_app, upgrade.daemon_program);
  upgrade_app.Yes();
}

void AddMachineRemovals(Syntax parent) {
  auto [rm, remove] = parent.Command<RemoveMachineCommand>("rm", "Drain a machine, and remove it");
  rm.Examples({"uc machine rm m3", "uc machine rm m3 --move-volumes"});
  DeclareMachine(rm, remove.machine);
  rm.Flag("--no-reset", remove.no_reset, "Leave its containers and files as they are");
  rm.Flag("--move-volumes", remove.move_volumes, "Take its volumes to other machines")
      .Excludes(rm.Flag("--no-drain", remove.no_drain,
                        "Remove it at once, and replace its replicas afterwards"));
  rm.Yes();

  auto [app, reset] =
      parent.Command<ResetMachineCommand>("reset", "Clear a host whose cluster is gone");
  app.Examples({"uc machine reset root@203.0.113.12"});
  AddTarget(app, reset.machine);
  app.Yes();
}

void AddMachineInspections(Syntax parent) {
  parent.Command<LatencyCommand>("rtt", "Time round trips between machines")
      .first.Examples({"uc machine rtt"})
      .Format();

  auto [app, logs] = parent.Command<MachineLogsCommand>("logs", "Print the machines' own logs");
  app.Examples({"uc machine logs -m m1 -f", "uc machine logs --program etcd -n 20"});
  app.MachineFilter(logs.machines);
  app.Number("-n,--tail", logs.tail, "Lines from the end of each (default 100)");
  app.Flag("-f,--follow", logs.follow, "Keep printing new lines");
  app.Choice("--program", {"ucd", "etcd", "caddy", "wireguard-go"}, logs.program,
             "Whose log (default ucd)");
  app.Format();
}

}  // namespace

void DeclareMachine(Syntax app, std::string& machine) {
  app.Text("MACHINE", "", machine, "Its name or id").Required();
}

void DeclareMachineCommands(Syntax parent) {
  auto [init_app, init] =
      parent.Command<InitMachineCommand>("init", "Make a new cluster of one machine");
  init_app.Examples({"uc machine init root@203.0.113.10",
                     "uc machine init -c staging -i ~/.ssh/staging admin@203.0.113.20"});
  AddNewMachine(init_app, init.machine);
  init_app.Name("--network", "CIDR", init.network, "The mesh (default 10.210.0.0/16)");
  init_app.Flag("--no-dns", init.no_dns, "Reserve no domain (always so; see `uc dns`)");

  auto [add_app, add] = parent.Command<AddMachineCommand>("add", "Join a machine to the cluster");
  add_app.Examples({"uc machine add root@203.0.113.11 --name m2"});
  AddNewMachine(add_app, add.machine);

  parent.Command<ListMachinesCommand>("ls", "List machines")
      .first.Examples({"uc machine ls"})
      .Format();
  AddMachineChanges(parent);
  AddMachineRemovals(parent);
  AddMachineInspections(parent);
}

void DeclareClusterCommands(Syntax parent) {
  auto [app, recover] = parent.Command<RecoverCommand>(
      "recover", "Take changes again after too many machines were lost");
  app.Examples({"uc cluster recover --lost m2,m3"});
  app.Many("--lost", "MACHINE", recover.lost, "The machines to go on without").Commas();
  app.DryRun("Show what would happen and stop");
  app.Yes();

  auto repair_app =
      parent.Command<RepairStoreCommand>("repair", "Mend values of the store that cannot be read")
          .first;
  repair_app.Examples({"uc cluster repair --dry-run"});
  repair_app.DryRun("List the values and stop");
  repair_app.Yes();

  auto [backup_app, backup] =
      parent.Command<BackupCommand>("backup", "Save the cluster's projects and keys");
  backup_app.Examples({"uc cluster backup cluster.backup"});
  backup_app.Name("FILE", "", backup.file, "Where to; - or nothing for stdout");
  backup_app
      .Name("--passphrase-file", "FILE", backup.passphrase_file,
            "Encrypt it with the passphrase in this file; - for stdin")
      .Excludes(backup_app.Flag("--ask-passphrase", backup.ask_passphrase,
                                "Encrypt it with a passphrase that you type"));
  backup_app.Yes();

  auto [restore_app, restore] =
      parent.Command<RestoreCommand>("restore", "Make a cluster of one machine from a backup");
  restore_app.Examples({"uc cluster restore cluster.backup root@203.0.113.30"});
  restore_app.Text("FILE", "", restore.file, "From `uc cluster backup`").Required();
  restore_app.Name("--passphrase-file", "FILE", restore.passphrase_file,
                   "Holds the backup's passphrase, which is otherwise asked for; - for stdin");
  restore_app.Flag("--drill", restore.drill, "Rehearse: start no service until asked");
  AddNewMachine(restore_app, restore.machine);
}

void DeclareMeshCommands(Syntax parent) {
  auto [app, show] = parent.Command<ShowMeshCommand>("show", "Show each machine's links");
  app.Examples({"uc wg show -m m1"});
  app.MachineFilter(show.machines);
  app.Format();
}

void DeclareDnsCommands(Syntax parent) {
  auto [app, set] = parent.Command<SetDomainCommand>("set", "Set the cluster's domain");
  app.Examples({"uc dns set apps.example.com"});
  app.Text("DOMAIN", "", set.domain, "Such as apps.example.com; \"\" for none").Required();
  app.Yes();
  parent.Command<ShowDomainCommand>("show", "Print the cluster's domain")
      .first.Examples({"uc dns show"})
      .Format();
  DeclareReserveCommands(parent);
}

void DeclareContextCommands(Syntax parent) {
  parent.Command<ListContextsCommand>("ls", "List contexts").first.Examples({"uc ctx ls"}).Format();
  parent.Command<ShowContextCommand>("show", "Print the context in use")
      .first.Examples({"uc ctx show"})
      .Format();
  auto [app, use] = parent.Command<UseContextCommand>("use", "Make a context the current one");
  app.Examples({"uc ctx use staging"});
  app.Text("NAME", "", use.name, "The context (default: pick from a list)");
  app.Yes();
  parent.Runs<UseContextCommand>();

  auto [connection_app, connection] =
      parent.Command<UseConnectionCommand>("connection", "Choose the connection to try first");
  connection_app.Examples({"uc ctx connection"});
  connection_app.Text("ADDRESS", "", connection.address,
                      "As in `uc ctx ls` (default: pick from a list)");
  connection_app.Yes();

  auto [add_app, add] =
      parent.Command<AddContextCommand>("add", "Save a context from one machine of a cluster");
  add_app.Examples({"uc ctx add root@203.0.113.10 --name prod"});
  AddTarget(add_app, add.machine);
  add_app.Name("-n,--name", "NAME", add.name, "The context's name");
  add_app.Yes();
}

}  // namespace uc::cli
