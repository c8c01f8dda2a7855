// An owning wrapper for file descriptors, and helpers that set one up and write to it.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace uc {

// Owns a file descriptor, and closes it when destroyed or reset. Closing also waits for any child
// process that is being started and may hold a copy; see spawn_barrier.h.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept {
    Reset(other.Release());
    return *this;
  }
  ~Fd() { Reset(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }
  void Reset(int fd = -1);

 private:
  int fd_ = -1;
};

// Takes over what a call such as socket(2) has returned, and marks it to be closed on exec. After a
// failed call, the result is invalid and errno is unchanged.
Fd CloseOnExec(int fd);

void SetBlocking(const Fd& fd, bool blocking);

// Writes all of `data` to a blocking descriptor.
absl::Status WriteAll(int fd, absl::string_view data);

}  // namespace uc
