// `uc machine ls` lists the machines, and warns of their problems and of a lost quorum.
#include "tools/uc/framework/command.h"
#include "tools/uc/output/machine_view.h"

namespace uc::cli {
namespace {

Table MachineRows(const v1::ListMachinesResponse& list) {
  Table rows = {
      {"NAME", "STATE", "IF LOST", "SUBNET", "PUBLIC IP", "ENDPOINTS", "VERSION", "LABELS"}};
  for (const auto& entry : list.machines()) {
    const v1::Machine& machine = entry.machine();
    std::string state = MachineState(entry) + (machine.spot() ? ", spot" : "");
    if (machine.has_cordon()) absl::StrAppend(&state, ", ", Availability(machine));
    if (!machine.cordon().reason().empty())
      absl::StrAppend(&state, " (", Truncate(Printable(machine.cordon().reason()), 40), ")");
    rows.push_back({machine.name(), state, entry.critical() ? "blocks changes" : "",
                    machine.subnet(), machine.public_ip(),
                    absl::StrJoin(machine.wireguard_endpoints(), ", "), machine.daemon_version(),
                    FormatLabels(machine.labels())});
  }
  return rows;
}

Json MachineJson(const v1::ListMachinesResponse::Entry& entry) {
  const v1::Machine& machine = entry.machine();
  return {{"name", machine.name()},
          {"id", machine.id()},
          {"state", MachineState(entry)},
          {"problem", entry.problem()},
          {"voter", machine.voter()},
          {"critical", entry.critical()},
          {"ingress", machine.ingress() && machine.cordon().stage() != v1::Cordon::STAGE_DRAINED},
          {"availability", Availability(machine)},
          {"cordon_reason", machine.cordon().reason()},
          {"cordoned_at", TimeJson(machine.cordon().since())},
          {"spot", machine.spot()},
          {"subnet", machine.subnet()},
          {"public_ip", machine.public_ip()},
          {"wireguard_endpoints", ArrayOf(machine.wireguard_endpoints())},
          {"platform", machine.platform()},
          {"version", machine.daemon_version()},
          {"build", machine.daemon_build()},
          {"labels", ObjectOf(machine.labels())}};
}

std::string NoQuorumAdvice(const v1::ListMachinesResponse& list) {
  std::vector<std::string> down;
  std::vector<const v1::Machine*> answering;
  for (const auto& entry : list.machines()) {
    if (entry.up()) answering.push_back(&entry.machine());
    if (MachineState(entry) == "down") down.push_back(entry.machine().name());
  }
  if (answering.size() == 1 && answering[0]->membership() == v1::Machine::MEMBERSHIP_LEAVING) {
    return answering[0]->name() +
           " has been removed from this cluster, and shows what it last knew";
  }
  const std::string standing =
      "the cluster has no quorum: it keeps serving, but takes no changes. ";
  if (down.empty()) {
    return standing + "If this lasts, see `uc machine logs`, and run: uc cluster recover";
  }
  return absl::StrCat(standing, "Bring back ", absl::StrJoin(down, ", "),
                      " or, if that cannot be done, run: uc cluster recover --lost ",
                      absl::StrJoin(down, ","));
}

absl::StatusOr<ExitCode> RunMachineLs(Session& session) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  session.PrintTable(ArrayOf(list.machines(), MachineJson), MachineRows(list),
                     {"SUBNET", "ENDPOINTS"});
  for (const auto& entry : list.machines()) {
    if (!entry.problem().empty()) session.Warn(entry.machine().name() + ": " + entry.problem());
  }
  if (!list.quorum()) session.Warn(NoQuorumAdvice(list));
  return kDone;
}

}  // namespace

void DeclareMachineLs(Syntax parent) {
  parent.Command("ls", "List machines", RunMachineLs).Examples({"uc machine ls"}).Format();
}

}  // namespace uc::cli
