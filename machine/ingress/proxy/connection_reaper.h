#pragma once

#include <map>
#include <set>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/threads.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// A request that Caddy sends over an open connection to a machine that has died would wait for as
// long as TCP retransmits, a quarter of an hour. This aborts such connections, so that Caddy tries
// another replica. It takes two signs: the replica has lost its route, and it acknowledges nothing.
// So neither a draining replica nor a short outage loses a stream. Thread-safe.
class ConnectionReaper {
 public:
  ConnectionReaper();

  void SetRoutes(const RoutingTable& routes);

 private:
  absl::Duration Sweep();

  absl::Mutex mutex_;
  std::set<Ipv4Address> routed_ ABSL_GUARDED_BY(mutex_);
  // Each with the time until which it is watched.
  std::map<Ipv4Address, absl::Time> unrouted_ ABSL_GUARDED_BY(mutex_);
  Worker worker_;
};

}  // namespace uc
