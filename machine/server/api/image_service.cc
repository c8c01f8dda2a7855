#include "machine/containers/images/logins.h"
#include "machine/deploy/pushes/pushes.h"
#include "machine/operations/retention/stored_logins.h"
#include "machine/server/api/services.h"
#include "machine/server/daemon/image_host.h"
#include "uc/v1/image.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service Images of image.proto.
class ImageService final : public DaemonService<v1::Images::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status PreparePush(grpc::ServerContext*, const v1::PreparePushRequest* request,
                           v1::PreparePushResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::pushes::PreparePush(daemon::ImageHostOf(member), *request, member.closing());
    });
  }

  grpc::Status Push(grpc::ServerContext* context, grpc::ServerReader<v1::PushRequest>* reader,
                    v1::PushResponse*) override {
    return RunAsMember([&](daemon::Member& member) {
      const Cancellation::Hook hook = CancelOnClosing(member, *context);
      v1::PushRequest first;
      if (!reader->Read(&first)) return absl::InvalidArgumentError("the push is empty");
      return pushes::ReceivePush(daemon::ImageHostOf(member), first,
                                 PushedData(*context, *reader, first));
    });
  }

  grpc::Status Distribute(grpc::ServerContext*, const v1::DistributeRequest* request,
                          v1::DistributeResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::pushes::Distribute(daemon::ImageHostOf(member), *request, member.closing());
    });
  }

  grpc::Status TryLogin(grpc::ServerContext*, const v1::TryLoginRequest* request,
                        v1::InspectRemoteImageResponse* response) override {
    return RespondAsMember(response, [&](daemon::Member& member) {
      return uc::images::TryLogin(member.engine(), *request, member.closing());
    });
  }

  grpc::Status SaveLogins(grpc::ServerContext*, const v1::SaveLoginsRequest* request,
                          v1::SaveLoginsResponse*) override {
    return RunWithQuorum(
        [&](daemon::Member& member) { return uc::images::SaveLogins(member.mirror(), *request); });
  }

  grpc::Status ListLogins(grpc::ServerContext*, const v1::ListLoginsRequest*,
                          v1::ListLoginsResponse* response) override {
    return RespondFromView(response, uc::retention::ListLogins);
  }

  grpc::Status RemoveLogins(grpc::ServerContext*, const v1::RemoveLoginsRequest* request,
                            v1::RemoveLoginsResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::retention::RemoveLogins(member.mirror(), *request);
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeImageService(daemon::Daemon& daemon) {
  return std::make_unique<ImageService>(daemon);
}

}  // namespace uc::api
