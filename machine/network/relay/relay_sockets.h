// The sockets on the two sides of the relay. All are non-blocking.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/fd.h"

namespace uc::relay {

// The limit on TCP connections, and the same again on UDP flows. Each takes a port of the relay's
// source address, and Linux has 28,000 of them by default.
inline constexpr size_t kMaxFlows = 20000;

// Binds the relay's port, for IPv6 alone. `type` is SOCK_STREAM or SOCK_DGRAM.
absl::StatusOr<Fd> ListenForVisitors(int type);

// Begins a connection to a published port, over IPv4.
absl::StatusOr<Fd> ConnectToPublishedPort(int type, uint16_t port);

}  // namespace uc::relay
