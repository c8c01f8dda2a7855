#include "base/sockets.h"

#include <sys/socket.h>

#include <cerrno>

#include "base/status.h"

namespace uc {

absl::StatusOr<std::array<Fd, 2>> OpenSocketPair() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return ErrnoError("socketpair");
  return std::array{CloseOnExec(ends[0]), CloseOnExec(ends[1])};
}

absl::Status SendAll(const Fd& socket, absl::string_view data) {
  while (!data.empty()) {
    const ssize_t sent = send(socket.get(), data.data(), data.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return ErrnoError("send");
    data.remove_prefix(sent);
  }
  return absl::OkStatus();
}

}  // namespace uc
