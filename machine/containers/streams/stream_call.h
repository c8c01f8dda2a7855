// The machine's end of one OpenStream call.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/cancellation.h"
#include "uc/v1/stream.pb.h"

namespace uc {

// The way to the caller. One thread may read while another writes.
struct StreamLink {
  // These two block, and are false once the caller is gone.
  std::function<bool(v1::StreamInput&)> read;
  std::function<bool(const v1::StreamOutput&)> write;
  std::function<bool()> gone;
  // Makes the caller gone. It does not block.
  std::function<void()> cut;
};

// It reads ahead of the task, so that signals and the loss of the caller are noticed while the
// task takes no input. Thread-safe.
class StreamCall {
 public:
  using OnControl = std::function<void(const v1::StreamInput&)>;

  // `patience` is for a caller that has promised heartbeats.
  StreamCall(StreamLink link, v1::StreamStart start, absl::Duration patience = absl::Minutes(1));
  // Waits for the caller to close its side.
  ~StreamCall();

  const v1::StreamStart& start() const { return start_; }

  // Cancelled when the caller has hung up or is lost.
  const Cancellation& lost() const { return lost_; }

  // The next piece of input; an empty one is its end.
  absl::StatusOr<std::string> Read(const Cancellation& cancellation);

  absl::Status Send(const v1::StreamOutput& output);
  absl::Status SendStarted();
  absl::Status SendData(absl::string_view data, bool error = false);

  // Has `on_control` called with each resize and signal, those that have come already too, on
  // another thread. The one that it replaces is not running when this returns.
  void SetOnControl(OnControl on_control);

  // The last thing to send.
  void End(const absl::StatusOr<v1::StreamEnd>& result);

 private:
  void Receive();
  void Watch(absl::Duration patience);
  void Lose();

  const StreamLink link_;
  const v1::StreamStart start_;
  Cancellation lost_;

  absl::Mutex write_mutex_;
  // Held while `on_control_` runs.
  absl::Mutex control_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  OnControl on_control_ ABSL_GUARDED_BY(control_mutex_);

  absl::Mutex mutex_;
  std::string input_ ABSL_GUARDED_BY(mutex_);
  std::deque<v1::StreamInput> controls_ ABSL_GUARDED_BY(mutex_);
  bool controlled_ ABSL_GUARDED_BY(mutex_) = false;
  bool input_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  // Since when it has been waiting for the caller, if it is.
  absl::Time listening_since_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();

  std::thread receiver_;
  std::thread watcher_;
};

// The `end` that tells a result.
v1::StreamOutput EndOfStream(const absl::StatusOr<v1::StreamEnd>& result);

}  // namespace uc
