// The calls of secret.proto.
#pragma once

#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/secret.pb.h"

namespace uc {

// Thread-safe. It must not outlive the client.
class Secrets {
 public:
  explicit Secrets(Client& client) : links_(LinksOf(client)) {}

  absl::StatusOr<v1::SecretInfo> Set(const std::string& name, const std::string& value,
                                     const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListSecretsResponse> List(
      const Cancellation& cancellation = Cancellation::Never());
  absl::Status Remove(const std::vector<std::string>& names,
                      const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

}  // namespace uc
