#include "machine/containers/streams/stream_call.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"

namespace uc::streams {
namespace {

constexpr size_t kMaxWaitingControls = 64;

absl::Status HungUp() { return absl::CancelledError("the client has hung up"); }

}  // namespace

StreamCall::StreamCall(StreamLink link, v1::StreamStart start, absl::Duration heartbeat_timeout)
    : link_(std::move(link)),
      start_(std::move(start)),
      receiver_([this] { Receive(); }),
      watcher_([this, heartbeat_timeout] { Watch(heartbeat_timeout); }) {}

StreamCall::~StreamCall() {
  {
    const absl::MutexLock lock(&mutex_);
    ended_ = true;
  }
  receiver_.join();
  watcher_.join();
}

absl::StatusOr<std::string> StreamCall::Read(const Cancellation& cancellation) {
  bool cancelled = false;
  const Cancellation::Hook hook(cancellation, [&] {
    const absl::MutexLock lock(&mutex_);
    cancelled = true;
  });
  std::string piece;
  {
    const absl::MutexLock lock(&mutex_);
    const auto ready = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return cancelled || closed_ || input_ended_ || !input_.empty();
    };
    mutex_.Await(absl::Condition(&ready));
    if (cancelled || closed_) return HungUp();
    piece.swap(input_);
  }
  if (start_.acknowledge() && !piece.empty()) {
    v1::StreamOutput output;
    output.set_taken(piece.size());
    UC_RETURN_IF_ERROR(Send(output));
  }
  return piece;
}

absl::Status StreamCall::Send(const v1::StreamOutput& output) {
  const absl::MutexLock lock(&write_mutex_);
  return link_.write(output) ? absl::OkStatus() : HungUp();
}

absl::Status StreamCall::SendStarted() {
  v1::StreamOutput output;
  output.set_started(true);
  return Send(output);
}

absl::Status StreamCall::SendData(absl::string_view data, bool error) {
  v1::StreamOutput output;
  (error ? output.mutable_err() : output.mutable_out())->assign(data.data(), data.size());
  return Send(output);
}

void StreamCall::SetOnControl(OnControl on_control) {
  const absl::MutexLock controlling(&control_mutex_);
  on_control_ = std::move(on_control);
  const absl::MutexLock lock(&mutex_);
  controlled_ = on_control_ != nullptr;
}

void StreamCall::End(const absl::StatusOr<v1::StreamEnd>& result) {
  Send(EndOfStream(result)).IgnoreError();
}

void StreamCall::Receive() {
  const auto has_room = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return ended_ || closed_ || input_.size() <= kStreamWindowBytes;
  };
  for (v1::StreamInput input;;) {
    {
      const absl::MutexLock lock(&mutex_);
      mutex_.Await(absl::Condition(&has_room));
      if (closed_) return;
      listening_since_ = absl::Now();
    }
    if (!link_.read(input)) return MarkLost();
    const absl::MutexLock lock(&mutex_);
    listening_since_ = absl::InfiniteFuture();
    if (input.has_data() && !input_ended_ && !ended_) input_ += input.data();
    if (input.has_end_of_data()) input_ended_ = true;
    if (input.has_resize()) {
      std::erase_if(controls_, [](const v1::StreamInput& old) { return old.has_resize(); });
    }
    if (input.has_resize() || (input.has_signal() && controls_.size() < kMaxWaitingControls))
      controls_.push_back(input);
  }
}

void StreamCall::Watch(absl::Duration heartbeat_timeout) {
  const auto has_work = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return closed_ || (controlled_ && !controls_.empty());
  };
  while (true) {
    bool silent = false;
    {
      const absl::MutexLock lock(&mutex_);
      mutex_.AwaitWithTimeout(absl::Condition(&has_work),
                              std::min(heartbeat_timeout, absl::Seconds(1)));
      if (closed_) return;
      silent = start_.heartbeats() && absl::Now() - listening_since_ > heartbeat_timeout;
    }
    if (silent || link_.gone()) {
      link_.disconnect();
      return MarkLost();
    }
    const absl::MutexLock controlling(&control_mutex_);
    if (on_control_ == nullptr) continue;
    std::deque<v1::StreamInput> controls;
    {
      const absl::MutexLock lock(&mutex_);
      controls.swap(controls_);
    }
    for (const v1::StreamInput& control : controls) on_control_(control);
  }
}

void StreamCall::MarkLost() {
  lost_.Cancel();
  const absl::MutexLock lock(&mutex_);
  closed_ = true;
}

v1::StreamOutput EndOfStream(const absl::StatusOr<v1::StreamEnd>& result) {
  v1::StreamOutput output;
  v1::StreamEnd& end = *output.mutable_end();
  if (result.ok()) {
    end = *result;
  } else {
    *end.mutable_status() = ToProto(result.status());
  }
  return output;
}

}  // namespace uc::streams
