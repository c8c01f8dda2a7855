#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// The TCP ports that the ingress listens on for `routes`, for Mesh::SetPublicPorts.
std::vector<uint16_t> IngressPorts(const RoutingTable& routes);

// Caddy reads these as it needs them. The first has a file for each hostname, with its chain and
// key; the second one for each token of an ACME challenge, with its answer.
std::string CertificateFolder(const Folders& folders);
std::string ChallengeFolder(const Folders& folders);

// Sets what Caddy tells a load balancer that asks for its health. It serves all the same.
absl::Status MarkDrained(const Folders& folders, bool drained);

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

  struct Description {
    std::string caddy_version;
    std::string config;
    std::vector<RoutingTable::Snippet> snippets;
  };

  // A snippet's, each with the port at which it reaches the snippet's own service, or zero.
  using Sites = std::map<RoutingTable::Site, uint16_t>;

  // Adopts a running Caddy without a reload if its configuration is the wanted one. The program is
  // $UC_CADDY, or else caddy. FailedPrecondition if another program has port 80 or 443.
  static absl::StatusOr<std::unique_ptr<Ingress>> Start(Options options);

  // Ends Caddy, and deletes its certificates and keys. No Ingress may exist.
  static absl::Status Remove(const Folders& folders);

  virtual ~Ingress() = default;

  // Call it after DnsServer::SetRoutes. It reloads Caddy only when a snippet has changed, a site
  // needs a port that Caddy does not listen on (it always has 80 and 443), or such a port is no
  // longer needed. An error names a site or a snippet that cannot be served; the others are served
  // all the same, and a later call tries again.
  virtual absl::Status SetRoutes(const RoutingTable& routes) = 0;

  // An error while Caddy is down, or has come back from a crash without all that it should serve.
  virtual absl::Status Health() = 0;

  // Whether Caddy listens on the port, as of the last SetRoutes.
  virtual bool Listens(uint16_t port) = 0;

  // Why the service's snippet of the last SetRoutes is not in force. It is tried again first.
  virtual absl::Status SnippetStatus(const std::string& project, const std::string& service) = 0;

  // The hostnames for which the snippets in force need certificates, each with whether ACME may
  // supply it.
  virtual std::map<std::string, bool> SnippetHostnames() = 0;

  // As CheckSnippetsRequest in query.proto.
  virtual absl::StatusOr<std::vector<Sites>> CheckSnippets(
      const std::vector<RoutingTable::Snippet>& changes) = 0;

  // What is in force.
  virtual absl::StatusOr<Description> Describe() = 0;

  // Returns once Caddy can no longer act on a DNS answer from before the last SetRoutes, and has no
  // request in flight to any of `retired`. DeadlineExceeded if some still are.
  virtual absl::Status Settle(const std::vector<Ipv4Address>& retired, absl::Time deadline) = 0;
};

}  // namespace uc
