// Clients of the echo server. They never retry, so that everything that goes wrong is reported as a
// failure.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"

namespace uc::load {

// The settings of one client.
struct Sender {
  // The IPv4 address to connect to, on port 80 unless a colon and a port follow.
  std::string address;
  std::string hostname;
  // The time from the start of one request or message to the start of the next, if the answer has
  // come by then.
  absl::Duration interval;
  bool keep_alive = true;
  // How long the server is asked to take over each answer.
  absl::Duration delay;
};

// Receives the kind of each request ("GET kept", "POST new", "GET slow", "WebSocket"), and either
// the version that answered it or the error.
using Report = std::function<void(const std::string& kind, const absl::StatusOr<std::string>&)>;

// Sends GETs and POSTs alternately until `stopping` is cancelled, and finishes the request in
// flight.
void SendRequests(const Sender& sender, const Report& report, const Cancellation& stopping);

// Sends messages over one WebSocket and checks their echoes, until `stopping` is cancelled or a
// message fails.
void HoldWebSocket(const Sender& sender, const Report& report, const Cancellation& stopping);

}  // namespace uc::load
