#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/host_setup/host_facts.h"
#include "client/client.h"
#include "client/setup.h"
#include "client/setup/host_shell.h"

namespace uc {

// A host that is about to found or join a cluster. The class takes the host from the first
// connection to the point where its daemon answers, and installs what the host lacks on the way.
class JoiningMachine {
 public:
  // Both arguments must outlive the object.
  JoiningMachine(const SetupOptions& options, const Cancellation& cancellation)
      : options_(options), cancellation_(cancellation), machine_options_(options.machine) {}

  // Connects to the host, and asks its daemon for a description if one runs. This changes nothing.
  absl::Status Connect();

  // Checks the host, asks for approval, and installs what is missing. It does nothing if the host
  // is already in a cluster. An empty `network` means the default network; without a `network`, the
  // host's routes are not checked.
  absl::Status Prepare(const std::optional<std::string>& network);

  // Asks for approval, unless Prepare has already asked.
  absl::Status Approve();

  // The description is empty until a daemon has answered.
  const v1::DescribeResponse& described() const { return described_; }
  // The user's options for the machine, with what Connect has learned.
  const v1::MachineOptions& machine_options() const { return machine_options_; }
  Client& client() { return *client_; }

 private:
  absl::Status Describe();
  absl::Status Approve(const v1::Machine& machine, const std::vector<std::string>& missing);
  absl::Status Install(HostFacts host);

  const SetupOptions& options_;
  const Cancellation& cancellation_;
  v1::MachineOptions machine_options_;
  // The shell is null if the connection is a socket other than this host's own.
  std::unique_ptr<HostShell> shell_;
  std::unique_ptr<Client> client_;
  v1::DescribeResponse described_;
  bool approved_ = false;
};

}  // namespace uc
