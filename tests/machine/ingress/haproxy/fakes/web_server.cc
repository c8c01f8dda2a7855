#include "tests/machine/ingress/haproxy/fakes/web_server.h"

#include <array>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "machine/host/process/sockets.h"

namespace uc::testing {
namespace {

bool ReadMore(const Fd& connection, std::string& received) {
  std::array<char, 4096> buffer;
  const ssize_t count = recv(connection.get(), buffer.data(), buffer.size(), 0);
  if (count > 0) received.append(buffer.data(), count);
  return count > 0;
}

size_t BodySize(const std::string& head) {
  constexpr absl::string_view kName = "content-length: ";
  const size_t at = absl::AsciiStrToLower(head).find(std::string(kName));
  return at == std::string::npos ? 0 : std::stoul(head.substr(at + kName.size()));
}

}  // namespace

WebServer::WebServer(const routes::Backend& backend, std::string name)
    : name_(std::move(name)),
      listener_(process::Listen(process::SocketAddress(backend.address, backend.port), SOCK_STREAM)
                    .value()) {
  acceptor_.Run([this](const Cancellation&) {
    for (int fd = 0; (fd = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      ++accepted_;
      connections_.Run([this, connection = std::make_shared<Fd>(fd)](const Cancellation& stopping) {
        const Cancellation::Hook hook(stopping, [&] { shutdown(connection->get(), SHUT_RDWR); });
        Serve(*connection);
      });
    }
  });
}

WebServer::~WebServer() {
  if (!released_.HasBeenNotified()) Release();
  shutdown(listener_.get(), SHUT_RDWR);
}

void WebServer::Serve(const Fd& connection) {
  std::string received;
  while (ReadMore(connection, received)) {
    const size_t end = received.find("\r\n\r\n");
    if (end == std::string::npos) continue;
    const std::string head = received.substr(0, end + 2);
    if (received.size() < end + 4 + BodySize(head)) continue;
    if (absl::StrContains(head, "transfer-encoding") && !received.ends_with("0\r\n\r\n")) continue;
    const std::string first_line = head.substr(0, head.find('\r'));
    if (absl::StrContains(first_line, " /die ")) {
      dead_ = true;
      shutdown(listener_.get(), SHUT_RDWR);
    }
    if (dead_ || absl::StrContains(first_line, " /crash ")) {
      ++crashes_;
      shutdown(connection.get(), SHUT_RDWR);
      return;
    }
    if (received.starts_with("GET /hold ")) {
      holding_.Notify();
      released_.WaitForNotification();
    }
    const std::string body =
        name_ + (absl::StrContains(first_line, "echo") ? " " + head : received.substr(end + 4));
    const std::string response = absl::StrCat(
        "HTTP/1.1 200 OK\r\nServer: test\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
    send(connection.get(), response.data(), response.size(), MSG_NOSIGNAL);
    received.clear();
  }
}

}  // namespace uc::testing
