#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/threads.h"
#include "machine/network/firewall/packet_rules.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// Works out the rules that keep this machine's containers from those that share no network with
// them. The rules name only addresses that are known, so a rule that comes late refuses nothing.
class Isolation {
 public:
  // The result has no ports.
  PacketRules RulesFor(const RoutingTable& routes);

 private:
  // As of the last call, and the same turned round.
  SharedMap<Ipv4Address, Networks> networks_;
  std::map<Networks, std::set<Ipv4Address>> groups_;
};

// Has the kernel forward the cluster's TCP and UDP ports, and keep networks apart. What it sets up
// outlives it. Thread-safe.
class PacketRouter {
 public:
  using Apply = std::function<absl::Status(const PacketRules&)>;

  PacketRouter(Ipv4Address mesh_address, Apply apply);

  // A TCP connection stays with its replica, and a UDP flow leaves one that has lost its route. A
  // port that another program listens on is left to it, and named in the error; the next call tries
  // again.
  absl::Status SetRoutes(const RoutingTable& routes);

  // Why the port is not forwarded, or the rules not in force, as of the last SetRoutes.
  absl::Status Check(const std::vector<RoutingTable::Port>& ports) const;

  // Returns once the UDP flows have moved, and no forwarded TCP connection to any of `retired` is
  // open. DeadlineExceeded if some still are.
  absl::Status Settle(const std::vector<Ipv4Address>& retired, absl::Time deadline) const;

 private:
  absl::Duration MoveFlows();

  const Ipv4Address mesh_address_;
  const Apply apply_;

  mutable absl::Mutex mutex_;
  Isolation isolation_ ABSL_GUARDED_BY(mutex_);
  // In force. Unset until the first have been applied.
  std::optional<PacketRules> rules_ ABSL_GUARDED_BY(mutex_);
  absl::Status applied_ ABSL_GUARDED_BY(mutex_);
  std::map<RoutingTable::Port, absl::Status> taken_ ABSL_GUARDED_BY(mutex_);
  bool has_forwarded_ ABSL_GUARDED_BY(mutex_) = false;
  // When the UDP flows are to be moved, for each change that they have not followed yet.
  std::vector<absl::Time> moves_ ABSL_GUARDED_BY(mutex_);
  Worker mover_;
};

}  // namespace uc
