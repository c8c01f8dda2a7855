#pragma once

#include <optional>

#include "base/ipv4.h"
#include "machine/network/dns/message.h"

namespace uc {

// The answers that one RoutingTable gives to one kind of asker. It does no I/O, and is not
// thread-safe.
class Zone {
 public:
  virtual ~Zone() = default;

  // Returns nothing if the question is one for the host's resolvers.
  virtual std::optional<DnsAnswer> Resolve(const DnsQuestion& question, Ipv4Address asker) = 0;
};

}  // namespace uc
