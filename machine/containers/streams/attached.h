// Ties a process in a container, or a connection to one, to the caller of a stream.
#pragma once

#include <functional>

#include "base/fd.h"
#include "machine/containers/streams/stream_call.h"

namespace uc {

struct AttachedProcess {
  // From EngineStreams. The process has a terminal if the call's `start` has.
  Fd socket;
  std::function<void(const v1::TerminalSize&)> resize;
  std::function<void(int signal)> signal;
};

// Sends `started`, and then carries input, output, resizes and signals until the output ends. The
// first size is not set here. After an error, as when the caller is lost, the process may run on.
absl::Status RelayProcess(StreamCall& call, const AttachedProcess& process);

// The same for a TCP connection, until both of its directions have ended.
absl::Status RelayConnection(StreamCall& call, const Fd& socket);

}  // namespace uc
