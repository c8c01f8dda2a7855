// Tasks on a cluster's machines that take more than one call.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace uc {

using MachineEntry = v1::ListMachinesResponse::Entry;

// A NotFound error lists the machines that exist.
absl::StatusOr<MachineEntry> FindMachine(const v1::ListMachinesResponse& list,
                                         const std::string& name_or_id);

// Returns a deployment for each project, which makes all its committed services run again.
absl::StatusOr<std::vector<v1::Deployment>> PlanRestorations(
    Client& client, const Cancellation& cancellation = Cancellation::Never());

struct LogOptions {
  // An empty list means every machine.
  std::vector<std::string> machines;
  std::string program = "ucd";
  uint32_t tail = 100;
  // Keeps reading until the call is cancelled.
  bool follow = false;
};

// Receives a machine's next whole lines, or, once, the reason why the machine has stopped
// answering. Returning false ends the reading.
using OnLog = std::function<bool(const std::string& machine, const absl::StatusOr<std::string>&)>;

// Reads the log of ucd, or of one of its helper programs, from the machines.
absl::Status ReadLogs(Client& client, const LogOptions& options, const OnLog& on_log,
                      const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc
