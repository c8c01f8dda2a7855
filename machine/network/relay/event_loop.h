#pragma once

#include <functional>
#include <map>
#include <set>

#include "absl/status/status.h"
#include "base/fd.h"

namespace uc::relay {

// Calls a handler when its non-blocking socket may have become readable or writable. Not
// thread-safe.
class EventLoop {
 public:
  // A handler does a bounded amount of work, so that one busy socket starves no other. It returns
  // true if it has stopped before the socket would block, and is then called again.
  using Handler = std::function<bool()>;

  EventLoop();

  absl::Status Watch(const Fd& socket, Handler handler);

  // Has the socket's handler called soon.
  void Wake(const Fd& socket) { due_.insert(socket.get()); }

  // Call this before the socket is closed. A handler may forget its own socket.
  void Forget(const Fd& socket);

  // Returns only on failure.
  absl::Status Run();

 private:
  const Fd epoll_;
  std::map<int, Handler> handlers_;
  std::set<int> due_;
};

}  // namespace uc::relay
