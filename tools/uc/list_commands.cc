// ls, ps and machine ls.
#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "resolver/port_syntax.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"
#include "tools/uc/listings.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;
using ReplicaEntry = v1::ListReplicasResponse::Entry;

Rows ServiceRows(const v1::ListServicesResponse& list) {
  Rows rows = {{"PROJECT", "SERVICE", "MODE", "READY", "REVISION", "IMAGE", "ENDPOINTS"}};
  for (const auto& entry : list.services()) {
    std::vector<std::string> endpoints;
    for (const v1::PortSpec& port : entry.ports()) {
      endpoints.push_back(IsHttp(port) ? UrlOf(port) : FormatPort(port));
    }
    rows.push_back({entry.project(), entry.service(),
                    EnumWord(v1::ServiceSpec::Mode_Name(entry.mode())), Readiness(entry),
                    RevisionText(entry), entry.image(), absl::StrJoin(endpoints, ", ")});
  }
  return rows;
}

std::string DescribeState(const ReplicaEntry& entry) {
  const v1::ReplicaStatus& status = entry.status();
  std::string text = EnumWord(v1::ReplicaStatus::State_Name(status.state()));
  const bool ended = status.state() == v1::ReplicaStatus::STATE_STOPPED ||
                     status.state() == v1::ReplicaStatus::STATE_RESTARTING;
  if (ended && status.suspended()) return text + " (by uc stop)";
  if (ended && status.has_exit_code()) absl::StrAppend(&text, " (exit ", status.exit_code(), ")");
  if (entry.replica().phase() == v1::Replica::PHASE_DRAINING) text += " (draining)";
  if (entry.replica().role() == v1::Replica::ROLE_JOB) text += " (job)";
  return text;
}

Rows ReplicaRows(const v1::ListReplicasResponse& list, absl::Time now) {
  constexpr size_t kShortId = 12;
  Rows rows = {{"PROJECT", "REPLICA", "MACHINE", "STATE", "STARTED", "RESTARTS", "REVISION",
                "CONTAINER", "ADDRESS", "IMAGE"}};
  for (const ReplicaEntry& entry : list.replicas()) {
    const v1::Replica& replica = entry.replica();
    const v1::ReplicaStatus& status = entry.status();
    rows.push_back({replica.project(), ReplicaLabel(replica), entry.machine(), DescribeState(entry),
                    status.has_started_at() ? FormatAge(status.started_at(), now) : "",
                    absl::StrCat(status.restarts()), absl::StrCat(replica.revision()),
                    status.container_id().substr(0, kShortId), status.address(), replica.image()});
  }
  return rows;
}

// The lower, the more it needs a look.
int Health(const ReplicaEntry& entry) {
  switch (entry.status().state()) {
    case v1::ReplicaStatus::STATE_STARTING:
    case v1::ReplicaStatus::STATE_STOPPING:
      return 1;
    case v1::ReplicaStatus::STATE_RUNNING:
      return 2;
    case v1::ReplicaStatus::STATE_STOPPED:
    case v1::ReplicaStatus::STATE_COMPLETED:
      return 3;
    default:
      return 0;
  }
}

// The daemon's order is by service, and breaks the ties.
void SortReplicas(const std::string& order, v1::ListReplicasResponse& list) {
  std::stable_sort(list.mutable_replicas()->pointer_begin(), list.mutable_replicas()->pointer_end(),
                   [&](const ReplicaEntry* a, const ReplicaEntry* b) {
                     if (order == "machine") return a->machine() < b->machine();
                     return order == "health" && Health(*a) < Health(*b);
                   });
}

Rows MachineRows(const v1::ListMachinesResponse& list) {
  Rows rows = {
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

}  // namespace

// A job is never ready: it is committed only once it has completed.
std::string Readiness(const v1::ListServicesResponse::Entry& entry) {
  if (entry.mode() == v1::ServiceSpec::MODE_JOB) return entry.revision() == 0 ? "" : "done";
  if (entry.stopped()) return "stopped";
  return absl::StrCat(entry.ready_replicas(), "/", entry.desired_replicas());
}

std::string RevisionText(const v1::ListServicesResponse::Entry& entry) {
  return absl::StrCat(entry.revision(),
                      entry.rollout().empty() ? "" : " (rollout " + entry.rollout() + ")");
}

std::string FormatReplicas(const v1::ListReplicasResponse& list, const Style& style) {
  return FormatTable(ReplicaRows(list, absl::Now()), style, {"ADDRESS", "CONTAINER", "IMAGE"});
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListServicesCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, command.project));
  UC_ASSIGN_OR_RETURN(const auto list,
                      client->ListServices(command.project, session.cancellation()));
  session.console().out << (session.flags().json
                                ? ServicesJson(list)
                                : FormatTable(ServiceRows(list), session.OutStyle(),
                                              {"MODE", "IMAGE"}));
  session.Report(list.notices());
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListReplicasCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, command.project));
  UC_ASSIGN_OR_RETURN(auto list, client->ListReplicas(command.project, session.cancellation()));
  auto& entries = *list.mutable_replicas();
  const auto is_hidden = [&](const ReplicaEntry& one) { return one.leftover() && !command.all; };
  entries.erase(std::remove_if(entries.begin(), entries.end(), is_hidden), entries.end());
  SortReplicas(command.sort, list);
  session.console().out << (session.flags().json ? ReplicasJson(list)
                                                 : FormatReplicas(list, session.OutStyle()));
  session.Report(list.notices());
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListMachinesCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto list, client->ListMachines(session.cancellation()));
  session.console().out << (session.flags().json
                                ? MachinesJson(list)
                                : FormatTable(MachineRows(list), session.OutStyle(),
                                              {"SUBNET", "ENDPOINTS"}))
                        << std::flush;
  for (const auto& entry : list.machines()) {
    if (!entry.problem().empty()) session.Warn(entry.machine().name() + ": " + entry.problem());
  }
  if (!list.quorum()) session.Warn(NoQuorumAdvice(list));
  return kDone;
}

}  // namespace uc::cli
