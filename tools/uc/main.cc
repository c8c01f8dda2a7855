// Ties the command line to the process: its streams, its terminal and its signals.
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "client/compose/compose.h"
#include "proto/rpc/rpc.h"
#include "tools/uc/cli.h"
#include "tools/uc/framework/attach.h"
#include "tools/uc/framework/interrupts.h"

namespace {

// A buffer for standard input that reports the end of the input once the command is cancelled.
// Ctrl-C therefore works while a question waits for its answer.
class CancellableInput : public std::streambuf {
 public:
  explicit CancellableInput(const uc::Cancellation& cancellation) : cancellation_(cancellation) {}

 private:
  int_type underflow() override {
    absl::StatusOr<std::string> piece = uc::cli::ReadSome(STDIN_FILENO, cancellation_);
    if (absl::IsCancelled(piece.status())) return traits_type::eof();
    // The stream catches this and turns bad, so that a part of the input is not taken for all of
    // it.
    if (!piece.ok()) throw std::ios_base::failure("standard input");
    buffer_ = *std::move(piece);
    setg(buffer_.data(), buffer_.data(), buffer_.data() + buffer_.size());
    return buffer_.empty() ? traits_type::eof() : traits_type::to_int_type(buffer_.front());
  }

  const uc::Cancellation& cancellation_;
  std::string buffer_;
};

// Starts the thread that handles signals. SIGTERM, or a SIGINT that the command does not catch,
// cancels the command so that it can report what stands. A second signal ends the program. Call
// this before any other thread starts.
void CancelOnSignal(uc::Cancellation& cancellation, uc::cli::Interrupts& interrupts) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGWINCH}) sigaddset(&signals, signal);
  // SIGHUP and SIGQUIT end the program at once, but only after a raw terminal has been restored.
  for (const int signal : {SIGHUP, SIGQUIT}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  // POSIX lets the system discard a blocked signal that would be ignored, as SIGWINCH would.
  std::signal(SIGWINCH, [](int) {});
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, &cancellation, &interrupts] {
    for (int received = 0; sigwait(&signals, &received) == 0;) {
      if (interrupts.Offer(received) || received == SIGWINCH) continue;
      if (cancellation.cancelled() || received == SIGHUP || received == SIGQUIT)
        std::_Exit(128 + received);
      if (received != SIGINT || !interrupts.Deliver()) cancellation.Cancel();
    }
  }).detach();
}

uc::cli::ScreenSize TerminalSize() {
  winsize size = {};
  for (const int fd : {STDERR_FILENO, STDOUT_FILENO}) {
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 && size.ws_row != 0) {
      return {.columns = size.ws_col, .rows = size.ws_row};
    }
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  // When a reader such as `head` closes the pipe, uc ends quietly, even if its parent ignores
  // SIGPIPE.
  std::signal(SIGPIPE, SIG_DFL);
  uc::Cancellation cancellation;
  uc::cli::Interrupts interrupts;
  CancelOnSignal(cancellation, interrupts);
  CancellableInput input(cancellation);
  std::istream in(&input);
  const uc::cli::Console console = {.in = in,
                                    .out = std::cout,
                                    .err = std::cerr,
                                    .in_is_terminal = isatty(STDIN_FILENO) == 1,
                                    .out_is_terminal = isatty(STDOUT_FILENO) == 1,
                                    .err_is_terminal = isatty(STDERR_FILENO) == 1,
                                    .screen_size = TerminalSize,
                                    .environment = uc::ProcessEnvironment(),
                                    .local_socket = uc::kDaemonSocket,
                                    .err_fd = STDERR_FILENO,
                                    .interrupts = &interrupts,
                                    .in_fd = STDIN_FILENO};
  const int code = uc::cli::Main({argv + 1, argv + argc}, console, cancellation);
  std::cout.flush();
  // The signal thread still runs, and must not outlive `cancellation`.
  std::_Exit(code);
}
