#pragma once

#include <atomic>
#include <string>

#include "absl/synchronization/notification.h"
#include "base/fd.h"
#include "base/threads.h"
#include "machine/network/routes/routing_table.h"

namespace uc::testing {

// A stand-in for a replica, which answers each request with its own name and the request's body,
// and keeps connections open. A request for /hold is answered only after Release. The answer to
// /head has the request's head for its body, and /crash ends the server. Create the server inside a
// sandbox.
class WebServer {
 public:
  WebServer(const routes::Backend& backend, std::string name);
  ~WebServer();

  void AwaitHeldRequest() const { holding_.WaitForNotification(); }
  bool crashed() const { return crashed_; }
  void Release() { released_.Notify(); }

 private:
  void Serve(const Fd& connection);

  const std::string name_;
  const Fd listener_;
  std::atomic<bool> crashed_ = false;
  absl::Notification holding_;
  absl::Notification released_;
  TaskGroup connections_;
  TaskGroup acceptor_;
};

}  // namespace uc::testing
