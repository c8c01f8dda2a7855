// Commands in containers, and the other streams of stream.proto's OpenStream.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/client.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// Reaches a command while Streams::Open runs it. Thread-safe, and it never blocks. What is asked
// before the command has started waits for that.
class StreamControl {
 public:
  void Resize(const v1::TerminalSize& size);
  void Signal(int signal);

 private:
  friend class StreamPump;

  absl::Mutex mutex_;
  std::vector<v1::StreamInput> waiting_ ABSL_GUARDED_BY(mutex_);
};

// Each part may be left out. An error from one hangs up, and is returned.
struct StreamIo {
  using Sink = std::function<absl::Status(absl::string_view)>;

  // Returns the next piece of input; an empty one is the end. It runs on a thread of its own once
  // the stream has started, and must return when `over` is cancelled.
  std::function<absl::StatusOr<std::string>(const Cancellation& over)> in;
  Sink out;
  Sink err;
  std::function<void()> on_started;
  // A port has closed its side.
  std::function<void()> on_end_of_data;
  StreamControl* control = nullptr;
};

// Thread-safe. It must not outlive the client.
class Streams {
 public:
  explicit Streams(Client& client) : links_(LinksOf(client)) {}

  // Does the task of `start` to its end, and is never repeated. Cancelling hangs up, which ends a
  // command. For the replica's name see replica_choice.h.
  absl::StatusOr<v1::StreamEnd> Open(const v1::StreamStart& start, const StreamIo& io = {},
                                     const Cancellation& cancellation = Cancellation::Never());

 private:
  Links& links_;
};

}  // namespace uc
