// The logins to private registries that the cluster keeps.
#pragma once

#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/image.pb.h"

namespace uc {

// Lists and removes the registry logins that deploys have stored in the cluster. The class is
// thread-safe, and must not outlive the client.
class Registries {
 public:
  explicit Registries(Client& client) : transport_(TransportOf(client)) {}

  absl::StatusOr<v1::ListLoginsResponse> ListLogins(
      const Cancellation& cancellation = Cancellation::Never());
  // Each name is a repository, or a registry, which stands for all its repositories. The call is
  // not repeated on another connection.
  absl::StatusOr<v1::RemoveLoginsResponse> RemoveLogins(
      const std::vector<std::string>& names,
      const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
