#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "base/threads.h"
#include "machine/host/process/sockets.h"

namespace uc::metrics {

// A small HTTP server that answers GET and HEAD for a few fixed paths, with one request for each
// connection. It serves on its own threads until it is destroyed. While the address is taken, it
// logs that and keeps trying.
class PageServer {
 public:
  static constexpr int kMaxConnections = 16;
  static constexpr size_t kMaxRequestBytes = 8192;

  struct Page {
    std::string content_type;
    // Returns the page's body. It may be called on any thread.
    std::function<std::string()> render;
  };

  // The keys of `pages` are the paths.
  PageServer(const process::SocketAddress& address, std::map<std::string, Page> pages);

 private:
  absl::Status Accept(const process::SocketAddress& address, const Cancellation& stopping);
  void Serve(const Fd& connection, const Cancellation& stopping) const;
  std::string ResponseTo(const std::string& request) const;

  const std::map<std::string, Page> pages_;
  std::atomic<int> connections_ = 0;
  Worker acceptor_;
};

}  // namespace uc::metrics
