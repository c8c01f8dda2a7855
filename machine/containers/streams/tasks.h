// The tasks of StreamStart, on a container of this machine. The caller sends the result.
#pragma once

#include <string>

#include "machine/containers/streams/spooled_tar.h"
#include "machine/containers/streams/stream_call.h"
#include "machine/host/docker/engine_streams.h"

namespace uc {

// `notes` is the folder for its SessionNote.
absl::StatusOr<v1::StreamEnd> RunExec(EngineStreams& engine, StreamCall& call,
                                      const std::string& notes);

// To the container's address, or else to its loopback.
absl::StatusOr<v1::StreamEnd> ForwardPort(EngineStreams& engine, StreamCall& call);

// `stat`, `pack` and `unpack`.
absl::StatusOr<v1::StreamEnd> ServeFiles(EngineStreams& engine, StreamCall& call,
                                         const SpooledTar::Folders& folders);

// The end of a command that the engine could not start for this reason: 127 if it was not found,
// and otherwise 126.
v1::StreamEnd CouldNotStart(absl::string_view reason);

}  // namespace uc
