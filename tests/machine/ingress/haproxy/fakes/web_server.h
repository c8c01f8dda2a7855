#pragma once

#include <atomic>
#include <string>

#include "absl/synchronization/notification.h"
#include "base/fd.h"
#include "base/threads.h"
#include "machine/network/routes/routing_table.h"

namespace uc::testing {

// A stand-in for a replica, which answers each request with its own name and the request's body,
// and keeps connections open. A request for /hold is answered only after Release, one for /crash is
// never answered, one for /die also ends the server, and one with "echo" in its first line gets its
// own head back. Create the server inside a sandbox.
class WebServer {
 public:
  WebServer(const routes::Backend& backend, std::string name);
  ~WebServer();

  void AwaitHeldRequest() const { holding_.WaitForNotification(); }
  void Release() { released_.Notify(); }
  int crashes() const { return crashes_; }
  int accepted() const { return accepted_; }
  bool dead() const { return dead_; }

 private:
  void Serve(const Fd& connection);

  const std::string name_;
  const Fd listener_;
  std::atomic<int> crashes_ = 0;
  std::atomic<int> accepted_ = 0;
  std::atomic<bool> dead_ = false;
  absl::Notification holding_;
  absl::Notification released_;
  TaskGroup connections_;
  TaskGroup acceptor_;
};

}  // namespace uc::testing
