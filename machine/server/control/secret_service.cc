#include "absl/time/clock.h"
#include "machine/cluster/secrets/secrets.h"
#include "machine/server/control/services.h"
#include "uc/v1/secret.grpc.pb.h"

namespace uc::control {
namespace {

// Implements the service Secrets of secret.proto.
class SecretService final : public MemberService<v1::Secrets::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status SetSecret(grpc::ServerContext*, const v1::SetSecretRequest* request,
                         v1::SecretInfo* response) override {
    return RespondWithQuorum(response, [&](ClusterMember& member) {
      return uc::secrets::SetSecret(member.mirror(), *request, absl::Now());
    });
  }

  grpc::Status ListSecrets(grpc::ServerContext*, const v1::ListSecretsRequest*,
                           v1::ListSecretsResponse* response) override {
    return RespondFromView(response, uc::secrets::ListSecrets);
  }

  grpc::Status RemoveSecrets(grpc::ServerContext*, const v1::RemoveSecretsRequest* request,
                             v1::RemoveSecretsResponse*) override {
    return RunWithQuorum([&](ClusterMember& member) {
      return uc::secrets::RemoveSecrets(member.mirror(), *request);
    });
  }

  grpc::Status ShareSecret(grpc::ServerContext*, const v1::ShareSecretRequest* request,
                           v1::SecretInfo* response) override {
    return RespondWithQuorum(response, [&](ClusterMember& member) {
      return uc::secrets::ShareSecret(member.mirror(), *request);
    });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSecretService(MemberSource source) {
  return std::make_unique<SecretService>(std::move(source));
}

}  // namespace uc::control
