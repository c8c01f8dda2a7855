// The lookups of the Caddy that release 0.1 ran as the ingress, which asks by DNS where to send
// each request. After an upgrade, that Caddy serves until machine/ingress/handover has ended it.
// This file is needed only for as long as that folder is.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "machine/host/process/folders.h"
#include "machine/network/dns/backend_rotation.h"
#include "machine/network/dns/message.h"
#include "machine/network/routes/ingress_names.h"
#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// The name of that Caddy's ManagedProcess.
inline constexpr char kReleasedCaddyProcess[] = "caddy";

// The part of the DNS table that is only for that Caddy.
struct ReleasedCaddy {
  bool operator==(const ReleasedCaddy&) const = default;

  bool running = false;
  // The backends of every claimed site.
  std::map<routes::RoutingTable::Site, std::vector<routes::Backend>> sites;
  // Until this time, every question on the ingress's port waits for its answer.
  absl::Time paused_until = absl::UnixEpoch();
};

// Returns an empty value unless that Caddy runs.
ReleasedCaddy DescribeReleasedCaddy(const process::Folders& folders,
                                    const routes::RoutingTable& routes, absl::Time paused_until);

// Caddy's own listeners, which give fixed responses, are at 127.210.0.N and 127.211.X.Y.
inline constexpr routes::Backend kNotFoundBackend = {{0x7fd20001}, routes::kLoopbackPort};
inline constexpr routes::Backend kNoReplicaBackend = {{0x7fd20002}, routes::kLoopbackPort};
inline constexpr routes::Backend kAlwaysOkBackend = {{0x7fd20003}, routes::kLoopbackPort};

// Returns the listener that redirects a request to HTTPS on `https_port`.
constexpr routes::Backend RedirectBackend(uint16_t https_port) {
  return {{0x7fd30000U | https_port}, routes::kLoopbackPort};
}

// Returns the SRV name that Caddy looks up for a request to `hostname` on one of its listeners.
std::string SiteQuestion(bool https, uint16_t port, absl::string_view hostname);

// Returns an SRV name through which Caddy learns a site's pool and port, which it needs for gRPC.
// If the site has replicas, the answer's target is PoolQuestion(pool, port) + kPoolLookupZone,
// which resolves to kAlwaysOkBackend. Otherwise the answer is the same as for SiteQuestion.
std::string PoolLookupQuestion(bool https, uint16_t port, absl::string_view hostname);
inline constexpr absl::string_view kPoolLookupZone = ".via._uc";

// Returns the name that stands for `address` as the target in an SRV answer.
std::string BackendName(Ipv4Address address);

// Answers that Caddy's questions about sites. Every site has a backend, which is one of Caddy's own
// listeners if no replica should get the request. Not thread-safe.
class ReleasedCaddyZone {
 public:
  explicit ReleasedCaddyZone(const ReleasedCaddy& caddy);

  // Returns nothing for a question that is the IngressZone's to answer.
  std::optional<Answer> Resolve(const Question& question);

 private:
  Answer AnswerForSite(std::string name);

  const bool running_;
  // The backends of each site, by SRV name.
  std::map<std::string, BackendRotation> sites_;
  // The backends of each site that has replicas, by PoolQuestion.
  std::map<std::string, BackendRotation> pools_;
};

}  // namespace uc::dns
