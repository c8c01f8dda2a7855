#pragma once

#include <optional>

#include "base/ipv4.h"
#include "machine/network/dns/message.h"

namespace uc::dns {

// Answers the DNS questions of one kind of client, containers or Caddy, from one RoutingTable. A
// zone does no I/O, and is not thread-safe.
class Zone {
 public:
  virtual ~Zone() = default;

  // Returns the answer, or nothing if the question should be forwarded to the host's resolvers.
  virtual std::optional<Answer> Resolve(const Question& question, Ipv4Address client) = 0;
};

}  // namespace uc::dns
