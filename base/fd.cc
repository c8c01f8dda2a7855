#include "base/fd.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/spawn_barrier.h"
#include "base/status.h"

namespace uc {

void Fd::Reset(int fd) {
  if (fd_ >= 0) {
    close(fd_);
    AwaitSpawnsInProgress();
  }
  fd_ = fd;
}

Fd CloseOnExec(int fd) {
  if (fd >= 0) fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Fd(fd);
}

void SetBlocking(const Fd& fd, bool blocking) {
  const int others = fcntl(fd.get(), F_GETFL) & ~O_NONBLOCK;
  fcntl(fd.get(), F_SETFL, blocking ? others : others | O_NONBLOCK);
}

absl::Status WriteAll(int fd, absl::string_view data) {
  while (!data.empty()) {
    const ssize_t written = write(fd, data.data(), data.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return ErrnoError("write");
    data.remove_prefix(written);
  }
  return absl::OkStatus();
}

}  // namespace uc
