// Forwards a local TCP port to a service.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "client/client.h"
#include "client/replica_choice.h"

namespace uc {

struct ProxyOptions {
  // Each connection goes to the best replica that matches the selector at that moment.
  v1::ReplicaSelector selector;
  uint16_t port = 0;
  // The IPv4 or IPv6 address, and the port, to listen on. Port zero means any free port. If the
  // port is unset, the proxy prefers the same number as `port`.
  std::string local_address = "127.0.0.1";
  std::optional<uint16_t> local_port;

  // The callbacks run on any thread, one at a time. `on_listening` gets the local port before any
  // connection is accepted, `on_replica` gets each newly chosen replica, and `on_failure` gets the
  // reason why a connection failed.
  std::function<void(uint16_t)> on_listening;
  std::function<void(const ReplicaEntry&)> on_replica;
  std::function<void(const absl::Status&)> on_failure;
};

// Runs until it is cancelled, and then returns Cancelled. It fails at once if no replica runs or if
// it cannot listen. If no replica runs later on, a new connection waits some seconds for one.
absl::Status RunProxy(Client& client, const ProxyOptions& options,
                      const Cancellation& cancellation);

}  // namespace uc
