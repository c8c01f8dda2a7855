#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/threads.h"
#include "machine/host/process/sockets.h"

namespace uc::metrics {

// An HTTP server, built on libmicrohttpd, that answers GET and HEAD for a few fixed paths, with one
// request for each connection. It serves on its own threads until it is destroyed. While the
// address is taken, it logs that and keeps trying.
class PageServer {
 public:
  static constexpr int kMaxConnections = 16;
  // The memory of one connection, which must hold the request.
  static constexpr size_t kMaxRequestBytes = 16 << 10;

  struct Page {
    std::string content_type;
    // Returns the page's body. It may be called on any thread.
    std::function<std::string()> render;
  };

  using Pages = std::map<std::string, Page>;

  // The keys of `pages` are the paths. A client gets `client_timeout` to send its request, and that
  // time again to read the response.
  PageServer(const process::SocketAddress& address, Pages pages,
             absl::Duration client_timeout = absl::Seconds(10));

 private:
  absl::Status Serve(const process::SocketAddress& address, const Cancellation& stopping);

  Pages pages_;
  const absl::Duration client_timeout_;
  Worker acceptor_;
};

}  // namespace uc::metrics
