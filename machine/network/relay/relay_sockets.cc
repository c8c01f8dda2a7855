#include "machine/network/relay/relay_sockets.h"

#include <netinet/in.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/host/ports/ports.h"
#include "machine/host/process/sockets.h"

namespace uc::relay {

absl::StatusOr<Fd> ListenForVisitors(int type) {
  Fd listener(socket(AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  if (type == SOCK_STREAM) setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (type == SOCK_DGRAM)
    setsockopt(listener.get(), IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof on);
  const sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(ports::kRelayPort)};
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any) != 0 ||
      (type == SOCK_STREAM && listen(listener.get(), SOMAXCONN) != 0)) {
    return ErrnoError(absl::StrCat("listening on port ", ports::kRelayPort));
  }
  return listener;
}

absl::StatusOr<Fd> ConnectToPublishedPort(int type, uint16_t port) {
  Fd connection(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(connection.get(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
  // The firewall lets nothing from this source reach the machine's own programs.
  const process::SocketAddress source(ports::kRelaySource, 0);
  const process::SocketAddress published(Ipv4Address{INADDR_LOOPBACK}, port);
  if (bind(connection.get(), source.get(), source.size()) != 0 ||
      (connect(connection.get(), published.get(), published.size()) != 0 && errno != EINPROGRESS)) {
    return ErrnoError("calling a published port");
  }
  return connection;
}

}  // namespace uc::relay
