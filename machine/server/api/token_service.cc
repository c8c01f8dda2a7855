#include "absl/time/clock.h"
#include "machine/cluster/join/tokens.h"
#include "machine/server/api/services.h"
#include "uc/v1/token.grpc.pb.h"

namespace uc::api {
namespace {

// Implements the service Tokens of token.proto.
class TokenService final : public DaemonService<v1::Tokens::Service> {
 public:
  using MemberService::MemberService;

  grpc::Status CreateToken(grpc::ServerContext*, const v1::CreateTokenRequest* request,
                           v1::CreateTokenResponse* response) override {
    return RespondWithQuorum(response, [&](daemon::Member& member) {
      return uc::join::CreateToken(member.mirror(), member.credentials().ca_certificate, *request,
                                   absl::Now());
    });
  }

  grpc::Status ListTokens(grpc::ServerContext*, const v1::ListTokensRequest*,
                          v1::ListTokensResponse* response) override {
    return RespondFromView(response, uc::join::ListTokens);
  }

  grpc::Status RevokeTokens(grpc::ServerContext*, const v1::RevokeTokensRequest* request,
                            v1::RevokeTokensResponse*) override {
    return RunWithQuorum(
        [&](daemon::Member& member) { return uc::join::RevokeTokens(member.mirror(), *request); });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTokenService(daemon::Daemon& daemon) {
  return std::make_unique<TokenService>(daemon);
}

}  // namespace uc::api
