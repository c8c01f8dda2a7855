// Ties the command line to the process: its streams, its terminal and its signals.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "base/fd.h"
#include "client/compose/compose.h"
#include "proto/rpc/rpc.h"
#include "tools/uc/cli.h"
#include "tools/uc/framework/interrupts.h"

namespace {

// Standard input that ends on cancellation, so that Ctrl-C works at a question.
class CancellableInput : public std::streambuf {
 public:
  explicit CancellableInput(const uc::Cancellation& cancellation)
      : wake_(eventfd(0, EFD_CLOEXEC)),
        hook_(cancellation, [this] { eventfd_write(wake_.get(), 1); }) {}

 private:
  int_type underflow() override {
    std::array<pollfd, 2> fds = {
        {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = wake_.get(), .events = POLLIN}}};
    while (true) {
      if (poll(fds.data(), fds.size(), -1) < 0) continue;
      if (fds[1].revents != 0) return traits_type::eof();
      const ssize_t count = read(STDIN_FILENO, buffer_.data(), buffer_.size());
      if (count > 0) {
        setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
        return traits_type::to_int_type(buffer_.front());
      }
      // Under nohup, standard input is open for writing only.
      if (count == 0 || errno == EBADF) return traits_type::eof();
      // The stream catches this and turns bad, so that a part is not taken for the whole.
      if (errno != EINTR && errno != EAGAIN) throw std::ios_base::failure("standard input");
    }
  }

  uc::Fd wake_;
  uc::Cancellation::Hook hook_;
  std::array<char, 4096> buffer_ = {};
};

// The first SIGINT that the command does not catch, or SIGTERM, cancels it, so that it can say what
// stands. One more ends the program. Call this before any other thread starts.
void CancelOnSignal(uc::Cancellation& cancellation, uc::cli::Interrupts& interrupts) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGWINCH}) sigaddset(&signals, signal);
  // These two end the program at once, but only after a raw terminal has been restored.
  for (const int signal : {SIGHUP, SIGQUIT}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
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
  // A reader that has had enough, as `head` has, ends the program quietly, whoever started it.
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
