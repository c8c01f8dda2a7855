#include "machine/host/process/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc::process {

SocketAddress::SocketAddress(Ipv4Address address, uint16_t port) : size_(sizeof(sockaddr_in)) {
  const sockaddr_in ipv4 = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address.bits)}};
  std::memcpy(&storage_, &ipv4, size_);
}

absl::StatusOr<SocketAddress> SocketAddress::Parse(const std::string& host, uint16_t port) {
  const addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("\"", host, "\" is not an IP address"));
  }
  SocketAddress address;
  address.size_ = found->ai_addrlen;
  std::memcpy(&address.storage_, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return address;
}

absl::StatusOr<SocketAddress> SocketAddress::Unix(const std::string& path) {
  sockaddr_un local = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof(local.sun_path)) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": too long for a socket's path"));
  }
  path.copy(local.sun_path, path.size());
  SocketAddress address;
  address.size_ = sizeof(local);
  std::memcpy(&address.storage_, &local, sizeof(local));
  return address;
}

SocketAddress SocketAddress::PeerOf(const Fd& connection) {
  SocketAddress address;
  getpeername(connection.get(), address.mutable_get(), address.mutable_size());
  return address;
}

Ipv4Address SocketAddress::ipv4() const {
  if (family() != AF_INET) return {};
  return {ntohl(reinterpret_cast<const sockaddr_in*>(&storage_)->sin_addr.s_addr)};
}

absl::StatusOr<Fd> Connect(const SocketAddress& address, int type) {
  Fd connection(socket(address.family(), type | SOCK_CLOEXEC, 0));
  if (!connection.valid()) return ErrnoError("socket");
  if (connect(connection.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS) {
    return ErrnoError("connect");
  }
  return connection;
}

absl::StatusOr<Fd> Listen(const SocketAddress& address, int type) {
  Fd listener(socket(address.family(), type | SOCK_CLOEXEC, 0));
  if (!listener.valid()) return ErrnoError("socket");
  const bool has_connections = (type & ~SOCK_NONBLOCK) != SOCK_DGRAM;
  const int on = 1;
  if (address.family() != AF_UNIX) {
    const int off = 0;
    if (address.family() == AF_INET6)
      setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    setsockopt(listener.get(), IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
    if (has_connections) setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  }
  if (bind(listener.get(), address.get(), address.size()) != 0 ||
      (has_connections && listen(listener.get(), SOMAXCONN) != 0)) {
    return errno == EADDRINUSE ? absl::AlreadyExistsError("another program listens there")
                               : ErrnoError("bind");
  }
  return listener;
}

absl::Status CheckPortIsFree(uint16_t port, int type, Ipv4Address address) {
  const absl::Status bound = Listen(SocketAddress(address, port), type).status();
  const bool udp = type == SOCK_DGRAM;
  const std::string name = absl::StrCat(udp ? "UDP" : "TCP", " port ", port);
  if (!absl::IsAlreadyExists(bound)) return Annotate(bound, name);
  return absl::FailedPreconditionError(
      absl::StrCat(name, " is taken by another program; see which with: ss -lnp", udp ? "u" : "t",
                   " sport ", port));
}

}  // namespace uc::process
