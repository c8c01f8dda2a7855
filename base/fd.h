// An owning wrapper for file descriptors, and a helper that writes to one.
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

// Writes all of `data` to a blocking descriptor.
absl::Status WriteAll(int fd, absl::string_view data);

}  // namespace uc
