// uc-lab runs a real cluster on one Linux host. See docs/development/lab.md.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "base/status.h"
#include "tools/uc-lab/enter.h"
#include "tools/uc-lab/lab.h"
#include "tools/uc-lab/lifecycle.h"
#include "tools/uc-lab/network.h"
#include "tools/uc-lab/processes.h"
#include "tools/uc-lab/services.h"

namespace uc::lab {
namespace {

constexpr int kUsageExitCode = 2;

struct Arguments {
  UpOptions up;
  std::string format = "table";
  std::string host;
  std::string only;
  std::string action;
  std::vector<std::string> words;
};

void DeclareUp(CLI::App& app, UpOptions& options) {
  CLI::App* up = app.add_subcommand("up", "Start the machines, a client and a registry");
  up->add_option("--machines", options.machines, "How many machines (default 3)")
      ->check(CLI::Range(1, kMaxMachines));
  up->add_flag("--bare", options.bare, "Start only Docker and sshd; form no cluster");
  const std::map<std::string, DockerKind> kinds = {{"system", DockerKind::kSystem},
                                                   {"current", DockerKind::kCurrent},
                                                   {"mixed", DockerKind::kMixed}};
  up->add_option_function<std::string>(
        "--docker", [&options, kinds](const std::string& kind) { options.docker = kinds.at(kind); },
        "This host's Docker (default), a current one, or both")
      ->check(CLI::IsMember(kinds))
      ->envname("UC_LAB_DOCKER");
  up->add_option("--disk-size", options.disk_bytes, "Cap each machine's data disk, as in 500M")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->check([](const std::string& bytes) {
        return std::stoull(bytes) < (16U << 20) ? "the least is 16M" : "";
      })
      ->type_name("SIZE");
  up->add_flag("--keep-on-failure", options.keep_on_failure, "Keep a lab that fails to start");
}

void DeclareCommands(CLI::App& app, Arguments& arguments) {
  app.require_subcommand(1);
  DeclareUp(app, arguments.up);
  app.add_subcommand("status", "List the hosts and their addresses")
      ->add_option("--format", arguments.format)
      ->check(CLI::IsMember({"table", "json"}));

  CLI::App* run = app.add_subcommand("run", "Run a command on a host: run HOST -- COMMAND...");
  run->add_option("HOST", arguments.host, "client, or a machine")->required();
  run->footer("The command follows a --, as in: uc-lab run client -- uc ls");

  CLI::App* kill =
      app.add_subcommand("kill", "SIGKILL a machine or the client, containers included");
  kill->add_option("MACHINE", arguments.host)->required();
  kill->add_option("--only", arguments.only, "Kill this process alone")
      ->check(CLI::IsMember({"ucd", "etcd", "haproxy", "caddy", "dns", "dockerd"}));

  app.add_subcommand("start", "Boot a machine again, or start what is missing on it")
      ->add_option("MACHINE", arguments.host)
      ->required();
  app.add_subcommand("partition", "Cut machines off from the others, but not from the client")
      ->add_option("MACHINE", arguments.words)
      ->required();
  app.add_subcommand("heal", "Undo every partition");
  app.add_subcommand("registry", "Stop or start the registry")
      ->add_option("ACTION", arguments.action)
      ->required()
      ->check(CLI::IsMember({"stop", "start"}));
  app.add_subcommand("down", "Remove the lab");
}

absl::Status Kill(const Lab& lab, const Arguments& arguments) {
  if (arguments.host == lab.client().name && arguments.only.empty()) return KillInit(lab.client());
  UC_ASSIGN_OR_RETURN(const Host machine, lab.FindMachine(arguments.host));
  if (arguments.only.empty()) return KillInit(machine);
  // The daemon starts its DNS process as `/proc/self/exe dns`.
  if (arguments.only == "dns") return KillProgram(machine, {"exe", "dns"});
  return KillProgram(machine, {arguments.only, arguments.only == "ucd" ? "serve" : ""});
}

absl::Status Start(const Lab& lab, const std::string& name) {
  UC_ASSIGN_OR_RETURN(const Host host, lab.FindHost(name));
  return StartHosts(lab, {host});
}

absl::Status PartitionByName(const Lab& lab, const std::vector<std::string>& names) {
  std::vector<Host> machines;
  for (const std::string& name : names) {
    UC_ASSIGN_OR_RETURN(Host machine, lab.FindMachine(name));
    machines.push_back(std::move(machine));
  }
  return Partition(lab, machines);
}

absl::Status SwitchRegistry(const Lab& lab, const std::string& action) {
  if (action == "start") return StartHosts(lab, {lab.registry()});
  const absl::Status killed = KillProgram(lab.registry(), {kRegistryProgram});
  return absl::IsNotFound(killed) ? absl::OkStatus() : killed;
}

absl::Status Manage(Lab& lab, const std::string& command, const Arguments& arguments) {
  if (command == "down") return Down(lab);
  UC_RETURN_IF_ERROR(command == "up" ? Up(lab, arguments.up) : lab.Load());
  if (command == "kill") return Kill(lab, arguments);
  if (command == "start") return Start(lab, arguments.host);
  if (command == "partition") return PartitionByName(lab, arguments.words);
  if (command == "heal") return Heal(lab);
  if (command == "registry") return SwitchRegistry(lab, arguments.action);
  std::cout << (arguments.format == "json" ? StatusJson(lab) : StatusTable(lab));
  return absl::OkStatus();
}

absl::StatusOr<int> Execute(const std::string& command, const Arguments& arguments) {
  if (geteuid() != 0) return absl::PermissionDeniedError("the lab needs root: run it with sudo");
  UC_ASSIGN_OR_RETURN(Lab lab, Lab::FromEnvironment());
  if (command != "run") {
    UC_RETURN_IF_ERROR(Manage(lab, command, arguments));
    return 0;
  }
  UC_RETURN_IF_ERROR(lab.Load());
  UC_ASSIGN_OR_RETURN(const Host host, lab.FindHost(arguments.host));
  return RunAsCaller(host, arguments.words);
}

// Takes the command of `run` out of `argv`, since CLI11 would read "[a,b]" in it as a list.
std::vector<std::string> TakeCommand(int& argc, char** argv) {
  if (argc < 2 || std::string(argv[1]) != "run") return {};
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string("--"));
  argc = static_cast<int>(dashes - argv);
  return {dashes == end ? end : dashes + 1, end};
}

int Main(int argc, char** argv) {
  CLI::App app("A real uc cluster on this host. UC_LAB names the lab.", "uc-lab");
  Arguments arguments = {.words = TakeCommand(argc, argv)};
  DeclareCommands(app, arguments);
  try {
    app.parse(argc, argv);
    if (app.got_subcommand("run") && arguments.words.empty()) {
      throw CLI::RequiredError("-- COMMAND");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageExitCode;
  }
  const absl::StatusOr<int> code = Execute(app.get_subcommands().front()->get_name(), arguments);
  if (!code.ok()) std::cerr << "uc-lab: " << code.status().message() << "\n";
  return code.value_or(1);
}

}  // namespace
}  // namespace uc::lab

int main(int argc, char** argv) { return uc::lab::Main(argc, argv); }
