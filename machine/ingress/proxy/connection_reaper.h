#pragma once

#include <map>
#include <set>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/threads.h"
#include "machine/network/routes/routing_table.h"

namespace uc::proxy {

// Aborts the proxies' connections to dead replicas, so that they try another replica. Otherwise a
// request on an open connection to a dead machine would wait for as long as TCP retransmits, a
// quarter of an hour. A connection is aborted only if the replica has lost its route and also
// acknowledges nothing, so neither a draining replica nor a short outage loses a stream.
// Thread-safe.
class ConnectionReaper {
 public:
  ConnectionReaper();

  void SetRoutes(const routes::RoutingTable& routes);

 private:
  absl::Duration Sweep();

  absl::Mutex mutex_;
  std::set<Ipv4Address> routed_ ABSL_GUARDED_BY(mutex_);
  // The addresses that have lost their route, each with the time until which it is watched.
  std::map<Ipv4Address, absl::Time> unrouted_ ABSL_GUARDED_BY(mutex_);
  Worker worker_;
};

}  // namespace uc::proxy
