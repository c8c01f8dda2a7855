// Attaches the user's console to a process in a container.
#pragma once

#include <ostream>
#include <string>

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "client/client.h"
#include "client/streams.h"
#include "tools/uc/framework/exit_code.h"
#include "tools/uc/framework/session.h"
#include "tools/uc/output/console.h"

namespace uc::cli {

// Opens the stream with the console's input, output and signals, and returns the process's exit
// code. The process gets a terminal if `terminal` is set and both stdin and stdout are terminals.
absl::StatusOr<ExitCode> RunAttached(Session& session, v1::StreamStart start, bool terminal);

// Adapt the console's streams to a StreamIo, without buffering.
absl::StatusOr<std::string> ReadSomeInput(const Console& console, const Cancellation& done);
StreamIo::Sink WriteThrough(std::ostream& stream);

// Waits for input on `fd`, and returns what has arrived. An empty result is the end of the input.
absl::StatusOr<std::string> ReadSome(int fd, const Cancellation& done);

}  // namespace uc::cli
