#include "machine/telemetry/metrics/page_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>

#include <atomic>
#include <memory>
#include <utility>

#include "base/accept_loop.h"
#include "base/status.h"

namespace uc::metrics {
namespace {

MHD_Result Respond(MHD_Connection* connection, unsigned status,
                   const std::string& content_type = "text/plain", std::string body = "") {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> response(
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY),
      &MHD_destroy_response);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response.get(), "Content-Type", content_type.c_str());
  MHD_add_response_header(response.get(), "Allow", "GET, HEAD");
  MHD_add_response_header(response.get(), "Connection", "close");
  return MHD_queue_response(connection, status, response.get());
}

MHD_Result HandleRequest(void* context, MHD_Connection* connection, const char* path,
                         const char* method, const char* /*version*/, const char* /*upload*/,
                         size_t* /*upload_size*/, void** /*request_state*/) {
  if (absl::string_view(method) != "GET" && absl::string_view(method) != "HEAD")
    return Respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED);
  const auto& pages = *static_cast<const PageServer::Pages*>(context);
  const auto page = pages.find(path);
  if (page == pages.end()) return Respond(connection, MHD_HTTP_NOT_FOUND);
  return Respond(connection, MHD_HTTP_OK, page->second.content_type, page->second.render());
}

// Lets `daemon` serve the connection, and returns once both sides have closed it or the time is up.
// libmicrohttpd's own timeout counts only silence, which would not stop a client that trickles.
void ServeWithDeadlines(MHD_Daemon* daemon, const Fd& connection, absl::Duration timeout,
                        const Cancellation& stopping) {
  const Cancellation::Hook hook(stopping, [&] { shutdown(connection.get(), SHUT_RDWR); });
  const process::SocketAddress peer = process::SocketAddress::PeerOf(connection);
  const int copy = fcntl(connection.get(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || MHD_add_connection(daemon, copy, peer.get(), peer.size()) != MHD_YES) return;
  // The first deadline ends the request, and the second ends the response.
  for (const int direction : {SHUT_RD, SHUT_RDWR}) {
    pollfd hangup = {.fd = connection.get()};
    if (poll(&hangup, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout))) > 0) return;
    shutdown(connection.get(), direction);
  }
}

}  // namespace

PageServer::PageServer(const process::SocketAddress& address, Pages pages,
                       absl::Duration client_timeout)
    : pages_(std::move(pages)),
      client_timeout_(client_timeout),
      acceptor_(RetryOnFailure(
          "serving metrics",
          [this, address](const Cancellation& stopping) { return Serve(address, stopping); },
          absl::Seconds(5))) {}

absl::Status PageServer::Serve(const process::SocketAddress& address,
                               const Cancellation& stopping) {
  UC_ASSIGN_OR_RETURN(const Fd listener, process::Listen(address, SOCK_STREAM));
  const std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon(
      MHD_start_daemon(
          MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_NO_LISTEN_SOCKET |
              MHD_USE_ITC,
          0, nullptr, nullptr, &HandleRequest, &pages_, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
          kMaxRequestBytes,
          // A client that hangs up frees its slot below, while its page may still be rendering.
          MHD_OPTION_CONNECTION_LIMIT, unsigned{2 * kMaxConnections}, MHD_OPTION_END),
      &MHD_stop_daemon);
  if (daemon == nullptr) return ErrnoError("starting the HTTP server");
  std::atomic<int> open = 0;
  TaskGroup connections;
  return AcceptLoop(listener, Accepted::kNonBlocking, stopping,
                    [&](const std::shared_ptr<Fd>& connection) {
                      if (open >= kMaxConnections) return;
                      ++open;
                      connections.Run([&, connection](const Cancellation& closing) {
                        ServeWithDeadlines(daemon.get(), *connection, client_timeout_, closing);
                        --open;
                      });
                    });
}

}  // namespace uc::metrics
