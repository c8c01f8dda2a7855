#include "machine/deploy/rollout/observe.h"
#include "machine/operations/maintenance/drain.h"
#include "machine/operations/maintenance/rebalance.h"
#include "machine/operations/maintenance/settings.h"
#include "machine/server/api/services.h"
#include "machine/server/api/volume_peer.h"
#include "uc/v1/upkeep.grpc.pb.h"

namespace uc::api {
namespace {

absl::StatusOr<v1::RebalanceResponse> Rebalance(daemon::Member& member,
                                                const std::string& project) {
  const rollout::ClusterSnapshot snapshot = rollout::TakeSnapshot(
      member.mirror(), member.peers(), "", rollout::ClusterSnapshot::kForPlanning);
  return member.mirror().Read(
      [&](const store::ClusterView& view) -> absl::StatusOr<v1::RebalanceResponse> {
        if (!project.empty() && !view.projects.rows.contains(project))
          return absl::NotFoundError("there is no project " + project + "; see: uc ls");
        return maintenance::ProposeRebalance(view, rollout::Observe(view, snapshot, ""), project);
      });
}

// Implements the service Upkeep of upkeep.proto.
class UpkeepService final : public DaemonService<v1::Upkeep::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status CordonMachine(grpc::ServerContext*, const v1::CordonRequest* request,
                             v1::Machine* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return maintenance::Cordon(member.mirror(), request->machine(), request->reason(),
                                 v1::Cordon::STAGE_CORDONED);
    });
  }

  grpc::Status UncordonMachine(grpc::ServerContext*, const v1::UncordonRequest* request,
                               v1::Machine* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return maintenance::Uncordon(member.mirror(), request->machine());
    });
  }

  grpc::Status DrainMachine(grpc::ServerContext* context, const v1::DrainRequest* request,
                            grpc::ServerWriter<v1::DrainEvent>* writer) override {
    return RunWithQuorum([&](daemon::Member& member) {
      return uc::maintenance::DrainMachine(
          {.mirror = member.mirror(),
           .session = member.session(),
           .peers = member.peers(),
           .deployer = member.deployer(),
           .move_volume =
               [&](const auto&... arguments) { return MoveVolumeAsMember(member, arguments...); },
           .send = [&](const v1::DrainEvent& event) { writer->Write(event); },
           .gone = [&] { return context->IsCancelled() || member.closing().cancelled(); }},
          *request);
    });
  }

  grpc::Status ProposeRebalance(grpc::ServerContext*, const v1::RebalanceRequest* request,
                                v1::RebalanceResponse* response) override {
    return RespondWithQuorum(
        response, [&](daemon::Member& member) { return Rebalance(member, request->project()); });
  }

  grpc::Status SetPolicy(grpc::ServerContext*, const v1::Policy* request,
                         v1::Policy* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) -> absl::StatusOr<v1::Policy> {
      const absl::Status quorum = member.RequireQuorum();
      if (request->ByteSizeLong() == 0) return member.mirror().Read(maintenance::PolicyOf);
      UC_RETURN_IF_ERROR(quorum);
      return uc::maintenance::SetPolicy(member.mirror(), *request);
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeUpkeepService(daemon::Daemon& daemon) {
  return std::make_unique<UpkeepService>(daemon);
}

}  // namespace uc::api
