#include "machine/server/daemon/queries.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/version.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/containers/blobs/blob_manager.h"
#include "machine/containers/images/acquire.h"
#include "machine/containers/images/logins.h"
#include "machine/containers/images/lookup.h"
#include "machine/containers/replicas/host_check.h"
#include "machine/server/daemon/image_host.h"
#include "machine/server/daemon/logs.h"
#include "machine/telemetry/alerts/error_history.h"
#include "machine/telemetry/metrics/usage_meter.h"
#include "proto/convert.h"
#include "proto/text.h"

namespace uc::daemon {
namespace {

absl::Status CheckHostPorts(const Member& member) {
  if (!member.mesh().HasLostDockerNat()) return absl::OkStatus();
  const std::string id = member.machine().id();
  return member.mirror().Read([&](const store::ClusterView& view) {
    for (const auto& [key, row] : view.statuses.Under(id + "/")) {
      const v1::Replica& replica = view.replicas.Get(row.value.name());
      if (std::ranges::count(replica.ports(), v1::PortSpec::MODE_HOST, &v1::PortSpec::mode) == 0)
        continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "Docker's firewall rules have been flushed, and the host ports of ", replica.service(),
          ".", replica.project(), " need them; on that machine, run: systemctl restart docker"));
    }
    return absl::OkStatus();
  });
}

v1::PingResponse Ping(const Member& member) {
  v1::PingResponse response;
  response.set_daemon_version(std::string(Version()));
  *response.mutable_time() = ToProto(absl::Now());
  absl::Status problem = member.replicas().EngineStatus();
  problem.Update(Annotate(member.router().IngressStatus(), "the ingress"));
  problem.Update(CheckHostPorts(member));
  const std::string refusal =
      member.mirror().Read([](const store::ClusterView& view) { return view.format_error; });
  response.set_problem(ValidUtf8(refusal.empty() ? problem.message() : refusal));
  return response;
}

absl::StatusOr<v1::InspectImageResponse> InspectImage(const Member& member,
                                                      const v1::InspectImageRequest& request) {
  UC_ASSIGN_OR_RETURN(images::LocalImage found,
                      request.keep() ? images::RetainImage(ImageHostOf(member), request.image(),
                                                           images::Purpose::kPush)
                                     : images::FindImage(member.engine(), request.image()));
  return std::move(found.details);
}

absl::StatusOr<v1::ListVolumesResponse> ListVolumes(docker::Engine& engine) {
  UC_ASSIGN_OR_RETURN(const std::vector<docker::Engine::Volume> volumes, engine.ListVolumes());
  v1::ListVolumesResponse response;
  response.mutable_volumes()->Add(volumes.begin(), volumes.end());
  return response;
}

absl::Status AddCapacity(docker::Engine& engine, v1::InspectReplicasResponse& response) {
  UC_ASSIGN_OR_RETURN(const auto volumes, Annotate(engine.ListVolumes(), "listing its volumes"));
  for (const docker::Engine::Volume& volume : volumes) response.add_volumes(volume.name());
  UC_ASSIGN_OR_RETURN(const docker::EngineInfo info, engine.Info());
  response.set_nano_cpus(info.cpus * 1'000'000'000);
  response.set_memory_bytes(info.memory_bytes);
  return absl::OkStatus();
}

// The response must list the project's replicas already.
void AddTakenNames(docker::Engine& engine, const v1::InspectReplicasRequest& request,
                   v1::InspectReplicasResponse& response) {
  for (const std::string& name : request.container_names()) {
    const absl::StatusOr<docker::ContainerInfo> holder = engine.InspectContainer(name);
    // The engine also takes a name for the beginning of an id.
    if (holder.ok() && holder->name == name &&
        std::ranges::count(response.replicas(), holder->id, &v1::ReplicaStatus::container_id) == 0)
      response.add_taken_names(name);
  }
}

v1::InspectReplicasResponse InspectReplicas(const Member& member,
                                            const v1::InspectReplicasRequest& request) {
  const std::string& project = request.project();
  v1::InspectReplicasResponse response;
  absl::Status engine = member.replicas().EngineStatus();
  if (engine.ok() && request.with_capacity()) engine = AddCapacity(member.engine(), response);
  for (const std::string& path : request.paths()) {
    std::error_code error;
    const bool folder = std::filesystem::is_directory(path, error);
    if (!error && !(folder && std::filesystem::is_empty(path, error)))
      response.add_filled_paths(path);
  }
  response.set_engine_error(ValidUtf8(engine.message()));
  for (replicas::ReplicaHost::LocalStatus& local : member.replicas().List()) {
    // A replica's problem is found without the engine, and so is still known.
    if (!response.engine_error().empty() && local.status.problem().empty())
      local.status.set_state(v1::ReplicaStatus::STATE_UNKNOWN);
    if (project.empty() || local.project == project)
      *response.add_replicas() = std::move(local.status);
  }
  if (engine.ok()) AddTakenNames(member.engine(), request, response);
  return response;
}

absl::StatusOr<v1::InspectMeshResponse> InspectMesh(const Member& member) {
  UC_ASSIGN_OR_RETURN(const std::vector<mesh::LinkStatus> links, member.mesh().Links());
  std::map<std::string, v1::Machine> by_key;
  member.mirror().Read([&](const store::ClusterView& view) {
    for (const auto& [id, row] : view.machines.rows)
      by_key[row.value.wireguard_public_key()] = row.value;
  });
  v1::InspectMeshResponse response;
  response.set_implementation(member.mesh().implementation());
  response.set_public_key(member.machine().wireguard_public_key());
  response.set_port(member.membership().wireguard_port());
  response.set_mtu(member.membership().wireguard_mtu());
  for (const mesh::LinkStatus& link : links) {
    auto& entry = *response.add_links();
    entry.set_machine(by_key[link.public_key].name());
    entry.set_subnet(by_key[link.public_key].subnet());
    entry.set_public_key(link.public_key);
    entry.set_endpoint(link.endpoint);
    if (link.last_handshake != absl::InfinitePast())
      *entry.mutable_last_handshake() = ToProto(link.last_handshake);
    entry.set_received_bytes(link.received_bytes);
    entry.set_sent_bytes(link.sent_bytes);
  }
  return response;
}

v1::MeasureLatencyResponse MeasureLatency(const Member& member) {
  constexpr int kRounds = 5;
  const std::string self = member.machine().id();
  std::vector<peers::Recipient> others = member.mirror().Read([](const store::ClusterView& view) {
    return peers::AllRecipients(view, absl::Milliseconds(800));
  });
  std::erase_if(others, [&](const peers::Recipient& one) { return one.machine_id == self; });
  v1::Query ping;
  ping.mutable_ping();
  std::map<std::string, std::vector<absl::Duration>> samples;
  for (int round = 0; round < kRounds; ++round) {
    const absl::Time start = absl::Now();
    peers::Broadcast(member.peers(), others, ping, [&](const v1::MachineReply& reply) {
      std::vector<absl::Duration>& times = samples[reply.machine()];
      if (reply.has_payload()) times.push_back(absl::Now() - start);
      return true;
    });
  }
  v1::MeasureLatencyResponse response;
  for (auto& [machine, times] : samples) {
    auto& entry = *response.add_entries();
    entry.set_machine(machine);
    std::sort(times.begin(), times.end());
    if (!times.empty()) *entry.mutable_round_trip() = ToProto(times[times.size() / 2]);
  }
  return response;
}

bool HasProcesses(const v1::ReplicaStatus& status) {
  using Status = v1::ReplicaStatus;
  return status.state() == Status::STATE_STARTING || status.state() == Status::STATE_RUNNING ||
         status.state() == Status::STATE_UNHEALTHY || status.state() == Status::STATE_STOPPING;
}

absl::StatusOr<v1::MeasureUsageResponse> MeasureUsage(const Member& member) {
  const std::vector<replicas::ReplicaHost::LocalStatus> locals = member.replicas().List();
  const std::string self = member.machine().id();
  std::vector<metrics::UsageMeter::RunningReplica> running;
  member.mirror().Read([&](const store::ClusterView& view) {
    for (const replicas::ReplicaHost::LocalStatus& local : locals) {
      const v1::ReplicaStatus& status = local.status;
      const v1::Replica* replica = view.replicas.Find(status.name());
      if (replica == nullptr) replica = view.one_offs.Find(self + "/" + status.name());
      if (replica != nullptr && HasProcesses(status))
        running.push_back(
            {status.name(), local.project, replica->service(), status.container_id()});
    }
  });
  const std::vector<v1::MeasureUsageResponse::Traffic> traffic = member.router().Traffic();
  UC_ASSIGN_OR_RETURN(v1::MeasureUsageResponse usage, member.meter().Measure(running));
  usage.mutable_traffic()->Add(traffic.begin(), traffic.end());
  return usage;
}

v1::InspectStoreResponse InspectStore(const Member& member) {
  v1::InspectStoreResponse response;
  response.set_quorum(member.mirror().store().Revision().ok());
  // A recovery starts from the copy on disk, which is behind the view after a failed write.
  const int64_t saved = member.mirror().SavedRevision().value_or(0);
  const int64_t seen =
      member.mirror().Read([](const store::ClusterView& view) { return view.revision; });
  response.set_mirror_revision(std::min(seen, saved));
  return response;
}

}  // namespace

absl::StatusOr<v1::Answer> HandleQuery(Member& member, const v1::Query& query) {
  v1::Answer answer;
  const auto respond =
      [&]<typename Payload>(
          Payload* field,
          std::type_identity_t<absl::StatusOr<Payload>> payload) -> absl::StatusOr<v1::Answer> {
    UC_ASSIGN_OR_RETURN(*field, std::move(payload));
    return std::move(answer);
  };
  switch (query.query_case()) {
    case v1::Query::kPing:
      return respond(answer.mutable_ping(), Ping(member));
    case v1::Query::kInspectImage:
      return respond(answer.mutable_inspect_image(), InspectImage(member, query.inspect_image()));
    case v1::Query::kInspectRemoteImage:
      return respond(
          answer.mutable_inspect_remote_image(),
          images::InspectRemoteImage(ImageHostOf(member), query.inspect_remote_image().image(),
                                     member.closing()));
    case v1::Query::kListImages:
      return respond(answer.mutable_list_images(), images::ListImages(member.engine()));
    case v1::Query::kInspectReplicas:
      return respond(answer.mutable_inspect_replicas(),
                     InspectReplicas(member, query.inspect_replicas()));
    case v1::Query::kReadOutput:
      return respond(answer.mutable_read_output(),
                     member.replicas().ReadOutput(query.read_output()));
    case v1::Query::kPreviewEdits:
      return respond(answer.mutable_preview_edits(),
                     member.replicas().edits().Preview(query.preview_edits()));
    case v1::Query::kKeepBlobs:
      return respond(answer.mutable_keep_blobs(), member.blobs().Keep(query.keep_blobs()));
    case v1::Query::kListVolumes:
      return respond(answer.mutable_list_volumes(), ListVolumes(member.engine()));
    case v1::Query::kCheckHost:
      return respond(answer.mutable_check_host(), replicas::CheckHost(query.check_host()));
    case v1::Query::kInspectMesh:
      return respond(answer.mutable_inspect_mesh(), InspectMesh(member));
    case v1::Query::kMeasureLatency:
      return respond(answer.mutable_measure_latency(), MeasureLatency(member));
    case v1::Query::kReadLog:
      return respond(answer.mutable_read_log(), ReadLog(member.folders(), query.read_log()));
    case v1::Query::kCheckSnippets:
      return respond(answer.mutable_check_snippets(),
                     member.router().CheckSnippets(query.check_snippets()));
    case v1::Query::kInspectIngress:
      return respond(answer.mutable_inspect_ingress(),
                     member.router().InspectIngress(query.inspect_ingress()));
    case v1::Query::kInspectDisks:
      return respond(answer.mutable_inspect_disks(), member.pruner().InspectDisks());
    case v1::Query::kPlanPrune:
      return respond(answer.mutable_plan_prune(), member.pruner().PlanPrune(query.plan_prune()));
    case v1::Query::kPrune:
      return respond(answer.mutable_prune(), member.pruner().Prune(query.prune()));
    case v1::Query::kMeasureUsage:
      return respond(answer.mutable_measure_usage(), MeasureUsage(member));
    case v1::Query::kCountErrors:
      return respond(answer.mutable_count_errors(),
                     member.error_history().Count(member.router().Traffic(), absl::Now()));
    case v1::Query::kInspectStore:
      return respond(answer.mutable_inspect_store(), InspectStore(member));
    default:
      break;
  }
  return absl::UnimplementedError("the query is empty, or its daemon is too old for it");
}

}  // namespace uc::daemon
