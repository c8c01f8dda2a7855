// Looking after the machines of a cluster: what takes more than one call.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace uc {

using MachineEntry = v1::ListMachinesResponse::Entry;

// NotFound lists the machines that there are.
absl::StatusOr<MachineEntry> FindMachine(const v1::ListMachinesResponse& list,
                                         const std::string& name_or_id);

// For each project, the deployment that makes all its committed services run again.
absl::StatusOr<std::vector<v1::Deployment>> PlanRestorations(
    Client& client, const Cancellation& cancellation = Cancellation::Never());

struct LogOptions {
  // None means every machine.
  std::vector<std::string> machines;
  std::string program = "ucd";
  uint32_t tail = 100;
  // Goes on until cancelled.
  bool follow = false;
};

// Gets a machine's next whole lines, or once why it has stopped answering. False ends the reading.
using OnLog = std::function<bool(const std::string& machine, const absl::StatusOr<std::string>&)>;

absl::Status ReadLogs(Client& client, const LogOptions& options, const OnLog& on_log,
                      const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
