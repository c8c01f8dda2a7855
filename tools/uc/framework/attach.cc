#include "tools/uc/framework/attach.h"

#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <optional>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/pipes.h"
#include "base/status.h"
#include "tools/uc/framework/interrupts.h"

namespace uc::cli {
namespace {

constexpr size_t kInputPieceBytes = 64 << 10;

// Connects the console to one process in a container. It keeps the terminal in raw mode while the
// process runs, and forwards signals and changes of the window's size. Thread-safe.
class Attachment {
 public:
  Attachment(const Console& console, bool terminal) : console_(console), terminal_(terminal) {}
  ~Attachment() { RestoreTerminal(); }

  StreamControl& control() { return control_; }

  v1::TerminalSize Size() const {
    const ScreenSize screen = console_.screen_size();
    v1::TerminalSize size;
    size.set_rows(screen.rows);
    size.set_columns(screen.columns);
    return size;
  }

  void OnStarted() {
    const absl::MutexLock lock(&mutex_);
    started_ = true;
    termios mode = {};
    if (!terminal_ || ended_by_ != 0 || tcgetattr(console_.in_fd, &mode) != 0) return;
    saved_mode_ = mode;
    cfmakeraw(&mode);
    tcsetattr(console_.in_fd, TCSANOW, &mode);
  }

  // Returns false for a signal that should end this program. At a raw terminal, Ctrl-C is only a
  // key.
  bool OnSignal(int signal) {
    if (signal == SIGWINCH) {
      if (terminal_) control_.Resize(Size());
      return true;
    }
    {
      const absl::MutexLock lock(&mutex_);
      // A third signal within two seconds ends uc, in case the process ignores them.
      const absl::Time now = absl::Now();
      std::erase_if(recent_, [&](absl::Time time) { return now - time > absl::Seconds(2); });
      recent_.push_back(now);
      if (started_ && !terminal_ && signal != SIGHUP && recent_.size() < 3 && ended_by_ == 0) {
        control_.Signal(signal);
        return true;
      }
      ended_by_ = signal;
    }
    RestoreTerminal();
    return false;
  }

  void RestoreTerminal() {
    const absl::MutexLock lock(&mutex_);
    if (saved_mode_) tcsetattr(console_.in_fd, TCSANOW, &*saved_mode_);
    saved_mode_.reset();
  }

  // Returns the signal for which OnSignal returned false, or zero.
  int ended_by() const {
    const absl::MutexLock lock(&mutex_);
    return ended_by_;
  }

 private:
  const Console& console_;
  const bool terminal_;
  StreamControl control_;

  mutable absl::Mutex mutex_;
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  int ended_by_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<absl::Time> recent_ ABSL_GUARDED_BY(mutex_);
  std::optional<termios> saved_mode_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::string> ReadSomeInput(const Console& console, const Cancellation& done) {
  if (console.in_fd >= 0) return ReadSome(console.in_fd, done);
  std::string piece(kInputPieceBytes, '\0');
  piece.resize(console.in.read(piece.data(), std::ssize(piece)).gcount());
  return piece;
}

absl::StatusOr<std::string> ReadSome(int fd, const Cancellation& done) {
  std::string piece(kInputPieceBytes, '\0');
  const InputWaiter waiter(done);
  while (true) {
    UC_RETURN_IF_ERROR(waiter.Await(fd));
    const ssize_t count = read(fd, piece.data(), piece.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    // Under nohup, standard input is open for writing only.
    if (count < 0 && errno != EBADF) return ErrnoError("standard input");
    piece.resize(std::max<ssize_t>(count, 0));
    return piece;
  }
}

StreamIo::Sink WriteThrough(std::ostream& stream) {
  return [&stream](absl::string_view data) {
    return stream.write(data.data(), std::ssize(data)).flush()
               ? absl::OkStatus()
               : absl::DataLossError("the output could not be written");
  };
}

absl::StatusOr<ExitCode> RunAttached(Session& session, v1::StreamStart start, bool terminal) {
  const Console& console = session.console();
  terminal = terminal && console.in_is_terminal && console.out_is_terminal;
  Attachment attachment(console, terminal);
  const Interrupts::Forward forward(console.interrupts,
                                    [&](int signal) { return attachment.OnSignal(signal); });
  if (terminal) *start.mutable_terminal() = attachment.Size();
  const absl::StatusOr<v1::StreamEnd> end =
      Streams(session.client())
          .Open(start,
                {.in = [&](const Cancellation& done) { return ReadSomeInput(console, done); },
                 .out = WriteThrough(console.out),
                 .err = WriteThrough(console.err),
                 .on_started = [&] { attachment.OnStarted(); },
                 .control = &attachment.control()},
                session.cancellation());
  attachment.RestoreTerminal();
  if (!end.ok() && attachment.ended_by() != 0)
    return static_cast<ExitCode>(128 + attachment.ended_by());
  UC_RETURN_IF_ERROR(end.status());
  if (!end->complaint().empty()) session.PrintError(end->complaint());
  return static_cast<ExitCode>(end->exit_code());
}

}  // namespace uc::cli
