#include "tools/uc-lab/load/senders.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "tools/uc-lab/echo/connection.h"

namespace uc::load {
namespace {

using echo::Connection;

constexpr timeval kSocketTimeout = {.tv_sec = 25};
constexpr size_t kPostBytes = 100;

absl::StatusOr<std::unique_ptr<Connection>> Connect(const std::string& address) {
  const std::vector<std::string> parts = absl::StrSplit(address, absl::MaxSplits(':', 1));
  uint32_t port = 80;
  sockaddr_in peer = {.sin_family = AF_INET};
  if (inet_pton(AF_INET, parts[0].c_str(), &peer.sin_addr) != 1 ||
      (parts.size() > 1 && !absl::SimpleAtoi(parts[1], &port))) {
    return absl::InvalidArgumentError("not an IPv4 address, with or without a port");
  }
  peer.sin_port = htons(static_cast<uint16_t>(port));
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  auto connection = std::make_unique<Connection>(fd);
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &kSocketTimeout, sizeof(kSocketTimeout));
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &kSocketTimeout, sizeof(kSocketTimeout));
  if (connect(fd, reinterpret_cast<const sockaddr*>(&peer), sizeof(peer)) != 0) {
    return ErrnoError("connecting");
  }
  return connection;
}

absl::Status BrokenConnectionError() {
  return absl::UnavailableError("the connection closed, or went silent");
}

struct Head {
  size_t length = 0;
  bool closes = false;
};

// Sends the request, and reads the response up to its body.
absl::StatusOr<Head> Exchange(Connection& connection, const std::string& request, int status) {
  std::optional<std::string> line;
  if (!connection.Write(request) || !(line = connection.ReadLine())) return BrokenConnectionError();
  if (!absl::StartsWith(*line, absl::StrCat("HTTP/1.1 ", status))) return absl::UnknownError(*line);
  Head head;
  while ((line = connection.ReadLine())) {
    if (line->empty()) return head;
    absl::AsciiStrToLower(&*line);
    absl::string_view rest = *line;
    if (absl::ConsumePrefix(&rest, "content-length:") && !absl::SimpleAtoi(rest, &head.length)) {
      return absl::UnknownError(*line);
    }
    if (absl::ConsumePrefix(&rest, "connection:"))
      head.closes = head.closes || absl::StripAsciiWhitespace(rest) == "close";
  }
  return BrokenConnectionError();
}

// Sends one request, and returns the version that answered. `kept` is left open only if it may be
// used again.
absl::StatusOr<std::string> Request(const Sender& sender, const std::string& method,
                                    std::unique_ptr<Connection>& kept) {
  std::unique_ptr<Connection> connection = std::move(kept);
  if (connection == nullptr) {
    UC_ASSIGN_OR_RETURN(connection, Connect(sender.address));
  }
  const size_t bytes = method == "POST" ? kPostBytes : 0;
  const int64_t delay = absl::ToInt64Milliseconds(sender.delay);
  const std::string request = absl::StrCat(
      method, delay == 0 ? " /" : absl::StrCat(" /slow?ms=", delay),
      " HTTP/1.1\r\nHost: ", sender.hostname, sender.keep_alive ? "" : "\r\nConnection: close",
      bytes == 0 ? "" : absl::StrCat("\r\nContent-Length: ", bytes), "\r\n\r\n",
      std::string(bytes, 'x'));
  UC_ASSIGN_OR_RETURN(const Head head, Exchange(*connection, request, 200));
  const std::optional<std::string> body = connection->Read(head.length);
  if (!body) return BrokenConnectionError();
  absl::string_view rest = *body;
  if (!absl::ConsumePrefix(&rest, R"({"version": ")") ||
      !absl::StrContains(rest, absl::StrCat(R"("method": ")", method, "\"")) ||
      !absl::EndsWith(rest, absl::StrCat(R"("received": )", bytes, "}\n"))) {
    return absl::UnknownError("a wrong answer: " + *body);
  }
  if (sender.keep_alive && !head.closes) kept = std::move(connection);
  return std::string(rest.substr(0, rest.find('"')));
}

absl::StatusOr<std::unique_ptr<Connection>> OpenWebSocket(const Sender& sender) {
  UC_ASSIGN_OR_RETURN(std::unique_ptr<Connection> connection, Connect(sender.address));
  const std::string request =
      absl::StrCat("GET /ws HTTP/1.1\r\nHost: ", sender.hostname,
                   "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                   "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");
  UC_RETURN_IF_ERROR(Exchange(*connection, request, 101).status());
  return connection;
}

// Sends a short text frame and checks its echo. The frame's mask is zero, which leaves the text as
// it is.
absl::StatusOr<std::string> Echo(Connection& connection, const std::string& text) {
  const auto size = static_cast<char>(text.size());
  const std::string sent = std::string{'\x81', static_cast<char>(size | 0x80), 0, 0, 0, 0} + text;
  const std::string expected = std::string{'\x81', size} + text;
  if (!connection.Write(sent) || connection.Read(expected.size()) != expected)
    return BrokenConnectionError();
  return "";
}

// Advances `send_at` by `interval` and sleeps until then. Up to a second of the time lost to slow
// answers is made up for. Returns false once `stopping` is cancelled.
bool AwaitNextSend(absl::Time& send_at, absl::Duration interval, const Cancellation& stopping) {
  const absl::Time now = absl::Now();
  send_at = std::max(send_at + interval, now - absl::Seconds(1));
  return send_at > now ? stopping.Sleep(send_at - now) : !stopping.cancelled();
}

}  // namespace

void SendRequests(const Sender& sender, const Report& report, const Cancellation& stopping) {
  const char* kind_suffix = sender.keep_alive ? " kept" : " new";
  if (sender.delay > absl::ZeroDuration()) kind_suffix = " slow";
  std::unique_ptr<Connection> kept;
  absl::Time send_at = absl::Now();
  bool post = false;
  do {
    const std::string method = std::exchange(post, !post) ? "POST" : "GET";
    report(method + kind_suffix, Request(sender, method, kept));
  } while (AwaitNextSend(send_at, sender.interval, stopping));
}

void HoldWebSocket(const Sender& sender, const Report& report, const Cancellation& stopping) {
  const absl::StatusOr<std::unique_ptr<Connection>> connection = OpenWebSocket(sender);
  if (!connection.ok()) return report("WebSocket", connection.status());
  absl::Time send_at = absl::Now();
  // The last message is sent after the stop, to show that the WebSocket stayed open to the end.
  bool last = false;
  for (int count = 0;; ++count) {
    const absl::StatusOr<std::string> echoed = Echo(**connection, absl::StrCat(count));
    report("WebSocket", echoed);
    if (!echoed.ok() || last) return;
    last = !AwaitNextSend(send_at, sender.interval, stopping);
  }
}

}  // namespace uc::load
