// The calls of token.proto.
#pragma once

#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/token.pb.h"

namespace uc {

// Thread-safe. It must not outlive the client.
class Tokens {
 public:
  explicit Tokens(Client& client) : links_(LinksOf(client)) {}

  // Not repeated: that might leave a token which nobody has seen.
  absl::StatusOr<v1::CreateTokenResponse> Create(
      const v1::CreateTokenRequest& request,
      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListTokensResponse> List(
      const Cancellation& cancellation = Cancellation::Never());
  // Each is an id, or a whole token.
  absl::Status Revoke(const std::vector<std::string>& ids,
                      const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

}  // namespace uc
