#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/ingress/caddy/snippet_server.h"
#include "machine/ingress/haproxy/haproxy.h"
#include "machine/ingress/proxy/connection_reaper.h"
#include "machine/ingress/proxy/proxy_state.h"
#include "machine/network/dns/server.h"
#include "uc/v1/query.pb.h"

namespace uc::certificates {
class CertificateManager;
}  // namespace uc::certificates

namespace uc::proxy {

// The HTTP ingress of a machine: HAProxy, its certificates, and the Caddy behind it for snippets.
// Both programs keep serving after this object and this process are gone. The mirror and the DNS
// server must outlive the object. Thread-safe.
class Ingress {
 public:
  struct Options {
    process::Folders folders;
    std::string machine_id;
    // The address on which the DNS server listens.
    Ipv4Address dns_address;
  };

  // What the ingress follows.
  struct Inputs {
    bool operator==(const Inputs&) const = default;

    std::shared_ptr<const routes::RoutingTable> routes;
    // Why load balancers should send this machine no traffic. The ingress serves either way.
    std::string unhealthy;
  };

  // Returns FailedPrecondition if HAProxy is missing, or if another program has port 80 or 443.
  static absl::StatusOr<std::unique_ptr<Ingress>> Start(store::Mirror& mirror, dns::Server& dns,
                                                        const Options& options, Inputs inputs);

  // Stops the programs, and deletes their files. No Ingress may exist.
  static absl::Status Remove(const process::Folders& folders);

  ~Ingress();

  // Call this after dns::Server::SetRoutes. An error names a site or a snippet that cannot be
  // served; the others are still served, and a later call tries again.
  absl::Status Set(Inputs inputs);

  // Returns an error while a program is down, or does not serve all that it should.
  absl::Status Health();

  bool Listens(uint16_t port) { return haproxy_->Listens(port); }

  // Returns why the service's options or snippet are not in force, or OK if they are. A rejected
  // snippet is tried again first.
  absl::Status ServiceStatus(const std::string& project, const std::string& service);

  // Waits until no request or stream is open to an address in `retired`, and none can begin.
  // Returns DeadlineExceeded if time runs out.
  absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline);

  absl::StatusOr<v1::InspectIngressResponse> Describe(bool with_config);

  std::vector<v1::MeasureUsageResponse::Traffic> Traffic();

  caddy::SnippetServer& snippets() { return *snippets_; }

 private:
  Ingress() = default;

  // Takes up the sites that Caddy serves now, and has every HTTPS site given a certificate.
  absl::Status FollowSnippets();
  haproxy::DesiredState DesiredState() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status UpdateHaproxy() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::unique_ptr<caddy::SnippetServer> snippets_;
  ConnectionReaper reaper_;

  // Serialises FollowSnippets, which must call the certificate manager without holding `mutex_`.
  absl::Mutex follow_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  Inputs inputs_ ABSL_GUARDED_BY(mutex_);
  SnippetSites snippet_sites_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const routes::Certificates> certificates_ ABSL_GUARDED_BY(mutex_);
  // Whether any of the three fields above has changed in a way that HAProxy has not been given.
  bool changed_ ABSL_GUARDED_BY(mutex_) = false;
  // Whether the certificate manager has yet to be told of such a change.
  bool hostnames_stale_ ABSL_GUARDED_BY(mutex_) = false;
  // Set once, by Start, while it holds `mutex_`.
  std::unique_ptr<haproxy::Haproxy> haproxy_;

  std::unique_ptr<certificates::CertificateManager> certificate_manager_;
  std::optional<Worker> snippet_watcher_;
  std::optional<Worker> handover_;
};

}  // namespace uc::proxy
