#include "client/tokens.h"

#include "client/transport/calls.h"
#include "uc/v1/token.grpc.pb.h"

namespace uc {

using TokensStub = v1::Tokens::Stub;

absl::StatusOr<v1::CreateTokenResponse> Tokens::Create(const v1::CreateTokenRequest& request,
                                                       const Cancellation& cancellation) {
  return Call(transport_, &TokensStub::CreateToken, request, cancellation, kCallTimeout,
              Tries::kOnce);
}

absl::StatusOr<v1::ListTokensResponse> Tokens::List(const Cancellation& cancellation) {
  return Call(transport_, &TokensStub::ListTokens, v1::ListTokensRequest(), cancellation);
}

absl::Status Tokens::Revoke(const std::vector<std::string>& ids, const Cancellation& cancellation) {
  v1::RevokeTokensRequest request;
  request.mutable_ids()->Add(ids.begin(), ids.end());
  return Call(transport_, &TokensStub::RevokeTokens, request, cancellation).status();
}

}  // namespace uc
