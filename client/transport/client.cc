// The plain calls of Client. client/deploy/rollouts.cc plans deploys and follows them.
#include "client/client.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/status.h"
#include "client/transport/calls.h"
#include "proto/convert.h"
#include "proto/rpc/rpc.h"
#include "proto/store_parts.h"
#include "uc/v1/admin.grpc.pb.h"
#include "uc/v1/cluster.grpc.pb.h"
#include "uc/v1/ingress.grpc.pb.h"
#include "uc/v1/setup.grpc.pb.h"

namespace uc {
namespace {

using AdminStub = v1::Admin::Stub;
using ClusterStub = v1::Cluster::Stub;
using SetupStub = v1::Setup::Stub;

// The timeout of calls that wait for the store and the mesh to come up.
constexpr absl::Duration kSetupTimeout = absl::Minutes(3);
// The timeout of calls that also carry the whole store.
constexpr absl::Duration kStoreTransferTimeout = absl::Minutes(30);

template <typename Request>
Request ForProject(const std::string& project) {
  Request request;
  request.set_project(project);
  return request;
}

}  // namespace

Client::Client(ClientOptions options)
    : reconnect_window_(options.reconnect_window),
      transport_(std::make_unique<Transport>(std::move(options))) {}

Client::~Client() = default;

absl::Status Client::Broadcast(const v1::BroadcastRequest& request, const OnReply& on_reply,
                               const Cancellation& cancellation) {
  // A repeated call gets a second reply from the machines that have already replied.
  std::set<std::string> replied;
  const auto on_first_reply = [&](const v1::MachineReply& reply) {
    return !replied.insert(reply.machine()).second || on_reply(reply);
  };
  return transport_->TryEach(
      [&](const Channel& channel) {
        CallContext call(FromProto(request.timeout()) + kCallTimeout, cancellation);
        ClusterStub stub(channel);
        return ReadStream(call.context, *stub.Broadcast(&call.context, request), on_first_reply);
      },
      cancellation);
}

absl::StatusOr<std::vector<v1::MachineReply>> Client::Ask(const std::vector<std::string>& machines,
                                                          const v1::Query& query,
                                                          const Cancellation& cancellation) {
  v1::BroadcastRequest request;
  request.mutable_machines()->Add(machines.begin(), machines.end());
  *request.mutable_query() = query;
  // A machine takes up to 5 s to answer these queries.
  if (query.has_measure_latency() || query.has_inspect_store() || query.has_list_images() ||
      query.has_plan_prune()) {
    *request.mutable_timeout() = ToProto(absl::Seconds(10));
  }
  std::vector<v1::MachineReply> replies;
  const auto keep = [&](const v1::MachineReply& reply) {
    replies.push_back(reply);
    return true;
  };
  UC_RETURN_IF_ERROR(Broadcast(request, keep, cancellation));
  std::sort(replies.begin(), replies.end(),
            [](const auto& a, const auto& b) { return a.machine() < b.machine(); });
  return replies;
}

void Client::Avoid(const std::string& machine_id) { transport_->Avoid(machine_id); }

absl::StatusOr<v1::GetClusterResponse> Client::GetCluster(const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::GetCluster, v1::GetClusterRequest(), cancellation);
}

absl::Status Client::SetDomain(const std::string& domain, const Cancellation& cancellation) {
  v1::SetDomainRequest request;
  request.set_domain(domain);
  return Call(*transport_, &ClusterStub::SetDomain, request, cancellation).status();
}

absl::StatusOr<v1::ListMachinesResponse> Client::ListMachines(const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::ListMachines, v1::ListMachinesRequest(), cancellation);
}

absl::StatusOr<v1::ListServicesResponse> Client::ListServices(const std::string& project,
                                                              const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::ListServices, ForProject<v1::ListServicesRequest>(project),
              cancellation);
}

absl::StatusOr<v1::ListReplicasResponse> Client::ListReplicas(const std::string& project,
                                                              const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::ListReplicas, ForProject<v1::ListReplicasRequest>(project),
              cancellation);
}

absl::StatusOr<v1::ListRolloutsResponse> Client::ListRollouts(const std::string& project,
                                                              const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::ListRollouts, ForProject<v1::ListRolloutsRequest>(project),
              cancellation);
}

absl::StatusOr<v1::GetRolloutResponse> Client::GetRollout(const v1::RolloutName& rollout,
                                                          const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::GetRollout, rollout, cancellation);
}

absl::StatusOr<v1::RolloutInfo> Client::CancelRollout(const v1::SteerRolloutRequest& request,
                                                      const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::CancelRollout, request, cancellation);
}

absl::StatusOr<v1::RolloutInfo> Client::ResumeRollout(const v1::SteerRolloutRequest& request,
                                                      const Cancellation& cancellation) {
  return Call(*transport_, &ClusterStub::ResumeRollout, request, cancellation, kCallTimeout,
              Tries::kOnce);
}

absl::StatusOr<v1::Machine> Client::UpdateMachine(const v1::UpdateMachineRequest& request,
                                                  const Cancellation& cancellation) {
  return Call(*transport_, &AdminStub::UpdateMachine, request, cancellation);
}

absl::StatusOr<v1::RemoveMachineResponse> Client::RemoveMachine(
    const v1::RemoveMachineRequest& request, const Cancellation& cancellation) {
  const auto remove = [&](Tries tries) {
    return Call(*transport_, &AdminStub::RemoveMachine, request, cancellation, kSetupTimeout,
                tries);
  };
  absl::StatusOr<v1::RemoveMachineResponse> response = remove(Tries::kOnce);
  if (!absl::IsUnavailable(response.status())) return response;
  response = remove(Tries::kEachConnection);
  // NotFound means that the first call removed the machine, and only its reply was lost.
  if (absl::IsNotFound(response.status())) return v1::RemoveMachineResponse();
  return response;
}

absl::StatusOr<v1::RecoverResponse> Client::Recover(const v1::RecoverRequest& request,
                                                    const Cancellation& cancellation) {
  return Call(*transport_, &AdminStub::Recover, request, cancellation, kStoreTransferTimeout,
              request.dry_run() ? Tries::kEachConnection : Tries::kOnce);
}

absl::StatusOr<v1::Machine> Client::Rejoin(const std::string& machine,
                                           const Cancellation& cancellation) {
  v1::RejoinRequest request;
  request.set_machine(machine);
  return Call(*transport_, &AdminStub::Rejoin, request, cancellation, kSetupTimeout);
}

absl::StatusOr<v1::GetBackupResponse> Client::GetBackup(const Cancellation& cancellation) {
  const v1::GetBackupRequest request;
  v1::GetBackupResponse response;
  const auto merge = [&](const v1::GetBackupResponse& part) {
    response.MergeFrom(part);
    return absl::OkStatus();
  };
  const absl::Status status = transport_->TryEach(
      [&](const Channel& channel) {
        response.Clear();
        return ReadCall(channel, &AdminStub::StreamBackup, request, merge, cancellation);
      },
      cancellation);
  // Daemons of release 0.1.0 lack StreamBackup, and a backup is wanted before they are upgraded.
  if (absl::IsUnimplemented(status))
    return Call(*transport_, &AdminStub::GetBackup, request, cancellation, kSetupTimeout);
  UC_RETURN_IF_ERROR(status);
  return response;
}

absl::StatusOr<v1::RepairStoreResponse> Client::RepairStore(const v1::RepairStoreRequest& request,
                                                            const Cancellation& cancellation) {
  return Call(*transport_, &AdminStub::RepairStore, request, cancellation, kSetupTimeout);
}

absl::StatusOr<v1::ConfigureIngressResponse> Client::ConfigureIngress(
    const v1::ConfigureIngressRequest& request, const Cancellation& cancellation) {
  return Call(*transport_, &v1::IngressAdmin::Stub::ConfigureIngress, request, cancellation,
              kSetupTimeout);
}

absl::StatusOr<v1::DescribeResponse> Client::Describe(const v1::MachineOptions& options,
                                                      const Cancellation& cancellation) {
  v1::DescribeRequest request;
  *request.mutable_options() = options;
  return Call(*transport_, &SetupStub::Describe, request, cancellation);
}

absl::StatusOr<v1::InitResponse> Client::Init(const v1::InitRequest& request,
                                              const Cancellation& cancellation) {
  return Call(*transport_, &SetupStub::Init, request, cancellation, kSetupTimeout, Tries::kOnce);
}

absl::StatusOr<v1::InitResponse> Client::Restore(const v1::RestoreRequest& request,
                                                 const Cancellation& cancellation) {
  const v1::StoreCopy& store = request.backup().store();
  v1::InitResponse response;
  const auto attempt = [&](const Channel& channel) {
    CallContext call(kStoreTransferTimeout, cancellation);
    SetupStub stub(channel);
    const auto writer = stub.StreamRestore(&call.context, &response);
    v1::RestoreRequest message = request;
    message.set_entry_count(store.entries().size());
    const absl::Status sent = SendInParts(store, [&](v1::StoreCopy& part) {
      *message.mutable_backup()->mutable_store() = std::move(part);
      return writer->Write(std::exchange(message, {})) ? absl::OkStatus() : absl::AbortedError("");
    });
    if (sent.ok()) writer->WritesDone();
    // If a write failed, Finish gives the reason.
    return FromGrpc(writer->Finish());
  };
  UC_RETURN_IF_ERROR(transport_->TryOnce(attempt, cancellation));
  return response;
}

absl::Status Client::Reset(const Cancellation& cancellation) {
  return Call(*transport_, &SetupStub::Reset, v1::ResetRequest(), cancellation, kSetupTimeout)
      .status();
}

absl::StatusOr<v1::JoinTicket> Client::Admit(const v1::AdmitRequest& request,
                                             const Cancellation& cancellation) {
  return Call(*transport_, &SetupStub::Admit, request, cancellation, kSetupTimeout);
}

absl::StatusOr<v1::JoinResponse> Client::Join(const v1::JoinRequest& request,
                                              const Cancellation& cancellation) {
  return Call(*transport_, &SetupStub::Join, request, cancellation, kSetupTimeout, Tries::kOnce);
}

absl::Status Client::Withdraw(const std::string& machine_id, const Cancellation& cancellation) {
  v1::WithdrawRequest request;
  request.set_machine_id(machine_id);
  return Call(*transport_, &SetupStub::Withdraw, request, cancellation).status();
}

}  // namespace uc
