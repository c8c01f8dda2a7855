// Runs the tasks of StreamStart on a container of this machine. Each function returns a result,
// which its caller sends.
#pragma once

#include <string>

#include "machine/containers/streams/spooled_tar.h"
#include "machine/containers/streams/stream_call.h"
#include "machine/host/docker/engine_streams.h"

namespace uc::streams {

// Runs a command in the container. `session_folder` is the folder for the command's SessionFile.
absl::StatusOr<v1::StreamEnd> RunExec(docker::EngineStreams& engine, StreamCall& call,
                                      const std::string& session_folder);

// Forwards a connection to a port on the container's address, or else on its loopback interface.
absl::StatusOr<v1::StreamEnd> ForwardPort(docker::EngineStreams& engine, StreamCall& call);

// Runs the tasks `stat`, `pack` and `unpack`.
absl::StatusOr<v1::StreamEnd> ServeFiles(docker::EngineStreams& engine, StreamCall& call,
                                         const SpooledTar::Folders& folders);

// Returns the result of a command that the engine could not start for this reason. The exit code is
// 127 if the command was not found, and otherwise 126.
v1::StreamEnd CouldNotStart(absl::string_view reason);

// The two ends of a command that the daemon runs for itself. Either may be null.
struct CommandPipes {
  // Writes the command's input.
  std::function<absl::Status(const docker::Engine::ByteSink&)> input;
  docker::Engine::ByteSink output;
};

// Runs a command in a container to its end, however long that takes. Unless it exits 0, the error
// quotes the end of its complaints.
absl::Status RunPiped(docker::EngineStreams& engine, const std::string& container,
                      const v1::Arguments& command, const CommandPipes& pipes,
                      const Cancellation& cancellation);

}  // namespace uc::streams
