#include "machine/network/relay/event_loop.h"

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/status.h"

namespace uc::relay {

EventLoop::EventLoop() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {}

absl::Status EventLoop::Watch(const Fd& socket, Handler handler) {
  epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.fd = socket.get()}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) return ErrnoError("epoll");
  handlers_[socket.get()] = std::move(handler);
  return absl::OkStatus();
}

void EventLoop::Forget(const Fd& socket) { handlers_.erase(socket.get()); }

absl::Status EventLoop::Run() {
  std::array<epoll_event, 256> events;
  while (true) {
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), due_.empty() ? -1 : 0);
    if (count < 0 && errno != EINTR) return ErrnoError("epoll");
    for (int i = 0; i < count; ++i) due_.insert(events[i].data.fd);
    for (const int socket : std::exchange(due_, {})) {
      const auto found = handlers_.find(socket);
      // The copy outlives a handler that forgets its socket.
      if (found != handlers_.end() && Handler(found->second)()) due_.insert(socket);
    }
  }
}

}  // namespace uc::relay
