#include "base/fd.h"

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
