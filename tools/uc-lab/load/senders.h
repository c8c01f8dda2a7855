// Clients of the echo server that never retry: whatever goes wrong is told as a failure.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"

namespace uc::load {

struct Sender {
  // An IPv4 address, whose port 80 it uses.
  std::string address;
  std::string hostname;
  // From the start of one request or message to the start of the next, if it is answered by then.
  absl::Duration interval;
  bool keep_alive = true;
  // How long the server is asked to take over each answer.
  absl::Duration delay;
};

// Told the kind of each request ("GET kept", "POST new", "GET slow", "WebSocket"), and the version
// that answered it or what went wrong.
using Report = std::function<void(const std::string& kind, const absl::StatusOr<std::string>&)>;

// Sends GETs and POSTs in turn until `stopping`, and finishes the one in flight.
void SendRequests(const Sender& sender, const Report& report, const Cancellation& stopping);

// Has messages echoed over one WebSocket, until `stopping` or its first failure.
void HoldWebSocket(const Sender& sender, const Report& report, const Cancellation& stopping);

}  // namespace uc::load
