// This file holds the machine's end of one OpenStream call.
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

namespace uc::streams {

// The transport to the caller. One thread may read while another writes.
struct StreamLink {
  // `read` and `write` block, and return false once the caller is gone.
  std::function<bool(v1::StreamInput&)> read;
  std::function<bool(const v1::StreamOutput&)> write;
  std::function<bool()> gone;
  // Disconnects the caller, without blocking.
  std::function<void()> disconnect;
};

// Serves one OpenStream call for the task that the caller asked for. Its threads read ahead of the
// task, so that signals and the loss of the caller are noticed while the task takes no input.
// Thread-safe.
class StreamCall {
 public:
  using OnControl = std::function<void(const v1::StreamInput&)>;

  // A caller that has promised heartbeats counts as lost after `heartbeat_timeout` of silence.
  StreamCall(StreamLink link, v1::StreamStart start,
             absl::Duration heartbeat_timeout = absl::Minutes(1));
  // Waits for the caller to close its side.
  ~StreamCall();

  const v1::StreamStart& start() const { return start_; }

  // Returns a cancellation that fires when the caller has hung up or is lost.
  const Cancellation& lost() const { return lost_; }

  // Returns the next piece of input. An empty piece is the end.
  absl::StatusOr<std::string> Read(const Cancellation& cancellation);

  absl::Status Send(const v1::StreamOutput& output);
  absl::Status SendStarted();
  absl::Status SendData(absl::string_view data, bool error = false);

  // Has another thread call `on_control` with each resize and signal, including those that have
  // already arrived. The previous callback is no longer running when this function returns.
  void SetOnControl(OnControl on_control);

  // Sends the task's result. Nothing may be sent after it.
  void End(const absl::StatusOr<v1::StreamEnd>& result);

 private:
  void Receive();
  void Watch(absl::Duration heartbeat_timeout);
  void MarkLost();

  const StreamLink link_;
  const v1::StreamStart start_;
  Cancellation lost_;

  absl::Mutex write_mutex_;
  // This mutex is held while `on_control_` runs.
  absl::Mutex control_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  OnControl on_control_ ABSL_GUARDED_BY(control_mutex_);

  absl::Mutex mutex_;
  std::string input_ ABSL_GUARDED_BY(mutex_);
  std::deque<v1::StreamInput> controls_ ABSL_GUARDED_BY(mutex_);
  bool controlled_ ABSL_GUARDED_BY(mutex_) = false;
  bool input_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  // The time since which the receiver has been waiting for the caller, or the infinite future if it
  // is not waiting.
  absl::Time listening_since_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();

  std::thread receiver_;
  std::thread watcher_;
};

// Returns the `end` message that reports a result.
v1::StreamOutput EndOfStream(const absl::StatusOr<v1::StreamEnd>& result);

}  // namespace uc::streams
