#include "machine/network/relay/stream_relay.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "base/log.h"
#include "base/status.h"
#include "machine/network/firewall/conntrack.h"
#include "machine/network/relay/relay_sockets.h"

namespace uc::relay {
namespace {

enum class Flow : uint8_t { kMoving, kBlocked, kEnded, kBroken };

// Moves one piece. It is only peeked at until it has been sent, so the relay holds no data itself.
Flow MovePiece(const Fd& from, const Fd& to) {
  std::array<char, 65536> piece;
  const ssize_t size = recv(from.get(), piece.data(), piece.size(), MSG_PEEK);
  if (size < 0) return errno == EAGAIN ? Flow::kBlocked : Flow::kBroken;
  // A send of nothing tells whether `to` is connected yet. A shutdown before that would abort it.
  const ssize_t sent = send(to.get(), piece.data(), size, MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN ? Flow::kBlocked : Flow::kBroken;
  if (size == 0) {
    shutdown(to.get(), SHUT_WR);
    return Flow::kEnded;
  }
  recv(from.get(), piece.data(), sent, MSG_TRUNC);
  return Flow::kMoving;
}

void ResetOnClose(const Fd& socket) {
  const linger reset = {.l_onoff = 1, .l_linger = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

}  // namespace

struct StreamRelay::Connection {
  // The visitor's socket and the replica's, and the state of what comes from each.
  std::array<Fd, 2> sockets;
  std::array<Flow, 2> flows = {Flow::kMoving, Flow::kMoving};
};

absl::StatusOr<std::unique_ptr<StreamRelay>> StreamRelay::Start(EventLoop& loop) {
  UC_ASSIGN_OR_RETURN(Fd listener, ListenForVisitors(SOCK_STREAM));
  std::unique_ptr<StreamRelay> relay(new StreamRelay(loop, std::move(listener)));
  UC_RETURN_IF_ERROR(
      loop.Watch(relay->listener_, std::bind_front(&StreamRelay::Accept, relay.get())));
  return relay;
}

bool StreamRelay::Accept() {
  Fd visitor(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!visitor.valid()) return errno == ECONNABORTED;
  const auto connection = std::make_shared<Connection>();
  connection->sockets[0] = std::move(visitor);
  const absl::Status status = Relay(connection);
  if (status.ok()) return true;
  LogIfError("relaying a connection", status);
  ResetOnClose(connection->sockets[0]);
  for (const Fd& socket : connection->sockets) loop_.Forget(socket);
  return true;
}

absl::Status StreamRelay::Relay(const std::shared_ptr<Connection>& connection) {
  if (open_ >= kMaxFlows) return absl::ResourceExhaustedError("too many are open");
  sockaddr_in6 local = {};
  sockaddr_in6 visitor = {};
  socklen_t size = sizeof local;
  getsockname(connection->sockets[0].get(), reinterpret_cast<sockaddr*>(&local), &size);
  getpeername(connection->sockets[0].get(), reinterpret_cast<sockaddr*>(&visitor), &size);
  UC_ASSIGN_OR_RETURN(const uint16_t port, firewall::FindCalledPort(/*udp=*/false, local, visitor));
  UC_ASSIGN_OR_RETURN(connection->sockets[1], ConnectToPublishedPort(SOCK_STREAM, port));
  for (const Fd& socket : connection->sockets) {
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    // Without probes, a side that has vanished would keep its place for good.
    setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    const int idle_seconds = 300;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
    UC_RETURN_IF_ERROR(loop_.Watch(socket, [this, connection] { return Advance(*connection); }));
  }
  ++open_;
  return absl::OkStatus();
}

bool StreamRelay::Advance(Connection& connection) {
  auto& [sockets, flows] = connection;
  for (const size_t side : {0, 1}) {
    if (flows[side] != Flow::kEnded) flows[side] = MovePiece(sockets[side], sockets[1 - side]);
  }
  const bool broken = flows[0] == Flow::kBroken || flows[1] == Flow::kBroken;
  if (!broken && (flows[0] != Flow::kEnded || flows[1] != Flow::kEnded))
    return flows[0] == Flow::kMoving || flows[1] == Flow::kMoving;
  for (const Fd& socket : sockets) {
    if (broken) ResetOnClose(socket);
    loop_.Forget(socket);
  }
  --open_;
  // A visitor may be waiting for the descriptors that are freed now.
  loop_.Wake(listener_);
  return false;
}

}  // namespace uc::relay
