// Makes a cluster, and adds machines to it. Each checks the host before it changes anything, and is
// safe to repeat: one that was cut off finishes when it is run again.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/setup/install.h"

namespace uc {

struct SetupOptions {
  // The way to the new machine. Behind a socket other than Connection::Local(), ucd must run.
  Connection connection;
  DialOptions dial;
  v1::MachineOptions machine;
  std::string config_path;
  // Where the connection is saved. For InitCluster, empty picks a free name; for AddMachine, empty
  // saves nothing.
  std::string context;
  // Whether to install ucd and what it needs. If not, what is missing is an error.
  bool install = true;
  // The ucd to copy. By default the one beside this program, or on PATH.
  std::string daemon_program;
  // Sees what the machine would be and what would be installed on it, before anything changes. An
  // error ends the set-up.
  std::function<absl::Status(const v1::Machine&, const std::vector<std::string>& missing)> approve;
  OnProgress on_progress;
  // For RestoreCluster: the cluster is a rehearsal. See Policy in machine.proto.
  bool drill = false;
};

struct SetupResult {
  v1::Machine machine;
  std::string context;
  // An earlier run had done the work on the machine.
  bool already_member = false;
};

// Makes the machine a cluster of one, with a context that becomes the current one. An empty
// `network` is the default.
absl::StatusOr<SetupResult> InitCluster(const SetupOptions& options, const std::string& network,
                                        const Cancellation& cancellation = Cancellation::Never());

// As InitCluster, with the backup's projects and with its webhooks off. PlanRestorations then makes
// their services run.
absl::StatusOr<SetupResult> RestoreCluster(
    const SetupOptions& options, const v1::Backup& backup,
    const Cancellation& cancellation = Cancellation::Never());

// Takes the machine out of its cluster, which is not told, and out of the config file. In the
// result, `already_member` says whether it was in one.
absl::StatusOr<SetupResult> ResetMachine(const SetupOptions& options,
                                         const Cancellation& cancellation = Cancellation::Never());

// Joins the machine to `cluster`. If it cannot join, the cluster forgets it again.
absl::StatusOr<SetupResult> AddMachine(Client& cluster, const SetupOptions& options,
                                       const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
