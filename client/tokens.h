// Join tokens: the calls of token.proto.
#pragma once

#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/token.pb.h"

namespace uc {

// Creates, lists and revokes the tokens with which a host joins the cluster by itself. The class is
// thread-safe, and must not outlive the client.
class Tokens {
 public:
  explicit Tokens(Client& client) : transport_(TransportOf(client)) {}

  // The call is not repeated, because that could leave a token that nobody has seen.
  absl::StatusOr<v1::CreateTokenResponse> Create(
      const v1::CreateTokenRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListTokensResponse> List(
      const Cancellation& cancellation = Cancellation::Never());
  // Each element of `ids` is a token's id or a whole token.
  absl::Status Revoke(const std::vector<std::string>& ids,
                      const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
