#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/process/folders.h"
#include "machine/routes/routing_table.h"

namespace uc {

// Answers containers' names and Caddy's upstream queries on UDP and TCP port 53 of the machine's
// mesh address, and forwards other names to the host's resolvers. Its sockets outlive this object
// and this process, so queries wait out a restart of the daemon instead of failing.
class DnsServer {
 public:
  struct Options {
    Folders folders;
    Ipv4Address address;
    std::string machine_id;
    // In force from the first query.
    std::shared_ptr<const RoutingTable> routes;
  };

  static absl::StatusOr<std::unique_ptr<DnsServer>> Start(Options options);

  // Closes the sockets for good. No DnsServer may exist.
  static absl::Status Remove(const Folders& folders);

  virtual ~DnsServer() = default;

  // Every answer after this returns comes from `routes`. Thread-safe.
  virtual void SetRoutes(std::shared_ptr<const RoutingTable> routes) = 0;
};

}  // namespace uc
