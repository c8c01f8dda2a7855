#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "machine/api/services.h"
#include "machine/api/volume_peer.h"
#include "machine/volumes/move.h"
#include "uc/v1/volume.grpc.pb.h"

namespace uc {
namespace {

constexpr int kMaxPlans = 5;

Inventory InventoryOf(Member& member) { return {member.mirror(), ConnectToDepots(member)}; }

// One attempt: Aborted if the cluster changes after the plan.
absl::Status PlanAndDeploy(Member& member, const v1::Deployment& deployment) {
  UC_ASSIGN_OR_RETURN(const v1::Plan plan, member.deployer().MakePlan(deployment));
  v1::DeployRequest request;
  *request.mutable_deployment() = deployment;
  request.set_plan_hash(plan.hash());
  request.set_idempotency_key(RandomId());
  v1::Outcome outcome;
  const auto note = [&](const v1::DeployEvent& event) { outcome.MergeFrom(event.outcome()); };
  UC_RETURN_IF_ERROR(member.deployer().Deploy(request, {note, [] { return false; }}));
  if (outcome.result() == v1::Outcome::RESULT_COMMITTED ||
      outcome.result() == v1::Outcome::RESULT_UNCHANGED)
    return absl::OkStatus();
  return absl::UnknownError(
      absl::StrCat(outcome.failure(), "\nSee: uc rollout status ", deployment.project()));
}

class VolumeService final : public v1::Volumes::Service {
 public:
  explicit VolumeService(Daemon& daemon) : daemon_(daemon) {}

  grpc::Status CreateVolume(grpc::ServerContext*, const v1::CreateVolumeRequest* request,
                            v1::VolumeInfo* response) override {
    return RespondWithQuorum(daemon_, response,
                             [&](Member& member) { return InventoryOf(member).Create(*request); });
  }

  grpc::Status FindVolumes(grpc::ServerContext*, const v1::FindVolumesRequest* request,
                           v1::FindVolumesResponse* response) override {
    return RespondAsMember(daemon_, response,
                           [&](Member& member) { return InventoryOf(member).Find(*request); });
  }

  grpc::Status RemoveVolume(grpc::ServerContext*, const v1::RemoveVolumeRequest* request,
                            v1::RemoveVolumeResponse* response) override {
    return RespondWithQuorum(daemon_, response,
                             [&](Member& member) { return InventoryOf(member).Remove(*request); });
  }

  grpc::Status ExportVolume(grpc::ServerContext*, const v1::VolumeName* request,
                            grpc::ServerWriter<v1::VolumeChunk>* writer) override {
    return AsMember([&](Member& member) {
      return InventoryOf(member).Export(*request, [&](absl::string_view piece) {
        v1::VolumeChunk chunk;
        chunk.set_data(piece.data(), piece.size());
        return !member.closing().cancelled() && writer->Write(chunk) ? absl::OkStatus() : CutOff();
      });
    });
  }

  grpc::Status ImportVolume(grpc::ServerContext*, grpc::ServerReader<v1::VolumeChunk>* reader,
                            v1::VolumeInfo* response) override {
    return RespondWithQuorum(
        daemon_, response, [&](Member& member) -> absl::StatusOr<v1::VolumeInfo> {
          v1::VolumeChunk chunk;
          if (!reader->Read(&chunk)) return CutOff();
          const v1::VolumeName name = chunk.name();
          return InventoryOf(member).Import(name, [&]() -> absl::StatusOr<std::string> {
            while (chunk.data().empty() && !chunk.end()) {
              if (member.closing().cancelled() || !reader->Read(&chunk)) return CutOff();
            }
            return std::exchange(*chunk.mutable_data(), "");
          });
        });
  }

  grpc::Status MoveVolume(grpc::ServerContext* context, const v1::MoveVolumeRequest* request,
                          grpc::ServerWriter<v1::MoveEvent>* writer) override {
    return AsMember([&](Member& member) {
      UC_RETURN_IF_ERROR(member.RequireQuorum());
      const auto deploy = [&](const v1::Deployment& deployment) {
        absl::Status status = PlanAndDeploy(member, deployment);
        for (int plans = 1; absl::IsAborted(status) && plans < kMaxPlans; ++plans)
          status = PlanAndDeploy(member, deployment);
        return status;
      };
      return uc::MoveVolume(
          {.mirror = member.mirror(),
           .session = member.session(),
           .inventory = InventoryOf(member),
           .deploy = deploy,
           .send = [&](const v1::MoveEvent& event) { writer->Write(event); },
           .gone = [&] { return context->IsCancelled() || member.closing().cancelled(); }},
          *request);
    });
  }

 private:
  static absl::Status CutOff() { return absl::AbortedError("the transfer was cut off"); }

  grpc::Status AsMember(const std::function<absl::Status(Member&)>& handle) {
    const absl::StatusOr<std::shared_ptr<Member>> member = daemon_.member();
    return ToGrpc(member.ok() ? handle(**member) : member.status());
  }

  Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeVolumeService(Daemon& daemon) {
  return std::make_unique<VolumeService>(daemon);
}

}  // namespace uc
