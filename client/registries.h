// The logins to private registries that the cluster keeps. A deploy stores them.
#pragma once

#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/image.pb.h"

namespace uc {

// Thread-safe. It must not outlive the client.
class Registries {
 public:
  explicit Registries(Client& client) : links_(LinksOf(client)) {}

  absl::StatusOr<v1::ListLoginsResponse> ListLogins(
      const Cancellation& cancellation = Cancellation::Never());
  // Each name is a repository, or a registry for all of its repositories. Not repeated.
  absl::StatusOr<v1::RemoveLoginsResponse> RemoveLogins(
      const std::vector<std::string>& names,
      const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

}  // namespace uc
