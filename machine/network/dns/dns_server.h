#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// On the machine's mesh address, answers containers' names on UDP and TCP port 53, forwarding
// others to the host's resolvers, and Caddy's questions on kIngressDnsPort. Its sockets outlive
// this object and this process, so queries wait out a restart of the daemon instead of failing. For
// that the program must offer the command in socket_holder.h.
class DnsServer {
 public:
  struct Options {
    Folders folders;
    Ipv4Address address;
    std::string machine_id;
    // In force from the first query.
    std::shared_ptr<const RoutingTable> routes;
    std::string resolv_conf = "/etc/resolv.conf";
    // For each container.
    int queries_per_second = 10'000;
  };

  static absl::StatusOr<std::unique_ptr<DnsServer>> Start(Options options);

  // Closes the sockets for good. No DnsServer may exist.
  static absl::Status Remove(const Folders& folders);

  virtual ~DnsServer() = default;

  // Every answer after this returns comes from `routes`. Thread-safe.
  virtual void SetRoutes(std::shared_ptr<const RoutingTable> routes) = 0;
};

}  // namespace uc
