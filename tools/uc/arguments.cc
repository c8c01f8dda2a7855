// The only file that includes CLI11, which is slow to compile.
#include "tools/uc/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <list>
#include <ostream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/uc/text.h"

namespace uc::cli {
namespace {

using CLI::App;
using Words = std::vector<std::string>;

// CLI11 takes the next argument as the value of `--flag=`. A NUL, which no argument can hold,
// stands in for the empty value while it parses.
void MarkEmptyValue(std::string& argument) {
  if (absl::StartsWith(argument, "--") && argument.find('=') == argument.size() - 1) {
    argument.push_back('\0');
  }
}

std::string Unmarked(std::string word) {
  if (!word.empty() && word.back() == '\0') word.pop_back();
  return word;
}

std::string FlagName(const std::string& word) { return word.substr(0, word.find('=')); }

bool IsFlag(const std::string& word) { return word.size() > 1 && word.front() == '-'; }

CLI::Option* AddValue(App& app, const std::string& names, const std::string& value_name,
                      const std::string& help, const std::function<void(const std::string&)>& set) {
  return app.add_option_function<std::string>(names, set, help)
      ->type_name(value_name)
      ->transform(Unmarked);
}

template <typename Target>
CLI::Option* AddText(App& app, const std::string& names, const std::string& value_name,
                     Target& target, const std::string& help) {
  return AddValue(app, names, value_name, help,
                  [&target](const std::string& text) { target = text; });
}

// An empty value, as from a shell variable that is not set, must not select the default.
void AddName(App& app, const std::string& names, const std::string& value_name, std::string& target,
             const std::string& help) {
  AddValue(app, names, value_name, help, [&target, names](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(names, "the value is empty");
    target = text;
  });
}

void AddChoice(App& app, const std::string& names, const Words& choices, const std::string& help,
               const std::function<void(const std::string&)>& set) {
  AddValue(app, names, absl::StrJoin(choices, "|"), help, [=](const std::string& text) {
    if (std::find(choices.begin(), choices.end(), text) == choices.end()) {
      throw CLI::ValidationError(
          names, absl::StrCat("\"", text, "\" is not one of ", absl::StrJoin(choices, ", ")));
    }
    set(text);
  });
}

void AddChoice(App& app, const std::string& names, const Words& choices, std::string& target,
               const std::string& help) {
  AddChoice(app, names, choices, help, [&target](const std::string& text) { target = text; });
}

void AddNumber(App& app, const std::string& name, std::optional<uint32_t>& target,
               const std::string& help) {
  AddValue(app, name, "N", help, [&target, name](const std::string& text) {
    if (!absl::SimpleAtoi(text, &target.emplace())) {
      throw CLI::ValidationError(name, absl::StrCat("\"", text, "\" is not a whole number from 0"));
    }
  });
}

// A flag that may be repeated, with one value each time.
CLI::Option* AddList(App& app, const std::string& names, const std::string& value_name,
                     Words& target, const std::string& help) {
  return app.add_option(names, target, help)
      ->type_name(value_name)
      ->allow_extra_args(false)
      ->transform(Unmarked);
}

// The commands and their flags.
class Grammar {
 public:
  Grammar() {
    root_.require_subcommand(0, 1);
    root_.get_formatter()->column_width(36);
    root_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    root_.group("Commands");
    AddGlobalFlags(root_);
    AddDeploy();
    AddServiceCommands(root_);
    AddServiceCommands(AddGroup("service", "Run, list and remove services"));
    AddMachineCommands(AddGroup("machine", "Make a cluster, and look after its machines"));
    AddClusterCommands(AddGroup("cluster", "Back up, restore and recover the cluster"));
    AddMeshCommands(AddGroup("wg", "The WireGuard mesh between the machines"));
    AddDnsCommands(AddGroup("dns", "The domain under which services are published"));
    AddContextCommands(AddGroup("ctx", "The clusters in the config file"));
    AddFormat(AddCommand<VersionCommand>(root_, "version", "Print this program's version").first);
  }

  // Throws CLI::ParseError.
  Invocation Parse(Words arguments) {
    std::for_each(arguments.begin(), arguments.end(), MarkEmptyValue);
    std::reverse(arguments.begin(), arguments.end());
    root_.parse(arguments);
    const App& chosen = Chosen();
    for (auto& [app, command] : commands_) {
      if (app != &chosen) continue;
      if (auto* run = std::get_if<RunCommand>(&command)) TakeImageAndCommand(chosen, *run);
      return {.command = command, .flags = flags_};
    }
    throw CLI::RequiredError("a command");
  }

  // The innermost command that the arguments named.
  const App& Chosen() const {
    const App* app = &root_;
    while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
    return *app;
  }

  // Such as "uc machine ls".
  std::string ChosenName() const {
    std::string name;
    for (const App* app = &Chosen(); app != nullptr; app = app->get_parent()) {
      name.insert(0, name.empty() ? app->get_name() : app->get_name() + " ");
    }
    return name;
  }

  bool WantsCommand() const { return !Chosen().get_subcommands({}).empty(); }

  std::string Help() const { return root_.help(); }

  // A word that nothing took explains more than what CLI11 says is missing because of it.
  std::string Explain(const CLI::ParseError& error) const {
    const Words left = root_.remaining(/*recurse=*/true);
    if (left.empty()) return error.what();
    if (IsFlag(left.front())) return "unknown flag " + FlagName(left.front());
    if (Chosen().get_prefix_command()) return error.what();
    return absl::StrCat(WantsCommand() ? "unknown command \"" : "unexpected argument \"",
                        left.front(), "\"");
  }

 private:
  // As in `docker run`, the words after the image are the container's.
  static void TakeImageAndCommand(const App& app, RunCommand& run) {
    Words words = app.remaining();
    std::transform(words.begin(), words.end(), words.begin(), Unmarked);
    if (words.empty() || IsFlag(words.front())) throw CLI::RequiredError("IMAGE");
    run.image = words.front();
    auto first = words.begin() + 1;
    if (first != words.end() && *first == "--") {
      ++first;
    } else if (first != words.end() && IsFlag(*first) &&
               app.get_option_no_throw(FlagName(*first)) != nullptr) {
      throw CLI::ValidationError(absl::StrCat(
          FlagName(*first), " comes after the image: move it before, or, if it is meant for the ",
          "container, put -- after the image"));
    }
    run.command.assign(first, words.end());
  }

  // Every command has its own copy of these, so that they work before it and after.
  void AddGlobalFlags(App& app) {
    Settings& settings = flags_.settings;
    AddName(app, "--connect", "TARGET", settings.connect,
            "Use [ssh://][USER@]HOST[:PORT] or unix://PATH in place of a context");
    AddName(app, "-c,--context", "NAME", settings.context,
            app.get_name() == "init" || app.get_name() == "restore" ? "Name the new context"
                                                                    : "Use this context");
    AddName(app, "--config,--uncloud-config", "FILE", settings.config_path,
            "The config file (default ~/.config/uc/config.yaml)");
  }

  App& AddSubcommand(App& parent, const std::string& name, const std::string& help) {
    App& app = *parent.add_subcommand(name, help);
    app.require_subcommand(0, 1);
    AddGlobalFlags(app);
    return app;
  }

  App& AddGroup(const std::string& name, const std::string& help) {
    return AddSubcommand(root_, name, help);
  }

  template <typename T>
  std::pair<App&, T&> AddCommand(App& parent, const std::string& name, const std::string& help) {
    App& app = AddSubcommand(parent, name, help);
    return {app, std::get<T>(commands_.emplace_back(&app, T()).second)};
  }

  void AddFormat(App& app) {
    AddChoice(app, "-o,--format", {"text", "json"}, "How to print the result",
              [this](const std::string& format) { flags_.json = format == "json"; });
  }

  void AddYes(App& app) { app.add_flag("-y,--yes", flags_.yes, "Do not ask"); }

  void AddPlanFlags(App& app) {
    AddYes(app);
    app.add_flag("--dry-run", flags_.dry_run, "Show the plan and stop");
    AddFormat(app);
  }

  void AddDeploy() {
    auto [app, deploy] = AddCommand<DeployCommand>(root_, "deploy", "Deploy a Compose project");
    app.add_option("SERVICE", deploy.services, "Deploy only these")->type_name("");
    AddList(app, "-f,--file", "FILE", deploy.files, "A Compose file, or - for stdin");
    AddList(app, "-p,--profile", "NAME", deploy.profiles, "Enable a profile")->delimiter(',');
    AddList(app, "--env-file", "FILE", deploy.env_files, "Read variables from this, not .env");
    AddName(app, "--project-name", "NAME", deploy.project, "The project's name");
    app.add_flag("--pull", deploy.pull, "Drop the pins, and ask the registries again");
    AddPlanFlags(app);
  }

  void AddRun(App& parent) {
    auto [app, run] = AddCommand<RunCommand>(parent, "run", "Run an image as a new service");
    app.prefix_command();
    app.footer("After the options: IMAGE [--] [COMMAND...]");
    AddName(app, "-n,--name", "NAME", run.name, "The service's name (default: from the image)");
    AddName(app, "--project-name", "NAME", run.project, "Its project (default: default)");
    AddList(app, "-p,--publish", "PORT", run.ports,
            "[HOSTNAME:]PORT/http[s], or [IP:]HOST_PORT:PORT[/udp]@host")
        ->delimiter(',');
    AddList(app, "-e,--env", "VAR[=VALUE]", run.environment, "VAR alone takes its value from here");
    AddList(app, "-m,--machine", "NAME", run.machines, "Run only on these")->delimiter(',');
    AddText(app, "-u,--user", "USER[:GROUP]", run.user, "The container's user");
    AddChoice(app, "--mode", {"replicated", "global"}, run.mode, "global is one on each machine");
    AddNumber(app, "--replicas", run.replicas, "How many containers (default 1)");
    AddChoice(app, "--pull", {"always", "missing", "never"}, run.pull_policy,
              "When to ask the registry (default missing)");
    AddText(app, "--cpu", "CORES", run.cpus, "A limit such as 0.5");
    AddText(app, "--memory", "SIZE", run.memory, "A limit such as 512m");
    AddText(app, "--shm-size", "SIZE", run.shm_size, "The size of /dev/shm");
    AddList(app, "--ulimit", "TYPE=SOFT[:HARD]", run.ulimits, "Such as nofile=4096")
        ->delimiter(',');
    AddText(app, "--entrypoint", "PROGRAM", run.entrypoint,
            "In place of the image's; \"\" for none");
    app.add_flag("--privileged", run.privileged, "Give it all of the machine's powers");
    AddPlanFlags(app);
  }

  void AddServiceCommands(App& parent) {
    AddRun(parent);

    auto [ls, services] = AddCommand<ListServicesCommand>(parent, "ls", "List services");
    AddName(ls, "--project-name", "NAME", services.project, "Only this project's");
    AddFormat(ls);

    auto [ps, replicas] = AddCommand<ListReplicasCommand>(parent, "ps", "List replicas");
    AddName(ps, "--project-name", "NAME", replicas.project, "Only this project's");
    AddChoice(ps, "-s,--sort", {"service", "machine", "health"}, replicas.sort, "The order");
    AddFormat(ps);

    auto [rm, remove] = AddCommand<RemoveCommand>(parent, "rm", "Remove services");
    rm.add_option("SERVICE", remove.services, "NAME or NAME.PROJECT")->type_name("")->required();
    AddPlanFlags(rm);
  }

  static void AddTarget(App& app, NewMachine& machine) {
    AddText(app, "TARGET", "", machine.target, "[ssh://][USER@]HOST[:PORT], local or unix://PATH")
        ->required();
    AddName(app, "-i,--ssh-key", "FILE", machine.ssh_key_file, "The private key for ssh");
  }

  static void AddMachine(App& app, std::string& machine) {
    AddText(app, "MACHINE", "", machine, "Its name or id")->required();
  }

  static void AddDaemonProgram(App& app, std::string& path) {
    AddName(app, "--ucd", "FILE", path, "The daemon to copy (default: beside uc, or on PATH)");
  }

  static void AddMachineFilter(App& app, Words& machines) {
    AddList(app, "-m,--machine", "NAME", machines, "Only these machines")->delimiter(',');
  }

  void AddNewMachine(App& app, NewMachine& machine) {
    AddTarget(app, machine);
    AddName(app, "-n,--name", "NAME", machine.name, "The machine's name (default: its host name)");
    AddName(app, "--public-ip", "auto|none|IP", machine.public_ip, "Its address on the internet");
    AddList(app, "--wg-endpoint", "IP[:PORT]", machine.wireguard_endpoints,
            "Where other machines reach it")
        ->delimiter(',');
    AddNumber(app, "--wg-port", machine.wireguard_port, "WireGuard's UDP port (default 51820)");
    AddNumber(app, "--wg-mtu", machine.wireguard_mtu, "The mesh's MTU on this machine");
    app.add_flag("--no-caddy", machine.no_caddy, "Serve no HTTP ingress on it");
    app.add_flag("--no-install", machine.no_install, "Install nothing: ucd runs there already");
    AddDaemonProgram(app, machine.daemon_program);
    AddYes(app);
  }

  void AddMachineCommands(App& parent) {
    auto [init_app, init] =
        AddCommand<InitMachineCommand>(parent, "init", "Make a new cluster of one machine");
    AddNewMachine(init_app, init.machine);
    AddName(init_app, "--network", "CIDR", init.network, "The mesh (default 10.210.0.0/16)");
    init_app.add_flag("--no-dns")->description("Reserve no domain (always so; see `uc dns set`)");

    auto [add_app, add] =
        AddCommand<AddMachineCommand>(parent, "add", "Join a machine to the cluster");
    AddNewMachine(add_app, add.machine);

    AddFormat(AddCommand<ListMachinesCommand>(parent, "ls", "List machines").first);
    AddMachineChanges(parent);
    AddMachineRemovals(parent);
    AddMachineInspections(parent);
  }

  void AddMachineChanges(App& parent) {
    auto [rename_app, rename] =
        AddCommand<UpdateMachineCommand>(parent, "rename", "Rename a machine");
    AddMachine(rename_app, rename.machine);
    AddText(rename_app, "NAME", "", rename.name, "Its new name")->required();
    AddYes(rename_app);

    auto [app, update] =
        AddCommand<UpdateMachineCommand>(parent, "update", "Change a machine's name or addresses");
    AddMachine(app, update.machine);
    AddText(app, "--name", "NAME", update.name, "Its new name");
    AddText(app, "--public-ip", "none|IP", update.public_ip, "Its address on the internet");
    AddList(app, "--wg-endpoint", "IP[:PORT]", update.wireguard_endpoints,
            "Where other machines reach it")
        ->delimiter(',');
    AddYes(app);

    auto [rejoin_app, rejoin] =
        AddCommand<RejoinCommand>(parent, "rejoin", "Take back a machine that a recovery evicted");
    AddMachine(rejoin_app, rejoin.machine);
    AddYes(rejoin_app);

    auto [upgrade_app, upgrade] = AddCommand<UpgradeCommand>(
        parent, "upgrade", "Replace the machines' daemons, one at a time");
    upgrade_app.add_option("MACHINE", upgrade.machines, "Only these")->type_name("");
    AddDaemonProgram(upgrade_app, upgrade.daemon_program);
    AddYes(upgrade_app);
  }

  void AddMachineRemovals(App& parent) {
    auto [rm, remove] =
        AddCommand<RemoveMachineCommand>(parent, "rm", "Remove a machine, and move its replicas");
    AddMachine(rm, remove.machine);
    rm.add_flag("--no-reset", remove.no_reset, "Leave its containers and files as they are");
    AddYes(rm);

    auto [app, reset] =
        AddCommand<ResetMachineCommand>(parent, "reset", "Clear a host whose cluster is gone");
    AddTarget(app, reset.machine);
    AddYes(app);
  }

  void AddMachineInspections(App& parent) {
    AddFormat(AddCommand<LatencyCommand>(parent, "rtt", "Time round trips between machines").first);

    auto [app, logs] =
        AddCommand<MachineLogsCommand>(parent, "logs", "Print the machines' own logs");
    AddMachineFilter(app, logs.machines);
    AddNumber(app, "-n,--tail", logs.tail, "Lines from the end of each (default 100)");
    app.add_flag("-f,--follow", logs.follow, "Keep printing new lines");
    AddChoice(app, "--program", {"ucd", "etcd", "caddy", "wireguard-go"}, logs.program,
              "Whose log (default ucd)");
    AddFormat(app);
  }

  void AddClusterCommands(App& parent) {
    auto [app, recover] = AddCommand<RecoverCommand>(
        parent, "recover", "Take changes again after too many machines were lost");
    app.add_option("--lost", recover.lost, "The machines to go on without")
        ->type_name("MACHINE")
        ->transform(Unmarked)
        ->delimiter(',');
    app.add_flag("--dry-run", flags_.dry_run, "Show what would happen and stop");
    AddYes(app);

    auto [backup_app, backup] =
        AddCommand<BackupCommand>(parent, "backup", "Save the cluster's projects and keys");
    AddName(backup_app, "FILE", "", backup.file, "Where to; - or nothing for stdout");
    AddYes(backup_app);

    auto [restore_app, restore] = AddCommand<RestoreCommand>(
        parent, "restore", "Make a cluster of one machine from a backup");
    AddText(restore_app, "FILE", "", restore.file, "From `uc cluster backup`")->required();
    AddNewMachine(restore_app, restore.machine);
  }

  void AddMeshCommands(App& parent) {
    auto [app, show] = AddCommand<ShowMeshCommand>(parent, "show", "Show each machine's links");
    AddMachineFilter(app, show.machines);
    AddFormat(app);
  }

  void AddDnsCommands(App& parent) {
    auto [app, set] = AddCommand<SetDomainCommand>(parent, "set", "Set the cluster's domain");
    AddText(app, "DOMAIN", "", set.domain, "Such as apps.example.com; \"\" for none")->required();
    AddYes(app);
    AddFormat(AddCommand<ShowDomainCommand>(parent, "show", "Print the cluster's domain").first);
  }

  void AddContextCommands(App& parent) {
    AddFormat(AddCommand<ListContextsCommand>(parent, "ls", "List contexts").first);
    AddFormat(AddCommand<ShowContextCommand>(parent, "show", "Print the context in use").first);
    auto [app, use] =
        AddCommand<UseContextCommand>(parent, "use", "Make a context the current one");
    AddText(app, "NAME", "", use.name, "The context (default: pick from a list)");
    AddYes(app);
    commands_.emplace_back(&parent, UseContextCommand());

    auto [connection_app, connection] = AddCommand<UseConnectionCommand>(
        parent, "connection", "Choose the connection to try first");
    AddText(connection_app, "ADDRESS", "", connection.address,
            "As in `uc ctx ls` (default: pick from a list)");
    AddYes(connection_app);

    auto [add_app, add] = AddCommand<AddContextCommand>(
        parent, "add", "Save a context from one machine of a cluster");
    AddTarget(add_app, add.machine);
    AddName(add_app, "-n,--name", "NAME", add.name, "The context's name");
    AddYes(add_app);
  }

  App root_{"Deploys containers to a cluster of your own machines.", "uc"};
  CommonFlags flags_;
  // A list, because the flags point into its items.
  std::list<std::pair<const App*, Command>> commands_;
};

// `uc help ps` and `uc --version`, as people try them.
void RewriteHabits(Words& arguments) {
  if (arguments.empty()) return;
  if (arguments.front() == "--version") arguments.front() = "version";
  if (arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
}

}  // namespace

std::variant<Invocation, ExitCode> ParseArguments(Words arguments, const Console& console) {
  RewriteHabits(arguments);
  Grammar grammar;
  try {
    return grammar.Parse(std::move(arguments));
  } catch (const CLI::CallForHelp&) {
    console.out << grammar.Help();
    return kDone;
  } catch (const CLI::ParseError& error) {
    console.err << "Error: " << Printable(grammar.Explain(error)) << "\n";
    if (grammar.WantsCommand()) {
      console.err << "\n" << grammar.Help();
    } else {
      console.err << "See `" << grammar.ChosenName() << " --help`.\n";
    }
    return kUsage;
  }
}

}  // namespace uc::cli
