// Runs commands in containers, and opens the other streams of OpenStream in stream.proto.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/client.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// Resizes and signals a command while Streams::Open runs it. A request that is made before the
// command has started is sent once it has. The class is thread-safe, and never blocks.
class StreamControl {
 public:
  void Resize(const v1::TerminalSize& size);
  void Signal(int signal);

 private:
  friend class StreamPump;

  absl::Mutex mutex_;
  std::vector<v1::StreamInput> waiting_ ABSL_GUARDED_BY(mutex_);
};

// The input and output of a stream. Every field is optional. If a callback returns an error, the
// stream is closed, and Streams::Open returns the error.
struct StreamIo {
  using Sink = std::function<absl::Status(absl::string_view)>;

  // Returns the next piece of input; an empty piece marks the end. It runs on its own thread once
  // the stream has started, and must return when `over` is cancelled.
  std::function<absl::StatusOr<std::string>(const Cancellation& over)> in;
  Sink out;
  Sink err;
  std::function<void()> on_started;
  // Is called when the container closes its side of a forwarded port.
  std::function<void()> on_end_of_data;
  StreamControl* control = nullptr;
};

// Opens two-way streams to containers, which carry a command, a forwarded port or a tar. The class
// is thread-safe, and must not outlive the client.
class Streams {
 public:
  explicit Streams(Client& client) : transport_(TransportOf(client)) {}

  // Runs the task in `start` to its end. The call is never repeated on another connection.
  // Cancelling closes the stream, which ends a command. replica_choice.h finds the replica's name.
  absl::StatusOr<v1::StreamEnd> Open(const v1::StreamStart& start, const StreamIo& io = {},
                                     const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

}  // namespace uc
