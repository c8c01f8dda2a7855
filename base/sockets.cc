#include "base/sockets.h"

#include <sys/socket.h>

#include <cerrno>

#include "base/status.h"

namespace uc {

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
