// The two levels of ReadLogs: a machine merges its containers, and the one that was asked merges
// the machines.
#pragma once

#include <functional>
#include <string>

#include "machine/containers/streams/log_merge.h"
#include "machine/containers/streams/stream_cap.h"
#include "machine/host/docker/engine.h"

namespace uc {

struct OwnLogs {
  Engine& engine;
  Mirror& mirror;
  std::string machine_id;
  // That each of the cluster's containers has.
  std::string label;
  // Of the containers being read, for all readers.
  StreamCap& cap;
};

absl::Status ReadOwnLogs(const OwnLogs& own, const v1::ReadLogsRequest& request,
                         const LogSink& send, const Cancellation& cancellation);

// Has a machine do the above.
using ReadMachineLogs =
    std::function<absl::Status(const std::string& machine_id, const v1::ReadLogsRequest&,
                               const LogSink&, const Cancellation&)>;

// A follower tries a machine that has failed again, from where it was. FailedPrecondition if there
// are logs, none can be read, and the request does not follow.
absl::Status GatherLogs(Mirror& mirror, const ReadMachineLogs& read_machine,
                        v1::ReadLogsRequest request, const LogSink& send,
                        const Cancellation& cancellation);

}  // namespace uc
