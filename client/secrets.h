// The secrets that the cluster keeps: the calls of secret.proto.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "client/client.h"
#include "uc/v1/secret.pb.h"

namespace uc {

// Sets, lists, shares and removes secrets. No call returns a secret's value. The class is
// thread-safe, and must not outlive the client.
class Secrets {
 public:
  // If `project` is given, the calls apply to that project's own secrets.
  explicit Secrets(Client& client, std::string project = "")
      : transport_(TransportOf(client)), project_(std::move(project)) {}

  absl::StatusOr<v1::SecretInfo> Set(const std::string& name, const std::string& value,
                                     const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListSecretsResponse> List(
      const Cancellation& cancellation = Cancellation::Never());
  absl::Status Remove(const std::vector<std::string>& names,
                      const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::SecretInfo> Share(const std::string& name,
                                       const std::vector<std::string>& with_projects,
                                       const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
  const std::string project_;
};

}  // namespace uc
