#include "machine/network/relay/datagram_relay.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/host/ports/ports.h"
#include "machine/network/firewall/conntrack.h"
#include "machine/network/relay/relay_sockets.h"

namespace uc::relay {
namespace {

// The kernel forgets an idle flow by then, and could no longer translate an answer.
constexpr absl::Duration kIdleTimeout = absl::Minutes(3);

// A datagram on the visitors' side, with the visitor's address and the one that it has called.
struct Datagram {
  Datagram() = default;
  Datagram(const Datagram&) = delete;
  Datagram& operator=(const Datagram&) = delete;

  std::array<char, 65536> bytes;
  sockaddr_in6 visitor = {};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> control = {};
  iovec content = {.iov_base = bytes.data(), .iov_len = bytes.size()};
  msghdr message = {.msg_name = &visitor,
                    .msg_namelen = sizeof visitor,
                    .msg_iov = &content,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
  cmsghdr* called = reinterpret_cast<cmsghdr*>(control.data());
};

template <typename T>
absl::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

absl::StatusOr<std::unique_ptr<DatagramRelay>> DatagramRelay::Start(EventLoop& loop) {
  UC_ASSIGN_OR_RETURN(Fd listener, ListenForVisitors(SOCK_DGRAM));
  std::unique_ptr<DatagramRelay> relay(new DatagramRelay(loop, std::move(listener)));
  UC_RETURN_IF_ERROR(loop.Watch(relay->listener_,
                                std::bind_front(&DatagramRelay::ReceiveFromVisitor, relay.get())));
  return relay;
}

bool DatagramRelay::ReceiveFromVisitor() {
  Datagram datagram;
  const ssize_t size = recvmsg(listener_.get(), &datagram.message, 0);
  if (size < 0) return errno != EAGAIN;
  in6_pktinfo called = {};
  std::memcpy(&called, CMSG_DATA(datagram.called), sizeof called);
  const absl::StatusOr<Routes::iterator> route = FindRoute(datagram.visitor, called);
  LogIfError("relaying a datagram", route.status());
  if (route.ok()) send((*route)->socket.get(), datagram.bytes.data(), size, 0);
  return true;
}

bool DatagramRelay::ReceiveFromReplica(Routes::iterator route) {
  Datagram datagram;
  const ssize_t size = recv(route->socket.get(), datagram.bytes.data(), datagram.bytes.size(), 0);
  if (size < 0) return errno != EAGAIN;
  MarkUsed(route);
  datagram.content.iov_len = size;
  datagram.visitor = route->visitor;
  *datagram.called = {.cmsg_len = CMSG_LEN(sizeof(in6_pktinfo)),
                      .cmsg_level = IPPROTO_IPV6,
                      .cmsg_type = IPV6_PKTINFO};
  // The routing table chooses the interface.
  const in6_pktinfo source = {.ipi6_addr = route->called.ipi6_addr};
  std::memcpy(CMSG_DATA(datagram.called), &source, sizeof source);
  sendmsg(listener_.get(), &datagram.message, 0);
  return true;
}

absl::StatusOr<DatagramRelay::Routes::iterator> DatagramRelay::FindRoute(
    const sockaddr_in6& visitor, const in6_pktinfo& called) {
  while (!routes_.empty() && absl::Now() - routes_.front().used_at > kIdleTimeout)
    Drop(routes_.begin());
  const sockaddr_in6 local = {.sin6_family = AF_INET6,
                              .sin6_port = htons(ports::kRelayPort),
                              .sin6_addr = called.ipi6_addr};
  // The kernel may have forgotten the flow, and given the same addresses to one for another port.
  UC_ASSIGN_OR_RETURN(const uint16_t port, firewall::FindCalledPort(/*udp=*/true, local, visitor));
  const std::string key = absl::StrCat(BytesOf(visitor), BytesOf(called.ipi6_addr), port);
  if (const auto known = by_key_.find(key); known != by_key_.end()) {
    MarkUsed(known->second);
    return known->second;
  }
  if (routes_.size() >= kMaxFlows) Drop(routes_.begin());
  UC_ASSIGN_OR_RETURN(Fd socket, ConnectToPublishedPort(SOCK_DGRAM, port));
  const auto route =
      routes_.insert(routes_.end(), {key, visitor, called, std::move(socket), absl::Now()});
  by_key_[key] = route;
  UC_RETURN_IF_ERROR(
      loop_.Watch(route->socket, [this, route] { return ReceiveFromReplica(route); }));
  return route;
}

void DatagramRelay::MarkUsed(Routes::iterator route) {
  route->used_at = absl::Now();
  routes_.splice(routes_.end(), routes_, route);
}

void DatagramRelay::Drop(Routes::iterator route) {
  loop_.Forget(route->socket);
  by_key_.erase(route->key);
  routes_.erase(route);
}

}  // namespace uc::relay
