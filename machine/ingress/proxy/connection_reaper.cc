#include "machine/ingress/proxy/connection_reaper.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/status.h"

namespace uc::proxy {
namespace {

constexpr absl::Duration kWatchFor = absl::Minutes(1);
constexpr absl::Duration kSweepInterval = absl::Milliseconds(500);
// The number of consecutive retransmissions or keepalive probes after which a peer counts as dead.
constexpr int kUnansweredTries = 3;
// The kernel's code for the zero-window timer. A peer that merely has no room for data is alive.
constexpr int kZeroWindowTimer = 4;

using Connection = inet_diag_msg;

// Sends a sock_diag(7) request about established TCP connections, and returns the connections in
// the reply.
absl::StatusOr<std::vector<Connection>> SendSockDiag(uint16_t type, uint16_t flags,
                                                     const inet_diag_sockid& id) {
  const Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {{.nlmsg_len = sizeof(request),
                .nlmsg_type = type,
                .nlmsg_flags = static_cast<uint16_t>(NLM_F_REQUEST | flags)},
               {.sdiag_family = AF_INET,
                .sdiag_protocol = IPPROTO_TCP,
                .idiag_states = 1U << TCP_ESTABLISHED,
                .id = id}};
  if (send(kernel.get(), &request, sizeof(request), 0) < 0) return ErrnoError("sock_diag");

  std::vector<Connection> connections;
  alignas(nlmsghdr) std::array<char, 32768> buffer;
  while (true) {
    ssize_t left = recv(kernel.get(), buffer.data(), buffer.size(), 0);
    if (left <= 0) return ErrnoError("sock_diag");
    for (auto* part = reinterpret_cast<nlmsghdr*>(buffer.data()); NLMSG_OK(part, left);
         part = NLMSG_NEXT(part, left)) {
      if (part->nlmsg_type == NLMSG_DONE || part->nlmsg_type == NLMSG_ERROR) {
        const int error = -*static_cast<const int*>(NLMSG_DATA(part));
        if (error != 0) return absl::ErrnoToStatus(error, "sock_diag");
        return connections;
      }
      connections.push_back(*static_cast<const Connection*>(NLMSG_DATA(part)));
    }
  }
}

// Aborts the unanswered connections to `replicas`. Returns the replicas to which this machine had
// any connection.
absl::StatusOr<std::set<Ipv4Address>> AbortUnanswered(
    const std::map<Ipv4Address, absl::Time>& replicas) {
  UC_ASSIGN_OR_RETURN(const std::vector<Connection> connections,
                      SendSockDiag(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, {}));
  std::set<Ipv4Address> connected;
  for (const Connection& connection : connections) {
    const Ipv4Address peer = {ntohl(connection.id.idiag_dst[0])};
    if (!replicas.contains(peer)) continue;
    connected.insert(peer);
    if (connection.idiag_retrans < kUnansweredTries || connection.idiag_timer == kZeroWindowTimer) {
      continue;
    }
    const absl::Status aborted = SendSockDiag(SOCK_DESTROY, NLM_F_ACK, connection.id).status();
    if (!absl::IsNotFound(aborted)) UC_RETURN_IF_ERROR(aborted);
  }
  return connected;
}

}  // namespace

ConnectionReaper::ConnectionReaper() : worker_([this](const Cancellation&) { return Sweep(); }) {}

void ConnectionReaper::SetRoutes(const routes::RoutingTable& routes) {
  std::set<Ipv4Address> routed;
  for (const auto& [project, names] : routes.names) {
    for (const auto& [name, members] : names) {
      for (const routes::RoutingTable::Member& member : members) routed.insert(member.address);
    }
  }
  const absl::MutexLock lock(&mutex_);
  if (routed == routed_) return;
  for (const Ipv4Address address : routed_) unrouted_[address] = absl::Now() + kWatchFor;
  for (const Ipv4Address address : routed) unrouted_.erase(address);
  routed_ = std::move(routed);
  worker_.Wake();
}

absl::Duration ConnectionReaper::Sweep() {
  const absl::MutexLock lock(&mutex_);
  if (unrouted_.empty()) return absl::InfiniteDuration();
  const absl::StatusOr<std::set<Ipv4Address>> connected = AbortUnanswered(unrouted_);
  LogIfError("aborting connections to dead replicas", connected.status());
  std::erase_if(unrouted_, [&](const auto& entry) {
    return !connected.ok() || !connected->contains(entry.first) || absl::Now() > entry.second;
  });
  return kSweepInterval;
}

}  // namespace uc::proxy
