#include "machine/containers/streams/stream_relay.h"

#include <sys/socket.h>

#include <cerrno>
#include <thread>

#include "base/sockets.h"
#include "base/status.h"
#include "machine/containers/streams/frame_splitter.h"

namespace uc::streams {
namespace {

// Copies data in both directions between a call and a socket. The input is copied on a thread of
// its own, and the output on the thread that calls CopyOutput.
class SocketRelay {
 public:
  SocketRelay(StreamCall& call, const Fd& socket, bool terminal)
      : socket_(socket),
        on_loss_(call.lost(), [this] { Stop(); }),
        input_([this, &call, terminal] { CopyInput(call, terminal); }) {}

  ~SocketRelay() {
    Stop();
    AwaitInput();
  }

  // Copies the socket's output to `sink` until it ends. Returns Aborted if the other side resets
  // the connection.
  absl::Status CopyOutput(const std::function<absl::Status(absl::string_view)>& sink) {
    std::string buffer(64 << 10, '\0');
    while (true) {
      const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
      if (count < 0 && errno == EINTR) continue;
      if (stopped_.cancelled()) return absl::CancelledError("the client has hung up");
      if (count < 0) return absl::AbortedError("the connection was reset");
      if (count == 0) return absl::OkStatus();
      UC_RETURN_IF_ERROR(sink({buffer.data(), static_cast<size_t>(count)}));
    }
  }

  void AwaitInput() {
    if (input_.joinable()) input_.join();
  }

 private:
  void Stop() {
    stopped_.Cancel();
    shutdown(socket_.get(), SHUT_RDWR);
  }

  void CopyInput(StreamCall& call, bool terminal) {
    for (char last = '\n';;) {
      const absl::StatusOr<std::string> piece = call.Read(stopped_);
      if (!piece.ok() || !SendAll(socket_, *piece).ok()) return;
      if (!piece->empty()) {
        last = piece->back();
        continue;
      }
      // Docker drops a terminal's output when its input is closed, so the input is ended with
      // Ctrl-D, as a person would. After an unfinished line, the first Ctrl-D only flushes that
      // line.
      if (terminal) SendAll(socket_, last == '\n' ? "\x04" : "\x04\x04").IgnoreError();
      if (!terminal) shutdown(socket_.get(), SHUT_WR);
      return;
    }
  }

  const Fd& socket_;
  Cancellation stopped_;
  const Cancellation::Hook on_loss_;
  std::thread input_;
};

}  // namespace

absl::Status RelayProcess(StreamCall& call, const AttachedProcess& process) {
  UC_RETURN_IF_ERROR(call.SendStarted());
  const bool terminal = call.start().has_terminal();
  call.SetOnControl([&](const v1::StreamInput& control) {
    if (control.has_resize() && terminal) process.resize(control.resize());
    if (control.has_signal()) process.signal(static_cast<int>(control.signal()));
  });
  FrameSplitter frames(
      [&](bool error, absl::string_view payload) { return call.SendData(payload, error); });
  const absl::Status status =
      SocketRelay(call, process.socket, terminal).CopyOutput([&](absl::string_view piece) {
        return terminal ? call.SendData(piece) : frames.Add(piece);
      });
  call.SetOnControl(nullptr);
  // The output ends with a reset when the process has left input unread.
  return absl::IsAborted(status) ? absl::OkStatus() : status;
}

absl::Status RelayConnection(StreamCall& call, const Fd& socket) {
  UC_RETURN_IF_ERROR(call.SendStarted());
  SocketRelay relay(call, socket, /*terminal=*/false);
  UC_RETURN_IF_ERROR(
      relay.CopyOutput([&](absl::string_view piece) { return call.SendData(piece); }));
  v1::StreamOutput end_of_data;
  end_of_data.set_end_of_data(true);
  UC_RETURN_IF_ERROR(call.Send(end_of_data));
  relay.AwaitInput();
  return absl::OkStatus();
}

}  // namespace uc::streams
