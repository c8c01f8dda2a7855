// Implements the two levels of ReadLogs. Each machine merges the logs of its containers, and the
// machine that was asked merges the logs of the machines.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "machine/containers/streams/concurrency_limit.h"
#include "machine/containers/streams/log_archive.h"
#include "machine/containers/streams/log_merge.h"
#include "machine/host/docker/engine.h"

namespace uc::streams {

// The parts of a machine that are needed to read its containers' logs.
struct LocalLogDependencies {
  docker::Engine& engine;
  store::Mirror& mirror;
  std::string machine_id;
  // The label that each of the cluster's containers has.
  std::string label;
  // The limit on the containers whose logs are read at once, shared by all readers.
  ConcurrencyLimit& reader_limit;
  // The logs of removed containers, and the path of the access log.
  const LogArchive* archive = nullptr;
  std::string access_log;
  // The machine's own replicas. One that is being removed is in neither the store nor the archive.
  std::vector<v1::Replica> replicas;
};

// Sends the merged logs of the selected containers on this machine.
absl::Status ReadLocalLogs(const LocalLogDependencies& deps, const v1::ReadLogsRequest& request,
                           const LogSink& send, const Cancellation& cancellation);

// Has the given machine run ReadLocalLogs.
using ReadMachineLogs =
    std::function<absl::Status(const std::string& machine_id, const v1::ReadLogsRequest&,
                               const LogSink&, const Cancellation&)>;

// Sends the merged logs of all machines. A request that follows retries a machine that has failed,
// from its last position. Returns FailedPrecondition if there are logs, none can be read, and the
// request does not follow.
absl::Status GatherLogs(store::Mirror& mirror, const ReadMachineLogs& read_machine,
                        v1::ReadLogsRequest request, const LogSink& send,
                        const Cancellation& cancellation);

}  // namespace uc::streams
