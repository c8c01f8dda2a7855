// The HTTP ingress of a machine, and the folders through which it gets certificates.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/routes/routing_table.h"

namespace uc::proxy {

// Returns the TCP ports that the ingress listens on for `routes`, to pass to Mesh::SetPublicPorts.
std::vector<uint16_t> IngressPorts(const routes::RoutingTable& routes);

// Caddy reads these folders on demand. The certificate folder has a file for each hostname, with
// the chain and the key. The challenge folder has a file for each ACME token, with the answer.
std::string CertificateFolder(const process::Folders& folders);
std::string ChallengeFolder(const process::Folders& folders);

// Sets what Caddy tells a load balancer's health check. Caddy keeps serving requests either way.
absl::Status MarkDrained(const process::Folders& folders, bool drained);

// Runs Caddy, which serves the cluster's sites on this machine. Caddy finds sites and their
// replicas by asking the DnsServer, so neither a deploy nor a new hostname reloads it. Caddy keeps
// running after this object and this process are gone. Thread-safe.
class Ingress {
 public:
  struct Options {
    process::Folders folders;
    // The address on which the DnsServer listens.
    Ipv4Address dns_address;
    std::shared_ptr<const routes::RoutingTable> routes;
  };

  struct Description {
    std::string caddy_version;
    std::string config;
    std::vector<routes::RoutingTable::Snippet> snippets;
  };

  // The sites of a snippet, each with the port at which it reaches the snippet's own service, or
  // zero.
  using Sites = std::map<routes::RoutingTable::Site, uint16_t>;

  // Starts Caddy, or adopts a running Caddy, with no reload if its configuration is already right.
  // The executable is $UC_CADDY or else `caddy`. Returns FailedPrecondition if another program has
  // port 80 or 443.
  static absl::StatusOr<std::unique_ptr<Ingress>> Start(Options options);

  // Stops Caddy, and deletes its certificates and keys. No Ingress may exist.
  static absl::Status Remove(const process::Folders& folders);

  virtual ~Ingress() = default;

  // Call this after DnsServer::SetRoutes. Caddy is reloaded only if a snippet has changed, or if a
  // port other than 80 and 443 must be opened or closed. An error names a site or a snippet that
  // cannot be served; the others are still served, and a later call tries again.
  virtual absl::Status SetRoutes(const routes::RoutingTable& routes) = 0;

  // Returns an error while Caddy is down, or has restarted and does not yet serve all that it
  // should.
  virtual absl::Status Health() = 0;

  // Returns whether Caddy listens on the port, as of the last SetRoutes.
  virtual bool Listens(uint16_t port) = 0;

  // Returns why the service's snippet from the last SetRoutes is not in force, or OK if it is. A
  // rejected snippet is tried again first.
  virtual absl::Status SnippetStatus(const std::string& project, const std::string& service) = 0;

  // Returns the hostnames for which the snippets in force need certificates, each with whether ACME
  // may supply the certificate.
  virtual std::map<std::string, bool> SnippetHostnames() = 0;

  // Checks snippets without loading them: see CheckSnippetsRequest in query.proto.
  virtual absl::StatusOr<std::vector<Sites>> CheckSnippets(
      const std::vector<routes::RoutingTable::Snippet>& changes) = 0;

  // Returns Caddy's version, and the configuration and snippets that are in force.
  virtual absl::StatusOr<Description> Describe() = 0;

  // Waits until Caddy can no longer act on a DNS answer from before the last SetRoutes, and has no
  // request in flight to any address in `retired`. Returns DeadlineExceeded if time runs out.
  virtual absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline) = 0;
};

}  // namespace uc::proxy
