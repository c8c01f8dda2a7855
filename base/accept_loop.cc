#include "base/accept_loop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/status.h"

namespace uc {

absl::Status AcceptLoop(const Fd& listener, int flags, const Cancellation& stopping,
                        absl::FunctionRef<void(const std::shared_ptr<Fd>& connection)> handle) {
  const Fd stop_event(eventfd(0, EFD_CLOEXEC));
  if (!stop_event.valid() || fcntl(listener.get(), F_SETFL, O_NONBLOCK) != 0)
    return ErrnoError("accepting connections");
  const Cancellation::Hook hook(stopping, [&] { eventfd_write(stop_event.get(), 1); });
  while (!stopping.cancelled()) {
    if (const int accepted = accept4(listener.get(), nullptr, nullptr, flags | SOCK_CLOEXEC);
        accepted >= 0) {
      handle(std::make_shared<Fd>(accepted));
    } else if (errno == EAGAIN) {
      std::array<pollfd, 2> events = {
          {{.fd = listener.get(), .events = POLLIN}, {.fd = stop_event.get(), .events = POLLIN}}};
      poll(events.data(), events.size(), -1);
    } else {
      // The process is most likely out of descriptors. The connection waits in the queue meanwhile.
      stopping.Sleep(absl::Milliseconds(50));
    }
  }
  return absl::OkStatus();
}

}  // namespace uc
