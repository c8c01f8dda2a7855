#include "absl/time/clock.h"
#include "machine/cluster/secrets/secrets.h"
#include "machine/server/control/services.h"
#include "uc/v1/secret.grpc.pb.h"

namespace uc::control {
namespace {

// Implements the service Secrets of secret.proto.
class SecretService final : public v1::Secrets::Service {
 public:
  explicit SecretService(MemberSource source) : source_(std::move(source)) {}

  grpc::Status SetSecret(grpc::ServerContext*, const v1::SetSecretRequest* request,
                         v1::SecretInfo* response) override {
    return RespondWithQuorum(source_, response, [&](ClusterMember& member) {
      return uc::secrets::SetSecret(member.mirror(), *request, absl::Now());
    });
  }

  grpc::Status ListSecrets(grpc::ServerContext*, const v1::ListSecretsRequest*,
                           v1::ListSecretsResponse* response) override {
    return RespondAsMember(source_, response, [](ClusterMember& member) {
      return FreshMirror(member).Read(uc::secrets::ListSecrets);
    });
  }

  grpc::Status RemoveSecrets(grpc::ServerContext*, const v1::RemoveSecretsRequest* request,
                             v1::RemoveSecretsResponse* response) override {
    return RespondWithQuorum(
        source_, response, [&](ClusterMember& member) -> absl::StatusOr<v1::RemoveSecretsResponse> {
          UC_RETURN_IF_ERROR(uc::secrets::RemoveSecrets(member.mirror(), *request));
          return v1::RemoveSecretsResponse();
        });
  }

  grpc::Status ShareSecret(grpc::ServerContext*, const v1::ShareSecretRequest* request,
                           v1::SecretInfo* response) override {
    return RespondWithQuorum(source_, response, [&](ClusterMember& member) {
      return uc::secrets::ShareSecret(member.mirror(), *request);
    });
  }

 private:
  const MemberSource source_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSecretService(MemberSource source) {
  return std::make_unique<SecretService>(std::move(source));
}

}  // namespace uc::control
