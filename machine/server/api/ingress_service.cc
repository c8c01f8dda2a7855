#include "machine/server/api/services.h"
#include "machine/server/daemon/ingress_settings.h"
#include "uc/v1/ingress.grpc.pb.h"

namespace uc {
namespace {

// Implements the service IngressAdmin of ingress.proto.
class IngressService final : public v1::IngressAdmin::Service {
 public:
  explicit IngressService(Daemon& daemon) : daemon_(daemon) {}

  grpc::Status ConfigureIngress(grpc::ServerContext*, const v1::ConfigureIngressRequest* request,
                                v1::ConfigureIngressResponse* response) override {
    return RespondWithQuorum(daemon_, response, [&](Member& member) {
      return uc::ConfigureIngress(member.mirror(), member.peers(), *request, member.closing());
    });
  }

 private:
  Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeIngressService(Daemon& daemon) {
  return std::make_unique<IngressService>(daemon);
}

}  // namespace uc
