#include "tools/uc/output/service_view.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/replica_choice.h"
#include "resolver/port_syntax.h"
#include "tools/uc/output/table.h"

namespace uc::cli {
namespace {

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

Table ReplicaRows(const v1::ListReplicasResponse& list, absl::Time now) {
  constexpr size_t kShortId = 12;
  Table rows = {{"PROJECT", "REPLICA", "MACHINE", "STATE", "STARTED", "RESTARTS", "REVISION",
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

}  // namespace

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

Json ServiceJson(const v1::ListServicesResponse::Entry& entry) {
  return {{"project", entry.project()},
          {"service", entry.service()},
          {"revision", entry.revision()},
          {"image", entry.image()},
          {"mode", EnumWord(v1::ServiceSpec::Mode_Name(entry.mode()))},
          {"desired_replicas", entry.desired_replicas()},
          {"ready_replicas", entry.ready_replicas()},
          {"ports", ArrayOf(entry.ports(), FormatPort)},
          {"urls", UrlsJson(entry.ports())},
          {"rollout", entry.rollout()},
          {"stopped", entry.stopped()}};
}

Json ReplicaJson(const v1::ListReplicasResponse::Entry& entry) {
  const v1::Replica& replica = entry.replica();
  const v1::ReplicaStatus& status = entry.status();
  return {{"project", replica.project()},
          {"service", replica.service()},
          {"slot", replica.slot()},
          {"name", replica.name()},
          {"machine", entry.machine()},
          {"machine_id", replica.machine_id()},
          {"container_id", status.container_id()},
          {"image", replica.image()},
          {"revision", replica.revision()},
          {"state", EnumWord(v1::ReplicaStatus::State_Name(status.state()))},
          {"phase", EnumWord(v1::Replica::Phase_Name(replica.phase()))},
          {"role", EnumWord(v1::Replica::Role_Name(replica.role()))},
          {"leftover", entry.leftover()},
          {"suspended", status.suspended()},
          {"address", status.address()},
          {"restarts", status.restarts()},
          {"exit_code", status.has_exit_code() ? Json(status.exit_code()) : Json()},
          {"started_at", TimeJson(status.started_at())}};
}

}  // namespace uc::cli
