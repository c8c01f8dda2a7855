#include "base/pipes.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "absl/time/clock.h"
#include "base/status.h"

namespace uc {

absl::StatusOr<Pipe> Pipe::Open() {
  std::array<int, 2> ends = {};
  if (pipe(ends.data()) != 0) return ErrnoError("pipe");
  return Pipe{.reader = CloseOnExec(ends[0]), .writer = CloseOnExec(ends[1])};
}

bool ReadAvailable(const Fd& input, std::string& text, size_t max_bytes) {
  std::array<char, 65536> buffer;
  pollfd ready = {.fd = input.get(), .events = POLLIN};
  while (text.size() <= max_bytes && poll(&ready, 1, 0) > 0) {
    const ssize_t count = read(input.get(), buffer.data(), buffer.size());
    if (count <= 0) return count < 0 && errno == EINTR;
    text.append(buffer.data(), count);
  }
  return true;
}

int PollTimeout(absl::Time deadline) {
  const absl::Duration left = absl::Ceil(deadline - absl::Now(), absl::Milliseconds(1));
  return static_cast<int>(std::clamp<int64_t>(absl::ToInt64Milliseconds(left), 0, INT_MAX));
}

InputWaiter::InputWaiter(const Cancellation& cancellation)
    : cancellation_(cancellation), wake_(Pipe::Open()), hook_(cancellation, [this] {
        if (wake_.ok()) WriteAll(wake_->writer.get(), "!").IgnoreError();
      }) {}

absl::Status InputWaiter::Await(int fd, absl::Time deadline) const {
  UC_RETURN_IF_ERROR(wake_.status());
  std::array<pollfd, 2> events = {
      {{.fd = fd, .events = POLLIN}, {.fd = wake_->reader.get(), .events = POLLIN}}};
  do {
    const int ready = poll(events.data(), events.size(), PollTimeout(deadline));
    if (ready < 0 && errno != EINTR) return ErrnoError("poll");
    if (cancellation_.cancelled()) return absl::CancelledError("interrupted");
    if (ready > 0) return absl::OkStatus();
  } while (absl::Now() < deadline);
  return absl::DeadlineExceededError("no input came in time");
}

}  // namespace uc
