#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/routes/routing_table.h"
#include "machine/network/routes/site_tls.h"

namespace uc::caddy {

// Runs Caddy behind HAProxy, for as long as the cluster has a snippet. Caddy finds a snippet's
// replicas by DNS, so only a changed snippet reloads it. Caddy keeps running after this object and
// this process are gone. Thread-safe.
class SnippetServer {
 public:
  // How HAProxy is to serve one site of a snippet that is in force.
  struct ServedSite {
    bool operator==(const ServedSite&) const = default;

    // The loopback address at which Caddy takes the site's requests. It speaks TLS there if the
    // site is HTTPS, and both HTTP/1.1 and HTTP/2 either way.
    routes::Backend listener;
    // The chain and the key of `tls CERTIFICATE KEY`, in PEM. Both are empty if uc is to supply the
    // certificate, and `acme` then says whether it may come from ACME.
    std::string chain;
    std::string key;
    bool acme = true;
    std::optional<routes::ClientAuth> client_auth;
  };

  struct Description {
    // Empty if Caddy is not installed.
    std::string version;
    std::string config;
    std::vector<routes::RoutingTable::Snippet> snippets;
  };

  // The sites of a snippet, each with the port at which it reaches the snippet's own service, or
  // zero.
  using SitePorts = std::map<routes::RoutingTable::Site, uint16_t>;

  // Starts no program. The first SetRoutes adopts a Caddy that is running. `dns_address` is that of
  // the DNS server. The executable is $UC_CADDY or else `caddy`.
  static absl::StatusOr<std::unique_ptr<SnippetServer>> Open(process::Folders folders,
                                                             Ipv4Address dns_address);

  // Stops Caddy, and deletes its files. No SnippetServer may exist.
  static absl::Status Remove(const process::Folders& folders);

  virtual ~SnippetServer() = default;

  // Starts, reloads or stops Caddy as the snippets require. Call this after dns::Server::SetRoutes.
  // An error names a snippet that cannot be served; the others are still served. Failures are tried
  // again in the background, and a later call returns the latest result.
  virtual absl::Status SetRoutes(const routes::RoutingTable& routes) = 0;

  // Returns the sites of the snippets that are in force. Their files are read again about once a
  // minute.
  virtual std::map<routes::RoutingTable::Site, ServedSite> Sites() = 0;

  // Returns the value that HAProxy must send in X-Uc-Secret. Every user of the machine can reach
  // the listeners, and Caddy believes what a request says about its visitor only if it has this.
  virtual std::string Secret() const = 0;

  // Returns an error while Caddy should run and does not.
  virtual absl::Status Health() = 0;

  // Returns why the service's snippet from the last SetRoutes is not in force, or OK if it is. A
  // rejected snippet is tried again first.
  virtual absl::Status SnippetStatus(const std::string& project, const std::string& service) = 0;

  // Checks snippets without loading them: see CheckSnippetsRequest in query.proto.
  virtual absl::StatusOr<std::vector<SitePorts>> CheckSnippets(
      const std::vector<routes::RoutingTable::Snippet>& changes) = 0;

  virtual absl::StatusOr<Description> Describe() = 0;

  // Waits until Caddy can no longer act on a DNS answer from before the last SetRoutes, and has no
  // request in flight to any address in `retired`. Returns DeadlineExceeded if time runs out. It
  // returns at once if no snippet uses these addresses, or if Caddy does not run.
  virtual absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline) = 0;
};

}  // namespace uc::caddy
