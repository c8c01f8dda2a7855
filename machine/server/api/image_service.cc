#include <utility>

#include "machine/containers/images/logins.h"
#include "machine/deploy/pushes/pushes.h"
#include "machine/operations/retention/stored_logins.h"
#include "machine/server/api/services.h"
#include "machine/server/daemon/image_host.h"
#include "uc/v1/image.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service Images of image.proto.
class ImageService final : public v1::Images::Service {
 public:
  explicit ImageService(daemon::Daemon& daemon) : daemon_(daemon) {}

  grpc::Status PreparePush(grpc::ServerContext*, const v1::PreparePushRequest* request,
                           v1::PreparePushResponse* response) override {
    return control::RespondWithQuorum(daemon_, response, [&](daemon::Member& member) {
      return uc::pushes::PreparePush(daemon::ImageHostOf(member), *request, member.closing());
    });
  }

  grpc::Status Push(grpc::ServerContext* context, grpc::ServerReader<v1::PushRequest>* reader,
                    v1::PushResponse* response) override {
    return control::RespondAsMember(
        daemon_, response, [&](daemon::Member& member) -> absl::StatusOr<v1::PushResponse> {
          const Cancellation::Hook hook = CancelOnClosing(member, *context);
          v1::PushRequest first;
          if (!reader->Read(&first)) return absl::InvalidArgumentError("the push is empty");
          v1::PushRequest next = first;
          const auto source = [&]() -> absl::StatusOr<std::string> {
            while (next.data().empty() && reader->Read(&next)) continue;
            if (context->IsCancelled()) return absl::UnavailableError("the push was cut off");
            return std::exchange(*next.mutable_data(), "");
          };
          UC_RETURN_IF_ERROR(pushes::ReceivePush(daemon::ImageHostOf(member), first, source));
          return v1::PushResponse();
        });
  }

  grpc::Status Distribute(grpc::ServerContext*, const v1::DistributeRequest* request,
                          v1::DistributeResponse* response) override {
    return control::RespondWithQuorum(daemon_, response, [&](daemon::Member& member) {
      return uc::pushes::Distribute(daemon::ImageHostOf(member), *request, member.closing());
    });
  }

  grpc::Status TryLogin(grpc::ServerContext*, const v1::TryLoginRequest* request,
                        v1::InspectRemoteImageResponse* response) override {
    return control::RespondAsMember(daemon_, response, [&](daemon::Member& member) {
      return uc::images::TryLogin(member.engine(), *request, member.closing());
    });
  }

  grpc::Status SaveLogins(grpc::ServerContext*, const v1::SaveLoginsRequest* request,
                          v1::SaveLoginsResponse* response) override {
    return control::RespondWithQuorum(
        daemon_, response, [&](daemon::Member& member) -> absl::StatusOr<v1::SaveLoginsResponse> {
          UC_RETURN_IF_ERROR(uc::images::SaveLogins(member.mirror(), *request));
          return v1::SaveLoginsResponse();
        });
  }

  grpc::Status ListLogins(grpc::ServerContext*, const v1::ListLoginsRequest*,
                          v1::ListLoginsResponse* response) override {
    return control::RespondAsMember(daemon_, response, [](daemon::Member& member) {
      return control::FreshMirror(member).Read(uc::retention::ListLogins);
    });
  }

  grpc::Status RemoveLogins(grpc::ServerContext*, const v1::RemoveLoginsRequest* request,
                            v1::RemoveLoginsResponse* response) override {
    return control::RespondWithQuorum(daemon_, response, [&](daemon::Member& member) {
      return uc::retention::RemoveLogins(member.mirror(), *request);
    });
  }

 private:
  daemon::Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeImageService(daemon::Daemon& daemon) {
  return std::make_unique<ImageService>(daemon);
}

}  // namespace uc::api
