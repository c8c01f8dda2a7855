// Creates a cluster, and adds machines to it. Each function checks the host before it changes
// anything. Each is safe to repeat: a run that was interrupted finishes when it is run again.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace uc {

// A callback that gets a few words about each step of a set-up as the step begins.
using OnProgress = std::function<void(const std::string&)>;

struct SetupOptions {
  // The connection to the new machine. If it is a socket other than Connection::Local(), ucd must
  // already run there.
  Connection connection;
  DialOptions dial;
  v1::MachineOptions machine;
  std::string config_path;
  // The context in which the connection is saved. If it is empty, InitCluster picks a free name,
  // and AddMachine saves nothing.
  std::string context;
  // Whether to install ucd and its dependencies. If this is false, anything missing is an error.
  bool install = true;
  // The path of the ucd to copy. By default it is found beside this program, or on PATH.
  std::string daemon_program;
  // Sees the future machine and what would be installed on it, before anything changes. If it
  // returns an error, the set-up ends.
  std::function<absl::Status(const v1::Machine&, const std::vector<std::string>& missing)> approve;
  OnProgress on_progress;
  // Makes RestoreCluster restore the cluster as a rehearsal. See Policy in machine.proto.
  bool drill = false;
};

struct SetupResult {
  v1::Machine machine;
  std::string context;
  // True if an earlier run had already set up the machine.
  bool already_member = false;
};

// Makes the machine a cluster of one, and saves a context that becomes the current one. An empty
// `network` means the default network.
absl::StatusOr<SetupResult> InitCluster(const SetupOptions& options, const std::string& network,
                                        const Cancellation& cancellation = Cancellation::Never());

// Works like InitCluster, but the cluster starts with the backup's projects, and with its webhooks
// off. To start the services, apply the deployments from PlanRestorations.
absl::StatusOr<SetupResult> RestoreCluster(
    const SetupOptions& options, const v1::Backup& backup,
    const Cancellation& cancellation = Cancellation::Never());

// Takes the machine out of its cluster and out of the config file, without telling the other
// machines. In the result, `already_member` says whether the machine was in a cluster.
absl::StatusOr<SetupResult> ResetMachine(const SetupOptions& options,
                                         const Cancellation& cancellation = Cancellation::Never());

// Joins the machine to `cluster`. If the join fails, the machine is removed from the cluster's list
// again.
absl::StatusOr<SetupResult> AddMachine(Client& cluster, const SetupOptions& options,
                                       const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
