#include "tools/uc/json.h"

#include "absl/strings/str_split.h"
#include "base/version.h"
#include "proto/convert.h"
#include "resolver/port_syntax.h"
#include "tools/uc/output/json.h"
#include "tools/uc/output/rollout_view.h"
#include "tools/uc/output/text.h"

namespace uc::cli {
namespace {

Json Urls(const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports) {
  Json urls = Json::array();
  for (const v1::PortSpec& port : ports) {
    if (IsHttp(port)) urls.push_back(UrlOf(port));
  }
  return urls;
}

Json ReplicaChangeJson(const v1::ReplicaChange& change) {
  return {{"action", EnumWord(v1::ReplicaChange::Action_Name(change.action()))},
          {"slot", change.slot()},
          {"machine", change.machine()},
          {"reason", change.reason()},
          {"stop_first", change.stop_first()}};
}

Json ServiceChangeJson(const v1::ServiceChange& change) {
  return {{"service", change.service()},
          {"action", EnumWord(v1::ServiceChange::Action_Name(change.action()))},
          {"image", change.image()},
          {"mode", EnumWord(v1::ServiceSpec::Mode_Name(change.mode()))},
          {"replicas", change.replicas()},
          {"ports", ArrayOf(change.ports(), FormatPort)},
          {"urls", Urls(change.ports())},
          {"fields", ArrayOf(change.fields(), FieldChangeJson)},
          {"replica_changes", ArrayOf(change.replica_changes(), ReplicaChangeJson)}};
}

Json StepJson(const v1::Step& step) {
  return {{"kind", EnumWord(v1::Step::Kind_Name(step.kind()))},
          {"after", ArrayOf(step.after())},
          {"machine", step.machine()},
          {"replica", step.replica().name()},
          {"image", step.has_replica() ? step.replica().image() : step.image()},
          {"reason", step.reason()}};
}

Json Notice(const v1::Notice& notice) {
  return {{"level", EnumWord(v1::Notice::Level_Name(notice.level()))},
          {"service", notice.service()},
          {"message", notice.message()}};
}

Json OutcomeJson(const v1::Outcome& outcome) {
  return {{"result", EnumWord(v1::Outcome::Result_Name(outcome.result()))},
          {"revision", outcome.revision()},
          {"failure", outcome.failure()},
          {"output", outcome.output()},
          {"standing", outcome.standing()},
          {"next", outcome.next()},
          {"held", ArrayOf(outcome.held())}};
}

Json Service(const v1::ListServicesResponse::Entry& entry) {
  return {{"project", entry.project()},
          {"service", entry.service()},
          {"revision", entry.revision()},
          {"image", entry.image()},
          {"mode", EnumWord(v1::ServiceSpec::Mode_Name(entry.mode()))},
          {"desired_replicas", entry.desired_replicas()},
          {"ready_replicas", entry.ready_replicas()},
          {"ports", ArrayOf(entry.ports(), FormatPort)},
          {"urls", Urls(entry.ports())},
          {"rollout", entry.rollout()},
          {"stopped", entry.stopped()}};
}

Json Replica(const v1::ListReplicasResponse::Entry& entry) {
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

Json Rollout(const v1::RolloutInfo& rollout) {
  const bool ended = rollout.state() == v1::RolloutInfo::STATE_ENDED;
  return {{"project", rollout.project()},
          {"revision", rollout.revision()},
          {"state", RolloutState(rollout)},
          {"latest", rollout.latest()},
          {"undo", rollout.undo()},
          {"relocation", RelocationWord(rollout)},
          {"services", ArrayOf(rollout.services())},
          {"leader", rollout.leader()},
          {"started_at", TimeJson(rollout.started_at())},
          {"ended_at", ended ? TimeJson(rollout.ended_at()) : Json()},
          {"steps_total", rollout.steps()},
          {"steps_done", rollout.steps_done()},
          {"outcome", ended ? OutcomeJson(rollout.outcome()) : Json()}};
}

Json Machine(const v1::ListMachinesResponse::Entry& entry) {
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

Json Link(const v1::InspectMeshResponse::Link& link) {
  return {{"machine", link.machine()},
          {"public_key", link.public_key()},
          {"subnet", link.subnet()},
          {"endpoint", link.endpoint()},
          {"last_handshake", TimeJson(link.last_handshake())},
          {"received_bytes", link.received_bytes()},
          {"sent_bytes", link.sent_bytes()}};
}

Json Mesh(const v1::MachineReply& reply) {
  const v1::InspectMeshResponse& mesh = reply.payload().inspect_mesh();
  return {{"machine", reply.machine()},
          {"implementation", mesh.implementation()},
          {"public_key", mesh.public_key()},
          {"port", mesh.port()},
          {"mtu", mesh.mtu()},
          {"peers", ArrayOf(mesh.links(), Link)}};
}

Json Connections(const std::vector<Connection>& connections) {
  return ArrayOf(connections, [](const Connection& connection) {
    return Json{{"address", connection.ToString()},
                {"ssh_key_file", connection.ssh_key_file},
                {"machine_id", connection.machine_id}};
  });
}

}  // namespace

std::string PlanJson(const v1::Plan& plan, const std::optional<v1::Outcome>& outcome) {
  return JsonText({{"project", plan.project()},
                   {"revision", plan.revision()},
                   {"hash", plan.hash()},
                   {"services", ArrayOf(plan.services(), ServiceChangeJson)},
                   {"steps", ArrayOf(plan.steps(), StepJson)},
                   {"notices", ArrayOf(plan.notices(), Notice)},
                   {"outcome", outcome ? OutcomeJson(*outcome) : Json()}});
}

std::string RolloutsJson(const std::vector<v1::RolloutInfo>& rollouts) {
  return JsonText(ArrayOf(rollouts, Rollout));
}

std::string RolloutJson(const v1::GetRolloutResponse& found) {
  std::map<uint32_t, v1::StepProgress> progress;
  for (const v1::StepProgress& one : found.progress()) progress[one.step()] = one;
  uint32_t index = found.leg().first_step();
  Json rollout = Rollout(found.rollout());
  rollout["cause"] = found.leg().cause();
  rollout["steps"] = ArrayOf(found.leg().steps(), [&](const v1::Step& planned) {
    const v1::StepProgress& one = progress[index];
    Json step = StepJson(planned);
    step["index"] = index++;
    step["state"] = one.state() == v1::StepProgress::STATE_UNSPECIFIED
                        ? "waiting"
                        : EnumWord(v1::StepProgress::State_Name(one.state()));
    step["detail"] = one.detail();
    return step;
  });
  return JsonText(rollout);
}

std::string ServicesJson(const v1::ListServicesResponse& list) {
  return JsonText(ArrayOf(list.services(), Service));
}

std::string ReplicasJson(const v1::ListReplicasResponse& list) {
  return JsonText(ArrayOf(list.replicas(), Replica));
}

std::string ServiceDetailsJson(const v1::ServiceDetails& details) {
  Json service = Service(details.service());
  Json& settings = service["settings"] = Json::object();
  for (const auto& setting : details.settings()) settings[setting.field()] = setting.value();
  service["replicas"] = ArrayOf(details.replicas(), Replica);
  return JsonText(service);
}

std::string MachinesJson(const v1::ListMachinesResponse& list) {
  return JsonText(ArrayOf(list.machines(), Machine));
}

std::string LatencyJson(const std::vector<v1::MachineReply>& replies) {
  Json pairs = Json::array();
  for (const v1::MachineReply& reply : replies) {
    for (const auto& entry : reply.payload().measure_latency().entries()) {
      const double milliseconds = absl::ToDoubleMilliseconds(FromProto(entry.round_trip()));
      pairs.push_back({{"machine", reply.machine()},
                       {"peer", entry.machine()},
                       {"round_trip_ms", entry.has_round_trip() ? Json(milliseconds) : Json()}});
    }
  }
  return JsonText(pairs);
}

std::string MeshJson(const std::vector<v1::MachineReply>& replies) {
  return JsonText(ArrayOf(replies, Mesh));
}

std::string LogsJson(const std::map<std::string, std::string>& logs) {
  Json lines = Json::array();
  for (const auto& [machine, text] : logs) {
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      lines.push_back({{"machine", machine}, {"line", std::string(line)}});
    }
  }
  return JsonText(lines);
}

std::string ContextsJson(const Config& config) {
  return JsonText(ArrayOf(config.contexts, [&](const auto& context) {
    return Json{{"name", context.first},
                {"current", context.first == config.current_context},
                {"connections", Connections(context.second)}};
  }));
}

std::string TargetJson(const Target& target) {
  return JsonText({{"name", target.context}, {"connections", Connections(target.connections)}});
}

std::string DomainJson(const std::string& domain) { return JsonText({{"domain", domain}}); }

std::string VersionJson() { return JsonText({{"version", std::string(Version())}}); }

std::string Availability(const v1::Machine& machine) {
  return machine.has_cordon() ? EnumWord(v1::Cordon::Stage_Name(machine.cordon().stage()))
                              : "active";
}

std::string MachineState(const v1::ListMachinesResponse::Entry& entry) {
  const v1::Machine::Membership membership = entry.machine().membership();
  if (membership == v1::Machine::MEMBERSHIP_ACTIVE) return entry.up() ? "up" : "down";
  return EnumWord(v1::Machine::Membership_Name(membership));
}

}  // namespace uc::cli
