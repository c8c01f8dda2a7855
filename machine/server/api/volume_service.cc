#include "machine/deploy/rollout/unattended_deploy.h"
#include "machine/operations/maintenance/move_target_check.h"
#include "machine/operations/storage/move.h"
#include "machine/server/api/services.h"
#include "machine/server/api/volume_peer.h"
#include "uc/v1/volume.grpc.pb.h"

namespace uc::api {
namespace {

storage::Inventory InventoryOf(daemon::Member& member) {
  return {member.mirror(), ConnectToVolumeManagers(member)};
}

// Implements the service Volumes of volume.proto.
class VolumeService final : public DaemonService<v1::Volumes::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status CreateVolume(grpc::ServerContext*, const v1::CreateVolumeRequest* request,
                            v1::VolumeInfo* response) override {
    return RespondWithQuorum(
        response, [&](daemon::Member& member) { return InventoryOf(member).Create(*request); });
  }

  grpc::Status FindVolumes(grpc::ServerContext*, const v1::FindVolumesRequest* request,
                           v1::FindVolumesResponse* response) override {
    return RespondAsMember(
        response, [&](daemon::Member& member) { return InventoryOf(member).Find(*request); });
  }

  grpc::Status RemoveVolume(grpc::ServerContext*, const v1::RemoveVolumeRequest* request,
                            v1::RemoveVolumeResponse* response) override {
    return RespondWithQuorum(
        response, [&](daemon::Member& member) { return InventoryOf(member).Remove(*request); });
  }

  grpc::Status ExportVolume(grpc::ServerContext* context, const v1::VolumeName* request,
                            grpc::ServerWriter<v1::VolumeChunk>* writer) override {
    return RunAsMember([&](daemon::Member& member) {
      const Cancellation::Hook hook = CancelOnClosing(member, *context);
      return InventoryOf(member).Export(*request, [&](absl::string_view piece) {
        v1::VolumeChunk chunk;
        chunk.set_data(piece.data(), piece.size());
        return !member.closing().cancelled() && writer->Write(chunk) ? absl::OkStatus()
                                                                     : TransferCutOffError();
      });
    });
  }

  grpc::Status ImportVolume(grpc::ServerContext* context,
                            grpc::ServerReader<v1::VolumeChunk>* reader,
                            v1::VolumeInfo* response) override {
    return RespondWithQuorum(
        response, [&](daemon::Member& member) -> absl::StatusOr<v1::VolumeInfo> {
          const Cancellation::Hook hook = CancelOnClosing(member, *context);
          v1::VolumeChunk chunk;
          if (!reader->Read(&chunk)) return TransferCutOffError();
          const v1::VolumeName name = chunk.name();
          return InventoryOf(member).Import(name, [&]() -> absl::StatusOr<std::string> {
            while (chunk.data().empty() && !chunk.end()) {
              if (member.closing().cancelled() || !reader->Read(&chunk))
                return TransferCutOffError();
            }
            return std::exchange(*chunk.mutable_data(), "");
          });
        });
  }

  grpc::Status MoveVolume(grpc::ServerContext* context, const v1::MoveVolumeRequest* request,
                          grpc::ServerWriter<v1::MoveEvent>* writer) override {
    return RunWithQuorum([&](daemon::Member& member) {
      return MoveVolumeAsMember(
          member, *request, [&](const v1::MoveEvent& event) { writer->Write(event); },
          [&] { return context->IsCancelled() || member.closing().cancelled(); });
    });
  }

 private:
  static absl::Status TransferCutOffError() {
    return absl::AbortedError("the transfer was cut off");
  }
};

}  // namespace

absl::Status MoveVolumeAsMember(daemon::Member& member, const v1::MoveVolumeRequest& request,
                                const std::function<void(const v1::MoveEvent&)>& send,
                                const std::function<bool()>& gone) {
  const auto deploy = [&](const v1::Deployment& deployment) {
    return rollout::DeployUnattended(member.deployer(), deployment, {.gone = [] { return false; }});
  };
  const auto check = [&](const storage::MoveSurvey& survey,
                         const std::map<std::string, int64_t>& locks) {
    Cancellation cancellation;
    const Worker watcher([&](const Cancellation&) {
      if (gone()) cancellation.Cancel();
      return absl::Milliseconds(500);
    });
    return maintenance::CheckMoveTarget(
        member.mirror(), member.peers(),
        {survey.source.id, survey.target.id, survey.volumes, survey.services, locks}, cancellation);
  };
  return storage::MoveVolume({.mirror = member.mirror(),
                              .session = member.session(),
                              .inventory = InventoryOf(member),
                              .deploy = deploy,
                              .send = send,
                              .gone = gone,
                              .check_target = check},
                             request);
}

std::unique_ptr<grpc::Service> MakeVolumeService(daemon::Daemon& daemon) {
  return std::make_unique<VolumeService>(daemon);
}

}  // namespace uc::api
