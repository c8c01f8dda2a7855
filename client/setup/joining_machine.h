// A host on its way into a cluster, from the first connection until its daemon answers.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/setup.h"
#include "client/setup/host_shell.h"

namespace uc {

class Newcomer {
 public:
  // Both must outlive it.
  Newcomer(const SetupOptions& options, const Cancellation& cancellation)
      : options_(options), cancellation_(cancellation) {}

  // Connects, and asks the daemon if there is one. Changes nothing.
  absl::Status Reach();

  // Unless the host is in a cluster: checks it, has it approved, and installs what it lacks. An
  // empty `network` is the default, and none is not checked.
  absl::Status Prepare(const std::optional<std::string>& network);

  // Asks the user once at most.
  absl::Status Approve();

  // Empty until a daemon has answered.
  const v1::DescribeResponse& described() const { return described_; }
  Client& client() { return *client_; }

 private:
  absl::Status Describe();
  absl::Status Approve(const v1::Machine& machine, const std::vector<std::string>& missing);
  absl::Status Install(HostFacts host);

  const SetupOptions& options_;
  const Cancellation& cancellation_;
  // Not set for a socket that is not this host's own.
  std::unique_ptr<HostShell> shell_;
  std::unique_ptr<Client> client_;
  v1::DescribeResponse described_;
  bool approved_ = false;
};

}  // namespace uc
