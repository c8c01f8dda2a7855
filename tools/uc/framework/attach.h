// Puts a command in a container at the user's console.
#pragma once

#include "absl/status/statusor.h"
#include "client/streams.h"
#include "tools/uc/framework/session.h"
#include "uc/v1/stream.pb.h"

namespace uc::cli {

// Opens the stream with the console's input, output and signals, and gives the command's exit code.
// If `terminal` is allowed and both input and output are one, the command gets a terminal, and the
// console's is raw meanwhile.
absl::StatusOr<ExitCode> RunAttached(Session& session, Client& client, v1::StreamStart start,
                                     bool terminal);

// The console's streams as those of a StreamIo, with nothing held back.
absl::StatusOr<std::string> ReadSomeInput(const Console& console, const Cancellation& over);
StreamIo::Sink WriteThrough(std::ostream& stream);

}  // namespace uc::cli
