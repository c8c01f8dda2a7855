#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/host/init/service.h"
#include "machine/host/process/await_ready.h"
#include "machine/host/process/sockets.h"

namespace uc::init {
namespace {

absl::Status ExplainConnectError(const absl::Status& failure, const std::string& socket_path) {
  if (absl::IsPermissionDenied(failure)) {
    return absl::PermissionDeniedError(
        absl::StrCat("this user may not use ", socket_path, ": add it to the group ", kServiceGroup,
                     " (sudo usermod -aG ", kServiceGroup, " USER), then log in again"));
  }
  if (absl::IsNotFound(failure) || absl::IsUnavailable(failure)) {
    return absl::UnavailableError(absl::StrCat("ucd is not running (nothing listens on ",
                                               socket_path, "): start it with sudo ucd install"));
  }
  return Annotate(failure, socket_path);
}

// Returns when either end is closed, or once `stop_event` is readable.
void CopyUntilClosed(int from, int to, const Fd& stop_event) {
  std::array<char, 65536> buffer;
  while (process::AwaitReady(from, POLLIN, stop_event)) {
    const ssize_t count = read(from, buffer.data(), buffer.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count <= 0 || !WriteAll(to, {buffer.data(), static_cast<size_t>(count)}).ok()) return;
  }
}

}  // namespace

absl::Status DialStdio(const std::string& socket_path, int input, int output) {
  UC_ASSIGN_OR_RETURN(const process::SocketAddress address,
                      process::SocketAddress::Unix(socket_path));
  const absl::StatusOr<Fd> daemon = process::Connect(address, SOCK_STREAM);
  if (!daemon.ok()) return ExplainConnectError(daemon.status(), socket_path);
  const Fd stop_event(eventfd(0, EFD_CLOEXEC));
  if (!stop_event.valid()) return ErrnoError("eventfd");
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));

  std::thread requests([&] {
    CopyUntilClosed(input, daemon->get(), stop_event);
    shutdown(daemon->get(), SHUT_WR);
  });
  CopyUntilClosed(daemon->get(), output, stop_event);
  eventfd_write(stop_event.get(), 1);
  shutdown(daemon->get(), SHUT_RDWR);
  requests.join();
  return absl::OkStatus();
}

}  // namespace uc::init
