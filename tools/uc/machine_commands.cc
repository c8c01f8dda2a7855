// machine rename, update, rm, rejoin and upgrade.
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "client/contexts.h"
#include "client/machines.h"
#include "client/upgrade.h"
#include "resolver/machine_settings.h"
#include "tools/uc/apply.h"
#include "tools/uc/commands.h"

namespace uc::cli {
namespace {

absl::StatusOr<v1::Machine> LookUp(Session& session, const std::string& name) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const MachineEntry entry, FindMachine(list, name));
  return entry.machine();
}

std::string PublicIpOf(const v1::Machine& machine) {
  return machine.public_ip().empty() ? "none" : machine.public_ip();
}

absl::Status ReadLabels(const UpdateMachineCommand& command, v1::UpdateMachineRequest& request) {
  for (const std::string& label : command.labels) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(label, absl::MaxSplits('=', 1));
    UC_RETURN_IF_ERROR(Annotate(ValidateMachineLabel(parts.first, parts.second), "--label"));
    (*request.mutable_set_labels())[parts.first] = parts.second;
  }
  for (const std::string& key : command.removed_labels) {
    UC_RETURN_IF_ERROR(Annotate(ValidateMachineLabel(key, ""), "--label-rm"));
    if (request.set_labels().contains(key)) {
      return absl::InvalidArgumentError("the label " + key + " is both set and removed");
    }
    request.add_remove_labels(key);
  }
  return absl::OkStatus();
}

std::string LabelsAfter(v1::Machine machine, const v1::UpdateMachineRequest& request) {
  for (const std::string& key : request.remove_labels()) machine.mutable_labels()->erase(key);
  for (const auto& [key, value] : request.set_labels()) (*machine.mutable_labels())[key] = value;
  return machine.labels().empty() ? "none" : FormatLabels(machine.labels());
}

std::vector<std::string> Changes(const v1::Machine& machine, const UpdateMachineCommand& command,
                                 const v1::UpdateMachineRequest& request) {
  std::vector<std::string> changes;
  const auto compare = [&](const char* what, const std::string& before, const std::string& after) {
    if (before != after) changes.push_back(absl::StrCat(what, " from ", before, " to ", after));
  };
  if (command.name) compare("name", machine.name(), *command.name);
  if (command.public_ip) compare("public IP", PublicIpOf(machine), *command.public_ip);
  if (!command.wireguard_endpoints.empty()) {
    compare("endpoints", absl::StrJoin(machine.wireguard_endpoints(), ","),
            absl::StrJoin(command.wireguard_endpoints, ","));
  }
  compare("labels", LabelsAfter(machine, {}), LabelsAfter(machine, request));
  return changes;
}

std::string DescribeRemoval(const Removal& removal, bool no_reset) {
  const std::string& name = removal.machine.name();
  std::string text =
      absl::StrCat(name, " runs ", Count(removal.replicas.size(), "replica"),
                   removal.replicas.empty() ? ".\n" : ", which the cluster loses:\n");
  for (const v1::Replica& replica : removal.replicas) {
    absl::StrAppend(&text, "  - ", replica.service(), "/", replica.slot(), " of ",
                    replica.project(), "\n");
  }
  if (!removal.volumes.empty()) {
    absl::StrAppend(
        &text, "The cluster also loses the data in ", absl::StrJoin(removal.volumes, ", "),
        ", and the services that write there are not started elsewhere.\n",
        removal.last
            ? ""
            : "To keep a volume, answer no, and first run: uc volume move VOLUME MACHINE\n");
  }
  if (removal.last) text += "It is the last machine, so the cluster and its projects go with it.\n";
  return text + (no_reset ? "Its containers and files stay as they are, until it is added again.\n"
                          : "Its containers are removed; its images and volumes stay.\n");
}

}  // namespace

absl::StatusOr<ExitCode> Execute(Session& session, const UpdateMachineCommand& command) {
  if (!command.name && !command.public_ip && command.wireguard_endpoints.empty() &&
      command.labels.empty() && command.removed_labels.empty()) {
    return absl::InvalidArgumentError(
        "say what to change: --name, --public-ip, --wg-endpoint, --label or --label-rm");
  }
  v1::UpdateMachineRequest request;
  UC_RETURN_IF_ERROR(ReadLabels(command, request));
  UC_ASSIGN_OR_RETURN(v1::Machine machine, LookUp(session, command.machine));
  const std::string old_name = machine.name();
  if (const std::vector<std::string> changes = Changes(machine, command, request);
      !changes.empty()) {
    UC_RETURN_IF_ERROR(session.Confirm(
        absl::StrCat("Change ", old_name, "'s ", absl::StrJoin(changes, ", and its "), "?")));
    request.set_machine(machine.id());
    if (command.name) request.set_name(*command.name);
    if (command.public_ip) request.set_public_ip(*command.public_ip);
    request.mutable_wireguard_endpoints()->Add(command.wireguard_endpoints.begin(),
                                               command.wireguard_endpoints.end());
    UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
    UC_ASSIGN_OR_RETURN(machine, client->UpdateMachine(request, session.cancellation()));
  }
  std::string text =
      absl::StrCat(machine.name(), ": public IP ", PublicIpOf(machine), ", endpoints ",
                   absl::StrJoin(machine.wireguard_endpoints(), ", "), "\n");
  if (!command.labels.empty() || !command.removed_labels.empty()) {
    absl::StrAppend(&text, "Labels: ", LabelsAfter(machine, {}),
                    ". Replicas follow them at their next deploy.\n");
  }
  if (machine.name() != old_name) {
    absl::StrAppend(&text, "Where x-machines says ", old_name, ", change it and deploy again.\n");
  }
  session.console().out << PrintableLines(text);
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RemoveMachineCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const Removal removal,
                      PlanRemoval(*client, command.machine, session.cancellation()));
  const std::string name = Printable(removal.machine.name());
  std::ostream& out = session.console().out;
  out << PrintableLines(DescribeRemoval(removal, command.no_reset)) << std::flush;
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Remove ", name, " from ", session.target().Name(), "?")));

  v1::RemoveMachineRequest request;
  request.set_machine(removal.machine.id());
  request.set_no_reset(command.no_reset);
  client->Avoid(removal.machine.id());
  const auto removed = client->RemoveMachine(request, session.cancellation());
  if (!removed.ok()) {
    return session.Unfinished(removed.status(), "Run the same command again to finish.");
  }
  out << name << " is removed.\n" << std::flush;
  if (!removed->was_reset() && !command.no_reset) {
    session.Warn(name + " did not confirm its reset; clear it with: uc machine reset USER@HOST");
  }
  if (const absl::Status saved =
          ForgetConnections(session.settings().config_path, removal.machine.id());
      !saved.ok()) {
    session.Warn(absl::StrCat("its connection is still saved: ", saved.message()));
  }
  return Restore(session, removal.restorations);
}

absl::StatusOr<ExitCode> Execute(Session& session, const RejoinCommand& command) {
  UC_ASSIGN_OR_RETURN(const v1::Machine machine, LookUp(session, command.machine));
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Take ", machine.name(), " back into ", session.target().Name(),
                                   "? What it was told since the recovery is forgotten.")));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const auto rejoined = client->Rejoin(machine.id(), session.cancellation());
  if (!rejoined.ok())
    return session.Unfinished(rejoined.status(), "See how it stands: uc machine ls");
  session.console().out << Printable(rejoined->name()) << " is in the cluster.\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const UpgradeCommand& command) {
  const std::string& path = command.daemon_program;
  UC_ASSIGN_OR_RETURN(const auto program,
                      DaemonProgram::Load(path.empty() ? "" : session.PathOf(path)));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto upgrades,
                      PlanUpgrades(*client, session.target().connections, command.machines, program,
                                   session.cancellation()));
  std::ostream& out = session.console().out;
  if (upgrades.empty()) {
    out << "Nothing to do: the build " << program.build << " runs already.\n";
    return kDone;
  }
  const std::string names = absl::StrJoin(
      upgrades, ", ",
      [](std::string* text, const MachineUpgrade& one) { text->append(one.machine.name()); });
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Upgrade ", names, " to ", program.path, ", one at a time?")));
  bool begun = false;
  for (const MachineUpgrade& upgrade : upgrades) {
    const std::string& name = upgrade.machine.name();
    const auto on_progress = [&](const std::string& step) {
      begun = true;
      session.Progress(absl::StrCat(name, ": ", step));
    };
    const absl::Status status = Annotate(
        UpgradeMachine(*client, upgrade, program, on_progress, session.cancellation()), name);
    if (!status.ok() && !begun) return status;
    if (!status.ok()) {
      return session.Unfinished(
          absl::UnavailableError(status.message()),
          "No later machine was touched. The same command goes on from here.");
    }
    out << Printable(name) << " runs the build " << program.build << ".\n" << std::flush;
  }
  return kDone;
}

}  // namespace uc::cli
