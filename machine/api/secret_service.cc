#include "absl/time/clock.h"
#include "machine/api/services.h"
#include "machine/secrets/secrets.h"
#include "uc/v1/secret.grpc.pb.h"

namespace uc {
namespace {

class SecretService final : public v1::Secrets::Service {
 public:
  explicit SecretService(Daemon& daemon) : daemon_(daemon) {}

  grpc::Status SetSecret(grpc::ServerContext*, const v1::SetSecretRequest* request,
                         v1::SecretInfo* response) override {
    return RespondWithQuorum(daemon_, response, [&](Member& member) {
      return uc::SetSecret(member.mirror(), *request, absl::Now());
    });
  }

  grpc::Status ListSecrets(grpc::ServerContext*, const v1::ListSecretsRequest*,
                           v1::ListSecretsResponse* response) override {
    return RespondAsMember(daemon_, response, [](Member& member) {
      member.mirror().Sync().IgnoreError();
      return member.mirror().Read(uc::ListSecrets);
    });
  }

  grpc::Status RemoveSecrets(grpc::ServerContext*, const v1::RemoveSecretsRequest* request,
                             v1::RemoveSecretsResponse* response) override {
    return RespondWithQuorum(daemon_, response,
                             [&](Member& member) -> absl::StatusOr<v1::RemoveSecretsResponse> {
                               UC_RETURN_IF_ERROR(uc::RemoveSecrets(member.mirror(), *request));
                               return v1::RemoveSecretsResponse();
                             });
  }

 private:
  Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSecretService(Daemon& daemon) {
  return std::make_unique<SecretService>(daemon);
}

}  // namespace uc
