// The relay of streams between daemons. The header is private to this folder.
#pragma once

#include <string>

#include "machine/containers/streams/log_merge.h"
#include "machine/containers/streams/stream_call.h"
#include "machine/server/daemon/member.h"

namespace uc::api {

// Forwards a ReadLogs call to the machine.
absl::Status RelayLogs(daemon::Member& member, const std::string& machine_id,
                       const v1::ReadLogsRequest& request, const streams::LogSink& sink,
                       const Cancellation& cancellation);

// Forwards `first` and all later input to the machine, and its output to the caller. The caller
// gets an `end` whatever happens, unless the machine is not in the cluster, which is the only
// error. Returns once the caller has closed its side.
absl::Status RelayStream(daemon::Member& member, const std::string& machine_id,
                         const v1::StreamInput& first, const streams::StreamLink& caller,
                         const Cancellation& cancellation);

}  // namespace uc::api
