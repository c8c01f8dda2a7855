// machine rename, update, rm, rejoin and upgrade.
#include <ostream>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "client/contexts.h"
#include "client/machines.h"
#include "client/upgrade.h"
#include "client/upkeep.h"
#include "resolver/machine_settings.h"
#include "tools/uc/commands.h"
#include "tools/uc/drain.h"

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
  UC_RETURN_IF_ERROR(ReadMachineLabels(command.labels, *request.mutable_set_labels()));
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
  if (command.spot || command.no_spot)
    compare("spot mark", machine.spot() ? "on" : "off", command.spot ? "on" : "off");
  compare("labels", LabelsAfter(machine, {}), LabelsAfter(machine, request));
  return changes;
}

std::string DescribeRemoval(const v1::DrainReport& plan, bool last, bool up,
                            const RemoveMachineCommand& command) {
  std::string text;
  if (!plan.left().empty() || !plan.failed().empty())
    text += "The replicas that do not move stop serving.\n";
  if (!plan.volumes_left().empty()) {
    absl::StrAppend(
        &text,
        "It also loses the data in those volumes, and starts no service without its data.\n");
    if (!last && !up) text += "To keep them, answer no, and bring the machine back.\n";
    if (!last && up && !command.move_volumes)
      text += "To keep them, answer no, and add --move-volumes.\n";
  }
  if (last) text += "It is the last machine, so the cluster and its projects go with it.\n";
  if (command.no_drain && !plan.moved().empty())
    text += "With --no-drain, replicas stop before others replace them.\n";
  return text + (command.no_reset
                     ? "Its containers and files stay as they are, until it is added again.\n"
                     : "Its containers are removed; its images and volumes stay.\n");
}

// Whether the drain left a replica or a volume there that was to go.
bool FallsShort(const v1::DrainReport& result, const v1::DrainReport& plan) {
  const auto foreseen = [&](const v1::DrainReport::Entry& entry) {
    const auto same = [&](const v1::DrainReport::Entry& other) {
      return other.project() == entry.project() && other.service() == entry.service();
    };
    return absl::c_any_of(plan.failed(), same) || absl::c_any_of(plan.left(), same);
  };
  const auto has_data = [](const v1::DrainReport::Entry& entry) {
    return !entry.volumes().empty();
  };
  return absl::c_any_of(result.failed(), has_data) || !absl::c_all_of(result.failed(), foreseen) ||
         !absl::c_all_of(result.left(), foreseen) ||
         !absl::c_includes(plan.volumes_left(), result.volumes_left());
}

// A drain would start the machine's services here, and the machine itself is another cluster's.
absl::StatusOr<ExitCode> DropFromDrill(Session& session, Client& client,
                                       const v1::Machine& machine) {
  const std::string name = Printable(machine.name());
  UC_RETURN_IF_ERROR(session.Confirm(
      absl::StrCat("Drop ", name, " from the drill ", session.target().Name(), "?")));
  v1::RemoveMachineRequest request;
  request.set_machine(machine.id());
  request.set_no_reset(true);
  const auto removed = client.RemoveMachine(request, session.cancellation());
  if (!removed.ok())
    return session.Unfinished(removed.status(), "Run the same command again to finish.");
  session.console().out << name
                        << " is removed from this drill. The machine itself is untouched.\n";
  return kDone;
}

}  // namespace

absl::Status ReadMachineLabels(const Words& words,
                               google::protobuf::Map<std::string, std::string>& labels) {
  for (const std::string& word : words) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('=', 1));
    UC_RETURN_IF_ERROR(Annotate(ValidateMachineLabel(parts.first, parts.second), "--label"));
    labels[parts.first] = parts.second;
  }
  return absl::OkStatus();
}

absl::StatusOr<ExitCode> Execute(Session& session, const UpdateMachineCommand& command) {
  if (!command.name && !command.public_ip && command.wireguard_endpoints.empty() &&
      command.labels.empty() && command.removed_labels.empty() && !command.spot &&
      !command.no_spot) {
    return absl::InvalidArgumentError(
        "say what to change: --name, --public-ip, --wg-endpoint, --label, --label-rm or --spot");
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
    if (command.spot || command.no_spot) request.set_spot(command.spot);
    if (command.public_ip) request.set_public_ip(*command.public_ip);
    request.mutable_wireguard_endpoints()->Add(command.wireguard_endpoints.begin(),
                                               command.wireguard_endpoints.end());
    UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
    UC_ASSIGN_OR_RETURN(machine, client->UpdateMachine(request, session.cancellation()));
  }
  std::string text =
      absl::StrCat(machine.name(), ": public IP ", PublicIpOf(machine), ", endpoints ",
                   absl::StrJoin(machine.wireguard_endpoints(), ", "),
                   machine.spot() ? "; a spot machine" : "", "\n");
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
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const MachineEntry entry, FindMachine(list, command.machine));
  const v1::Machine& machine = entry.machine();
  const bool last = list.machines_size() == 1;
  if (machine.from_backup()) {
    UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
    if (cluster.settings().policy().drill()) return DropFromDrill(session, *client, machine);
  }
  v1::DrainRequest drain;
  drain.set_machine(machine.id());
  drain.set_move_volumes(command.move_volumes);
  drain.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(v1::DrainReport plan,
                      Upkeep(*client).Drain(drain, {}, session.cancellation()));
  if (last) plan.clear_warnings();
  const std::string name = Printable(machine.name());
  std::ostream& out = session.console().out;
  out << FormatDrain(plan, /*done=*/false, session.OutStyle())
      << DescribeRemoval(plan, last, entry.up(), command) << std::flush;
  UC_RETURN_IF_ERROR(
      session.Confirm(absl::StrCat("Remove ", name, " from ", session.target().Name(), "?")));

  bool whole = last || plan.failed().empty();
  if (!last && !command.no_drain) {
    drain.set_dry_run(false);
    if (machine.cordon().reason().empty()) drain.set_reason("being removed");
    const absl::StatusOr<v1::DrainReport> result = DrainAndWatch(session, drain);
    if (!result.ok())
      return session.Unfinished(result.status(), "Run the same command again to finish.");
    whole = result->failed().empty();
    if (FallsShort(*result, plan)) {
      out << FormatDrain(*result, /*done=*/true, session.OutStyle());
      return session.Unfinished(
          absl::UnavailableError(name +
                                 " is cordoned, and not removed: not all has moved that was to"),
          "To try again, run the same command. To remove it all the same, add --no-drain.");
    }
  }
  v1::RemoveMachineRequest request;
  request.set_machine(machine.id());
  request.set_no_reset(command.no_reset);
  client->Avoid(machine.id());
  const auto removed = client->RemoveMachine(request, session.cancellation());
  if (!removed.ok()) {
    return session.Unfinished(removed.status(), "Run the same command again to finish.");
  }
  out << name << " is removed.\n" << std::flush;
  if (!removed->was_reset() && !command.no_reset) {
    session.Warn(name +
                 (machine.from_backup()
                      ? " is untouched, and may still serve its old cluster"
                      : " did not confirm its reset; clear it with: uc machine reset USER@HOST"));
  }
  // Another context may be of the cluster that an evicted machine still runs in.
  const bool evicted = machine.membership() == v1::Machine::MEMBERSHIP_EVICTED;
  if (const absl::Status saved =
          ForgetConnections(session.settings().config_path, machine.id(),
                            evicted ? std::optional(session.target().context) : std::nullopt);
      !saved.ok()) {
    session.Warn(absl::StrCat("its connection is still saved: ", saved.message()));
  }
  if (whole) return kDone;
  session.Warn("the replicas that could not move are missing; mend the cause, and run: uc deploy");
  return kUnfinished;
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
