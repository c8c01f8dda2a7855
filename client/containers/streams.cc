#include "client/streams.h"

#include <optional>
#include <thread>
#include <utility>

#include "base/utf8.h"
#include "client/transport/calls.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"
#include "uc/v1/stream.grpc.pb.h"

namespace uc {
namespace {

constexpr absl::Duration kStreamHeartbeat = absl::Seconds(5);
constexpr size_t kInputPieceBytes = 128 << 10;

// Docker receives the command and its settings as JSON, which can carry only UTF-8.
absl::Status CheckExecText(const v1::StreamStart::Exec& exec) {
  bool text = IsValidUtf8(exec.user()) && IsValidUtf8(exec.working_dir());
  for (const std::string& word : exec.command()) text = text && IsValidUtf8(word);
  for (const auto& [name, value] : exec.environment())
    text = text && IsValidUtf8(name) && IsValidUtf8(value);
  return text ? absl::OkStatus()
              : absl::InvalidArgumentError("the command, and its settings, must be UTF-8 text");
}

}  // namespace

// Runs one OpenStream call. The caller's thread reads the output. A second thread sends the input,
// and a third sends controls and heartbeats.
class StreamPump {
 public:
  StreamPump(const Channel& channel, const StreamIo& io, const Cancellation& cancellation)
      : io_(io),
        control_(io.control != nullptr ? *io.control : idle_control_),
        call_(absl::InfiniteDuration(), cancellation),
        stub_(channel),
        stream_(stub_.OpenStream(&call_.context)) {}

  // Returns an error if the connection fails or the daemon refuses the call. The task's own result
  // or error goes into `result`.
  absl::Status Run(v1::StreamStart start, absl::StatusOr<v1::StreamEnd>& result) {
    start.set_heartbeats(true);
    start.set_acknowledge(io_.control != nullptr);
    v1::StreamInput first;
    *first.mutable_start() = std::move(start);
    Write(first);
    std::thread controls([this] { SendControls(); });
    std::thread input;
    std::optional<v1::StreamEnd> end;
    for (v1::StreamOutput output; !end && stream_->Read(&output);) {
      if (output.has_end()) end = output.end();
      if (const absl::Status taken = Take(output); !taken.ok()) {
        Fail(taken);
        break;
      }
      if (output.has_started() && !input.joinable()) input = std::thread([this] { SendInput(); });
    }
    if (end) call_.context.TryCancel();
    {
      const absl::MutexLock lock(&control_.mutex_);
      over_ = true;
    }
    input_over_.Cancel();
    controls.join();
    if (input.joinable()) input.join();
    const absl::Status finished = FromGrpc(stream_->Finish());

    if (end && end->status().code() == 0) {
      result = *end;
    } else if (end || !failure_.ok()) {
      result = failure_.ok() ? FromProto(end->status()) : failure_;
    } else {
      return finished.ok() || absl::IsCancelled(finished)
                 ? absl::UnavailableError("the daemon has closed the stream")
                 : finished;
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Take(const v1::StreamOutput& output) {
    if (output.has_out() && io_.out) return io_.out(output.out());
    if (output.has_err() && io_.err) return io_.err(output.err());
    if (output.has_started() && io_.on_started) io_.on_started();
    if (output.has_end_of_data() && io_.on_end_of_data) io_.on_end_of_data();
    if (output.has_taken()) {
      const absl::MutexLock lock(&control_.mutex_);
      under_way_ -= std::min<size_t>(output.taken(), under_way_);
    }
    return absl::OkStatus();
  }

  void SendControls() {
    const auto ready = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return over_ || !control_.waiting_.empty();
    };
    while (true) {
      std::vector<v1::StreamInput> inputs;
      {
        const absl::MutexLock lock(&control_.mutex_);
        control_.mutex_.AwaitWithTimeout(absl::Condition(&ready), kStreamHeartbeat);
        if (over_) return;
        inputs.swap(control_.waiting_);
      }
      if (inputs.empty()) inputs.emplace_back();
      for (const v1::StreamInput& input : inputs) Write(input);
    }
  }

  void SendInput() {
    v1::StreamInput input;
    while (io_.in) {
      const absl::StatusOr<std::string> piece = io_.in(input_over_);
      if (input_over_.cancelled()) return;
      if (!piece.ok()) return Fail(piece.status());
      if (piece->empty()) break;
      for (size_t at = 0; at < piece->size(); at += kInputPieceBytes) {
        input.set_data(piece->substr(at, kInputPieceBytes));
        if (!AwaitRoom(input.data().size()) || !Write(input)) return;
      }
    }
    input.set_end_of_data(true);
    Write(input);
  }

  // Limits the input in flight, so that controls do not queue behind it. Without controls, gRPC's
  // own flow control is enough.
  bool AwaitRoom(size_t bytes) {
    if (io_.control == nullptr) return true;
    const absl::MutexLock lock(&control_.mutex_);
    const auto ready = [&] { return over_ || under_way_ + bytes <= kStreamWindowBytes; };
    control_.mutex_.Await(absl::Condition(&ready));
    under_way_ += bytes;
    return !over_;
  }

  bool Write(const v1::StreamInput& input) {
    const absl::MutexLock lock(&write_mutex_);
    return open_ = open_ && stream_->Write(input);
  }

  void Fail(const absl::Status& failure) {
    {
      const absl::MutexLock lock(&control_.mutex_);
      failure_.Update(failure);
    }
    call_.context.TryCancel();
  }

  const StreamIo& io_;
  StreamControl idle_control_;
  StreamControl& control_;
  CallContext call_;
  v1::Streams::Stub stub_;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::StreamInput, v1::StreamOutput>> stream_;
  Cancellation input_over_;

  absl::Mutex write_mutex_;
  bool open_ ABSL_GUARDED_BY(write_mutex_) = true;

  // While the threads run, the control's mutex guards the following fields.
  bool over_ = false;
  size_t under_way_ = 0;
  absl::Status failure_;
};

void StreamControl::Resize(const v1::TerminalSize& size) {
  const absl::MutexLock lock(&mutex_);
  std::erase_if(waiting_, [](const v1::StreamInput& input) { return input.has_resize(); });
  *waiting_.emplace_back().mutable_resize() = size;
}

void StreamControl::Signal(int signal) {
  const absl::MutexLock lock(&mutex_);
  waiting_.emplace_back().set_signal(signal);
}

absl::StatusOr<v1::StreamEnd> Streams::Open(const v1::StreamStart& start, const StreamIo& io,
                                            const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(CheckExecText(start.exec()));
  absl::StatusOr<v1::StreamEnd> result;
  UC_RETURN_IF_ERROR(transport_.TryOnce(
      [&](const Channel& channel) {
        return StreamPump(channel, io, cancellation).Run(start, result);
      },
      cancellation));
  return result;
}

}  // namespace uc
