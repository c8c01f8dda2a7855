// A local TCP port that leads to a service.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "client/client.h"
#include "client/replica_choice.h"

namespace uc {

struct ProxyOptions {
  // Each connection goes to the best replica that this matches at the time.
  v1::ReplicaSelector selector;
  uint16_t port = 0;
  // Where to listen: an IPv4 or IPv6 address, and a port. With zero it is any free one; with none,
  // the same as `port` if that can be had.
  std::string local_address = "127.0.0.1";
  std::optional<uint16_t> local_port;

  // These run on any thread, one at a time. The first is told the local port, before any connection
  // is taken; the second each replica that is chosen; the third why a connection has failed.
  std::function<void(uint16_t)> on_listening;
  std::function<void(const ReplicaEntry&)> on_replica;
  std::function<void(const absl::Status&)> on_failure;
};

// Runs until it is cancelled, and then is Cancelled. It fails at once if no replica runs, or if it
// cannot listen. Later on, a connection waits some seconds for a replica.
absl::Status RunProxy(Client& client, const ProxyOptions& options,
                      const Cancellation& cancellation);

}  // namespace uc
