// Relays between the caller of a stream and a process in a container, or a connection to a
// container.
#pragma once

#include <functional>

#include "base/fd.h"
#include "machine/containers/streams/stream_call.h"

namespace uc::streams {

// A running process in a container, and the ways to control it.
struct AttachedProcess {
  // The socket from EngineStreams. The process has a terminal if the call's `start` has one.
  Fd socket;
  std::function<void(const v1::TerminalSize&)> resize;
  std::function<void(int signal)> signal;
};

// Sends `started`, and then relays input, output, resizes and signals until the output ends. The
// caller sets the terminal's first size. After an error, as when the client is lost, the process
// may still be running.
absl::Status RelayProcess(StreamCall& call, const AttachedProcess& process);

// Sends `started`, and then relays a TCP connection until both of its directions have ended.
absl::Status RelayConnection(StreamCall& call, const Fd& socket);

}  // namespace uc::streams
