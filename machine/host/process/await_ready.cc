#include "machine/host/process/await_ready.h"

#include <algorithm>
#include <array>
#include <climits>

#include "absl/time/clock.h"

namespace uc::process {

bool AwaitReady(int fd, int16_t events, const Fd& stop_event, absl::Time deadline) {
  while (true) {
    const int64_t left = absl::ToInt64Milliseconds(deadline - absl::Now());
    if (left <= 0) return false;
    std::array<pollfd, 2> waits = {
        {{.fd = fd, .events = events}, {.fd = stop_event.get(), .events = POLLIN}}};
    if (poll(waits.data(), waits.size(), static_cast<int>(std::min<int64_t>(left, INT_MAX))) > 0) {
      return waits[1].revents == 0;
    }
  }
}

}  // namespace uc::process
