#include "machine/telemetry/metrics/page_server.h"

#include <poll.h>

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace uc::metrics {
namespace {

// A client gets this long to send its request, and this long again to read the response.
constexpr absl::Duration kClientTimeout = absl::Seconds(10);

bool AwaitReady(const Fd& connection, int16_t events, absl::Time deadline) {
  pollfd wanted = {.fd = connection.get(), .events = events};
  const int64_t left = absl::ToInt64Milliseconds(deadline - absl::Now());
  return left > 0 && poll(&wanted, 1, static_cast<int>(left)) > 0;
}

bool HasWholeHead(const std::string& request) {
  return absl::StrContains(request, "\r\n\r\n") || absl::StrContains(request, "\n\n");
}

std::string ResponseHead(absl::string_view status, absl::string_view type, size_t length) {
  return absl::StrCat("HTTP/1.1 ", status, "\r\nContent-Type: ", type,
                      "\r\nContent-Length: ", length,
                      "\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n");
}

}  // namespace

PageServer::PageServer(const process::SocketAddress& address, std::map<std::string, Page> pages)
    : pages_(std::move(pages)),
      acceptor_(RetryOnFailure(
          "serving metrics",
          [this, address](const Cancellation& stopping) { return Accept(address, stopping); },
          absl::Seconds(5))) {}

absl::Status PageServer::Accept(const process::SocketAddress& address,
                                const Cancellation& stopping) {
  UC_ASSIGN_OR_RETURN(const Fd listener, process::Listen(address, SOCK_STREAM));
  const Cancellation::Hook hook(stopping, [&] { shutdown(listener.get(), SHUT_RDWR); });
  TaskGroup handlers;
  while (!stopping.cancelled()) {
    const auto connection = std::make_shared<Fd>(
        accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection->valid()) {
      // The process may be out of file descriptors, for example.
      stopping.Sleep(absl::Milliseconds(50));
    } else if (connections_ < kMaxConnections) {
      ++connections_;
      handlers.Run([this, connection](const Cancellation& closing) {
        Serve(*connection, closing);
        --connections_;
        connection->Reset();
      });
    }
  }
  return absl::OkStatus();
}

void PageServer::Serve(const Fd& connection, const Cancellation& stopping) const {
  const Cancellation::Hook hook(stopping, [&] { shutdown(connection.get(), SHUT_RDWR); });
  absl::Time deadline = absl::Now() + kClientTimeout;
  std::string request;
  std::array<char, 2048> piece = {};
  while (!HasWholeHead(request) && request.size() <= kMaxRequestBytes) {
    if (!AwaitReady(connection, POLLIN, deadline)) return;
    const ssize_t count = recv(connection.get(), piece.data(), piece.size(), 0);
    if (count <= 0) return;
    request.append(piece.data(), count);
  }
  const std::string response = ResponseTo(request);
  deadline = absl::Now() + kClientTimeout;
  for (absl::string_view rest = response;
       !rest.empty() && AwaitReady(connection, POLLOUT, deadline);) {
    const ssize_t count = send(connection.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count <= 0) return;
    rest.remove_prefix(count);
  }
}

std::string PageServer::ResponseTo(const std::string& request) const {
  const auto refuse = [](absl::string_view status) {
    return ResponseHead(status, "text/plain", 0);
  };
  if (request.size() > kMaxRequestBytes) return refuse("431 Request Header Fields Too Large");
  const std::vector<std::string> words =
      absl::StrSplit(request.substr(0, request.find_first_of("\r\n")), ' ');
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) return refuse("400 Bad Request");
  if (words[0] != "GET" && words[0] != "HEAD") return refuse("405 Method Not Allowed");
  const auto page = pages_.find(words[1].substr(0, words[1].find('?')));
  if (page == pages_.end()) return refuse("404 Not Found");
  const std::string body = page->second.render();
  return ResponseHead("200 OK", page->second.content_type, body.size()) +
         (words[0] == "GET" ? body : "");
}

}  // namespace uc::metrics
