#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/store/edit_settings.h"
#include "machine/server/control/listings.h"
#include "machine/server/control/services.h"
#include "proto/convert.h"
#include "resolver/validate.h"
#include "uc/v1/cluster.grpc.pb.h"

namespace uc::control {
namespace {

constexpr absl::Duration kDefaultBroadcastTimeout = absl::Seconds(3);
constexpr absl::Duration kMaxBroadcastTimeout = absl::Seconds(60);

absl::StatusOr<std::vector<peers::Recipient>> ChooseRecipients(
    const store::ClusterView& view, const v1::BroadcastRequest& request) {
  const absl::Duration timeout = request.has_timeout()
                                     ? std::min(FromProto(request.timeout()), kMaxBroadcastTimeout)
                                     : kDefaultBroadcastTimeout;
  std::vector<v1::Machine> machines;
  for (const std::string& name : request.machines()) {
    UC_ASSIGN_OR_RETURN(machines.emplace_back(), store::FindMachine(view, name));
  }
  if (machines.empty()) machines = view.ActiveMachines();
  std::map<std::string, peers::Recipient> distinct;
  for (const v1::Machine& machine : machines) {
    // While the store is out of reach, the leases say nothing about which machines are alive.
    distinct[machine.id()] = view.connected
                                 ? peers::RecipientFor(view, machine, timeout)
                                 : peers::Recipient{machine.id(), machine.name(), timeout};
  }
  std::vector<peers::Recipient> recipients;
  recipients.reserve(distinct.size());
  for (const auto& [id, recipient] : distinct) recipients.push_back(recipient);
  return recipients;
}

absl::Status ChangeDomain(const store::Mirror& mirror, const std::string& typed) {
  const std::string domain = absl::AsciiStrToLower(typed);
  if (!domain.empty()) UC_RETURN_IF_ERROR(ValidateHostname(domain));
  return store::EditSettings(mirror, [&](auto& settings) { settings.set_domain(domain); });
}

rollout::Listener ListenerFor(grpc::ServerContext& context,
                              grpc::ServerWriter<v1::DeployEvent>& writer) {
  return {.send = [&writer](const v1::DeployEvent& event) { writer.Write(event); },
          .gone = [&context] { return context.IsCancelled(); }};
}

// Implements the service Cluster of cluster.proto.
class ClusterService final : public MemberService<v1::Cluster::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status GetCluster(grpc::ServerContext*, const v1::GetClusterRequest*,
                          v1::GetClusterResponse* response) override {
    return RespondAsMember(response, [](ClusterMember& member) {
      v1::GetClusterResponse cluster;
      FreshMirror(member).Read([&](const store::ClusterView& view) {
        *cluster.mutable_settings() =
            view.settings.rows.empty() ? member.membership().cluster() : view.settings.Get("");
        cluster.set_detached(!view.connected);
      });
      *cluster.mutable_machine() = member.machine();
      return cluster;
    });
  }

  grpc::Status SetDomain(grpc::ServerContext*, const v1::SetDomainRequest* request,
                         v1::SetDomainResponse*) override {
    return RunWithQuorum(
        [&](ClusterMember& member) { return ChangeDomain(member.mirror(), request->domain()); });
  }

  grpc::Status ListMachines(grpc::ServerContext*, const v1::ListMachinesRequest* request,
                            v1::ListMachinesResponse* response) override {
    return RespondAsMember(response, [&](ClusterMember& member) {
      TrySync(member.mirror());
      if (request->stored_only()) return member.mirror().Read(ListStoredMachines);
      const std::vector<v1::MachineReply> pings = PingMachines(member);
      return member.mirror().Read(
          [&](const store::ClusterView& view) { return control::ListMachines(view, pings); });
    });
  }

  grpc::Status ListServices(grpc::ServerContext*, const v1::ListServicesRequest* request,
                            v1::ListServicesResponse* response) override {
    return RespondFromSnapshot(request->project(), response, control::ListServices);
  }

  grpc::Status ListReplicas(grpc::ServerContext*, const v1::ListReplicasRequest* request,
                            v1::ListReplicasResponse* response) override {
    return RespondFromSnapshot(request->project(), response, control::ListReplicas);
  }

  grpc::Status Broadcast(grpc::ServerContext*, const v1::BroadcastRequest* request,
                         grpc::ServerWriter<v1::MachineReply>* writer) override {
    return RunAsMember([&](ClusterMember& member) -> absl::Status {
      UC_ASSIGN_OR_RETURN(const std::vector<peers::Recipient> recipients,
                          member.mirror().Read([&](const store::ClusterView& view) {
                            return ChooseRecipients(view, *request);
                          }));
      uc::peers::Broadcast(member.peers(), recipients, request->query(),
                           [&](const v1::MachineReply& reply) { return writer->Write(reply); });
      return absl::OkStatus();
    });
  }

  grpc::Status GetResolveContext(grpc::ServerContext*, const v1::GetResolveContextRequest* request,
                                 v1::ResolveContext* response) override {
    return RespondWithQuorum(response, [&](ClusterMember& member) {
      return member.mirror().Read([&](const store::ClusterView& view) {
        return MakeResolveContext(view, request->project());
      });
    });
  }

  grpc::Status MakePlan(grpc::ServerContext*, const v1::MakePlanRequest* request,
                        v1::Plan* response) override {
    return RespondWithQuorum(response, [&](ClusterMember& member) {
      return member.deployer().MakePlan(request->deployment(), request->show_values());
    });
  }

  grpc::Status Deploy(grpc::ServerContext* context, const v1::DeployRequest* request,
                      grpc::ServerWriter<v1::DeployEvent>* writer) override {
    return RunWithQuorum([&](ClusterMember& member) {
      return member.deployer().Deploy(*request, ListenerFor(*context, *writer));
    });
  }

  grpc::Status ListRollouts(grpc::ServerContext*, const v1::ListRolloutsRequest* request,
                            v1::ListRolloutsResponse* response) override {
    return RespondFromView(response, uc::rollout::ListRollouts, request->project());
  }

  grpc::Status GetRollout(grpc::ServerContext*, const v1::RolloutName* request,
                          v1::GetRolloutResponse* response) override {
    return RespondFromView(response, uc::rollout::GetRollout, *request);
  }

  grpc::Status AttachRollout(grpc::ServerContext* context, const v1::RolloutName* request,
                             grpc::ServerWriter<v1::DeployEvent>* writer) override {
    return RunWithQuorum([&](ClusterMember& member) {
      return member.deployer().AttachRollout(*request, ListenerFor(*context, *writer));
    });
  }

  grpc::Status CancelRollout(grpc::ServerContext*, const v1::SteerRolloutRequest* request,
                             v1::RolloutInfo* response) override {
    return RespondWithQuorum(response, [&](ClusterMember& member) {
      return member.deployer().SteerRollout(rollout::SteerAction::kCancel, *request);
    });
  }

  grpc::Status ResumeRollout(grpc::ServerContext*, const v1::SteerRolloutRequest* request,
                             v1::RolloutInfo* response) override {
    return RespondWithQuorum(response, [&](ClusterMember& member) {
      return member.deployer().SteerRollout(rollout::SteerAction::kResume, *request);
    });
  }

 private:
  template <typename Response>
  grpc::Status RespondFromSnapshot(const std::string& project, Response* response,
                                   Response (*list)(const store::ClusterView&,
                                                    const rollout::ClusterSnapshot&,
                                                    const std::string&)) {
    return RespondAsMember(response, [&](ClusterMember& member) {
      const rollout::ClusterSnapshot snapshot =
          rollout::TakeSnapshot(FreshMirror(member), member.peers(), project);
      return member.mirror().Read(
          [&](const store::ClusterView& view) { return list(view, snapshot, project); });
    });
  }
};

}  // namespace

std::vector<v1::MachineReply> PingMachines(const ClusterMember& member) {
  std::vector<peers::Recipient> recipients;
  member.mirror().Read([&](const store::ClusterView& view) {
    for (const auto& [id, row] : view.machines.rows)
      recipients.push_back(peers::RecipientFor(view, row.value, kDefaultBroadcastTimeout));
  });
  v1::Query ping;
  ping.mutable_ping();
  return peers::Broadcast(member.peers(), recipients, ping);
}

std::unique_ptr<grpc::Service> MakeClusterService(MemberSource source) {
  return std::make_unique<ClusterService>(std::move(source));
}

}  // namespace uc::control
