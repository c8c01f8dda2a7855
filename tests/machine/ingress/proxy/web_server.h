#pragma once

#include <string>

#include "absl/synchronization/notification.h"
#include "base/fd.h"
#include "base/threads.h"
#include "machine/network/routes/routing_table.h"

namespace uc::testing {

// A replica: answers each request with its own name and the request's body, over connections that
// it keeps open. A request for /hold gets its answer only after Release. Make it inside a sandbox.
class WebServer {
 public:
  WebServer(const Backend& backend, std::string name);
  ~WebServer();

  void AwaitHeldRequest() const { holding_.WaitForNotification(); }
  void Release() { released_.Notify(); }

 private:
  void Serve(const Fd& connection);

  const std::string name_;
  const Fd listener_;
  absl::Notification holding_;
  absl::Notification released_;
  TaskGroup connections_;
  TaskGroup acceptor_;
};

}  // namespace uc::testing
