#include "machine/operations/lifecycle/control.h"
#include "machine/operations/lifecycle/one_off_placement.h"
#include "machine/operations/lifecycle/project_volumes.h"
#include "machine/operations/storage/inventory.h"
#include "machine/server/api/services.h"
#include "machine/server/api/volume_peer.h"
#include "machine/server/control/listings.h"
#include "uc/v1/lifecycle.grpc.pb.h"

namespace uc::api {
namespace {

absl::StatusOr<v1::ProjectVolumes> FindProjectVolumes(daemon::Member& member,
                                                      const std::string& project) {
  const store::Mirror& mirror = control::FreshMirror(member);
  UC_ASSIGN_OR_RETURN(const auto found,
                      storage::Inventory(mirror, ConnectToVolumeManagers(member)).Find({}));
  return mirror.Read([&](const store::ClusterView& view) {
    return lifecycle::ListProjectVolumes(view, found, project);
  });
}

// Implements the service Services of lifecycle.proto.
class LifecycleService final : public DaemonService<v1::Services::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status InspectService(grpc::ServerContext*, const v1::ServiceName* request,
                              v1::ServiceDetails* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) {
      const rollout::ClusterSnapshot snapshot =
          rollout::TakeSnapshot(control::FreshMirror(member), member.peers(), request->project());
      return member.mirror().Read([&](const store::ClusterView& view) {
        return uc::control::InspectService(view, snapshot, *request);
      });
    });
  }

  grpc::Status ControlServices(grpc::ServerContext* context, const v1::ControlRequest* request,
                               grpc::ServerWriter<v1::ControlEvent>* writer) override {
    return RunAsMember([&](daemon::Member& member) {
      const bool quorum = control::TrySync(member.mirror());
      return uc::lifecycle::ControlServices(
          {.mirror = member.mirror(),
           .peers = member.peers(),
           .session = quorum ? &member.session() : nullptr,
           .send = [&](const v1::ControlEvent& event) { writer->Write(event); },
           .gone = [&] { return context->IsCancelled(); },
           .closing = member.closing()},
          *request);
    });
  }

  grpc::Status PlaceOneOff(grpc::ServerContext*, const v1::ServiceName* request,
                           v1::OneOffPlace* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      const rollout::ClusterSnapshot snapshot =
          rollout::TakeSnapshot(member.mirror(), member.peers(), request->project(),
                                rollout::ClusterSnapshot::kForPlanning);
      return member.mirror().Read([&](const store::ClusterView& view) {
        return uc::lifecycle::PlaceOneOff(view, snapshot, *request);
      });
    });
  }

  grpc::Status ListProjectVolumes(grpc::ServerContext*,
                                  const v1::ListProjectVolumesRequest* request,
                                  v1::ProjectVolumes* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) {
      return FindProjectVolumes(member, request->project());
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeLifecycleService(daemon::Daemon& daemon) {
  return std::make_unique<LifecycleService>(daemon);
}

}  // namespace uc::api
