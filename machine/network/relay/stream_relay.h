#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "machine/network/relay/event_loop.h"

namespace uc::relay {

// Relays TCP connections. An end of one direction, and a reset, are passed on as such.
class StreamRelay {
 public:
  // The loop must outlive the relay, and must not run after it.
  static absl::StatusOr<std::unique_ptr<StreamRelay>> Start(EventLoop& loop);

 private:
  struct Connection;

  StreamRelay(EventLoop& loop, Fd listener) : loop_(loop), listener_(std::move(listener)) {}

  bool Accept();
  absl::Status Relay(const std::shared_ptr<Connection>& connection);
  bool Advance(Connection& connection);

  EventLoop& loop_;
  const Fd listener_;
  size_t open_ = 0;
};

}  // namespace uc::relay
