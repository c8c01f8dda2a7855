// The part of routing that the kernel does: forwarded ports, services' addresses, and isolation
// between networks.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/threads.h"
#include "machine/ingress/router/connection_drain.h"
#include "machine/network/firewall/conntrack.h"
#include "machine/network/firewall/keep_alive_closer.h"
#include "machine/network/firewall/packet_rules.h"
#include "machine/network/routes/routing_table.h"

namespace uc::router {

// Computes the rules that isolate this machine's containers from containers that share no network
// with them.
class IsolationRuleBuilder {
 public:
  // Returns the isolation rules. The result has no forwarded ports.
  firewall::PacketRules RulesFor(const routes::RoutingTable& routes);

 private:
  // The networks of each address as of the last call, and the inverse of that map.
  SharedMap<Ipv4Address, routes::Networks> networks_;
  std::map<routes::Networks, std::set<Ipv4Address>> groups_;
};

// Has the kernel forward the cluster's TCP and UDP ports and the services' addresses, and enforce
// the isolation rules. The rules stay in the kernel after this object is destroyed. Thread-safe.
class PacketRouter {
 public:
  using Apply = std::function<absl::Status(const firewall::PacketRules&)>;
  using List = std::function<absl::StatusOr<std::vector<firewall::Flow>>()>;

  PacketRouter(Ipv4Address mesh_address, Apply apply, List list = firewall::ListFlows);

  // Applies `routes`. An open TCP connection stays with its replica, but a UDP flow or an
  // unanswered attempt to connect leaves a replica that has lost its route. A port on which another
  // program listens is not forwarded, and is named in the error; the next call tries it again.
  absl::Status SetRoutes(const routes::RoutingTable& routes);

  // Returns why one of `ports` is not forwarded or the rules are not in force, as of the last
  // SetRoutes.
  absl::Status Check(const std::vector<routes::RoutingTable::Port>& ports) const;

  // Returns whether isolation rules are in force.
  bool Isolates() const;

  // Waits until the UDP flows have moved, and the TCP connections to the addresses in `retired`
  // have no work in flight. Those are the connections through this machine's published ports, from
  // its containers, and from the machine to a service's address. Callers that speak HTTP/1.1 are
  // told to reconnect. Returns DeadlineExceeded if a connection is still busy at the deadline.
  // A further call goes on from what this one has seen of each connection.
  absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline);

 private:
  // The caller's address and port, and the replica's.
  using ConnectionId = std::tuple<Ipv4Address, uint16_t, Ipv4Address, uint16_t>;

  static ConnectionId IdOf(const firewall::Flow& flow);
  // Returns the kernel's flows, listed after this call began. A listing walks the kernel's whole
  // table, which takes about 10 ms, so callers that wait together share one.
  absl::StatusOr<std::vector<firewall::Flow>> ListFlows();
  // Drops the moves that were planned before `listed_at`, if none of the flows from then is stray.
  void DropNeedlessMoves(const std::vector<firewall::Flow>& flows, absl::Time listed_at);
  // Keeps the state of only those connections that are among `flows`.
  void ForgetEndedConnections(const std::vector<firewall::Flow>& flows);
  // Waits for a moment at which none of the TCP flows is busy.
  absl::Status AwaitIdle(std::list<firewall::Flow> open, absl::Time deadline);
  // Waits until the moves that are due by `due` have been made.
  void AwaitMoves(absl::Time due, absl::Time deadline) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status ForgetStrayFlows();
  absl::Duration MoveFlows();

  const Ipv4Address mesh_address_;
  const Apply apply_;
  const List list_;

  mutable absl::Mutex mutex_;
  IsolationRuleBuilder isolation_ ABSL_GUARDED_BY(mutex_);
  // The rules in force. Unset until rules have been applied once.
  std::optional<firewall::PacketRules> rules_ ABSL_GUARDED_BY(mutex_);
  absl::Status applied_ ABSL_GUARDED_BY(mutex_);
  std::map<routes::RoutingTable::Port, absl::Status> taken_ ABSL_GUARDED_BY(mutex_);
  // Null until a drain first finds a connection.
  std::unique_ptr<firewall::KeepAliveCloser> closer_ ABSL_GUARDED_BY(mutex_);
  // For each change that the flows have not followed yet, the time at which to move them.
  std::vector<absl::Time> moves_ ABSL_GUARDED_BY(mutex_);
  // The time of the move that follows the last change to a UDP port.
  absl::Time udp_port_move_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  std::atomic<int> listers_ = 0;
  absl::Mutex listing_mutex_;
  // The last listing, for as long as a caller waits, and when it began.
  absl::StatusOr<std::vector<firewall::Flow>> listing_ ABSL_GUARDED_BY(listing_mutex_);
  absl::Time listed_at_ ABSL_GUARDED_BY(listing_mutex_) = absl::InfinitePast();
  absl::Mutex drains_mutex_;
  std::map<ConnectionId, ConnectionDrain> drains_ ABSL_GUARDED_BY(drains_mutex_);
  Worker mover_;
};

}  // namespace uc::router
