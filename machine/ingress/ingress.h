#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/process/folders.h"
#include "machine/routes/routing_table.h"

namespace uc {

// The TCP ports that the ingress listens on for `routes`, for Mesh::SetPublicPorts.
std::vector<uint16_t> IngressPorts(const RoutingTable& routes);

// Caddy, serving the cluster's sites on this machine. It finds sites and their replicas by asking
// the DnsServer, so that neither a deploy nor a new hostname reloads it. It outlives this object
// and this process. Thread-safe.
class Ingress {
 public:
  struct Options {
    Folders folders;
    // Where the DnsServer listens.
    Ipv4Address dns_address;
    std::shared_ptr<const RoutingTable> routes;
  };

  // Adopts a running Caddy without a reload if its configuration is the wanted one. The program is
  // $UC_CADDY, or else caddy. FailedPrecondition if another program has port 80 or 443.
  static absl::StatusOr<std::unique_ptr<Ingress>> Start(Options options);

  // Ends Caddy, and deletes its certificates and keys. No Ingress may exist.
  static absl::Status Remove(const Folders& folders);

  virtual ~Ingress() = default;

  // Call it after DnsServer::SetRoutes. It reloads Caddy only when a site needs a port that Caddy
  // does not listen on (it always has 80 and 443), or such a port is no longer needed. An error
  // names a site that cannot be served, as when its port is taken; the others are served all the
  // same, and the next call tries again.
  virtual absl::Status SetRoutes(const RoutingTable& routes) = 0;

  // Whether Caddy listens on the port, as of the last SetRoutes.
  virtual bool Listens(uint16_t port) = 0;

  // Returns once Caddy can no longer act on a DNS answer from before the last SetRoutes, and has no
  // request in flight to any of `retired`. DeadlineExceeded if some still are.
  virtual absl::Status Settle(const std::vector<Ipv4Address>& retired, absl::Time deadline) = 0;
};

}  // namespace uc
