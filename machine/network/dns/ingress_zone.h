// The DNS names that Caddy looks up to learn where to send each request. Every well-formed question
// is answered with a backend. If no replica should get the request, the backend is one of Caddy's
// own loopback listeners, which gives a fixed response. So a refusal is as quick as a success, and
// a failed lookup is always worth retrying.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "machine/network/dns/message.h"
#include "machine/network/routes/ingress_names.h"
#include "machine/network/routes/routing_table.h"

namespace uc::dns {

// The hostname that stands in for a Host header that cannot be a site's name.
inline constexpr char kUnusableHostname[] = "_";

// Caddy's own listeners are at 127.210.0.N and 127.211.X.Y.
inline constexpr routes::Backend kNotFoundBackend = {{0x7fd20001}, routes::kLoopbackPort};
inline constexpr routes::Backend kNoReplicaBackend = {{0x7fd20002}, routes::kLoopbackPort};
// This listener answers every request with 200.
inline constexpr routes::Backend kAlwaysOkBackend = {{0x7fd20003}, routes::kLoopbackPort};
// Caddy fetches the certificate for a handshake from this address.
inline constexpr routes::Backend kCertificateServer = {{0x7fd20004}, routes::kLoopbackPort};

// Returns the listener that redirects a request to HTTPS on `https_port`.
constexpr routes::Backend RedirectBackend(uint16_t https_port) {
  return {{0x7fd30000U | https_port}, routes::kLoopbackPort};
}

// Returns the SRV name that Caddy looks up for a request to `hostname` on one of its listeners.
std::string SiteQuestion(bool https, uint16_t port, absl::string_view hostname);

// Returns the A name that resolves to the members of `pool` that have `port`. The port is in the
// name because Caddy caches answers by name alone.
std::string PoolQuestion(absl::string_view pool, absl::string_view port);

// Returns an SRV name through which Caddy learns a site's pool and port, which it needs for gRPC.
// If the site has replicas, the answer's target is PoolQuestion(pool, port) + kPoolLookupZone,
// which resolves to kAlwaysOkBackend. Otherwise the answer is the same as for SiteQuestion.
std::string PoolLookupQuestion(bool https, uint16_t port, absl::string_view hostname);
inline constexpr absl::string_view kPoolLookupZone = ".via._uc";

// Returns the name that stands for `address` as the target in an SRV answer.
std::string BackendName(Ipv4Address address);

bool IsInIngressZone(absl::string_view name);

// Answers Caddy's questions from an index of one RoutingTable, and is not thread-safe. A plain HTTP
// site with an empty hostname gets the requests on its port that no other site claims.
class IngressZone {
 public:
  // Caddy cannot fall back to TCP, so an answer must fit in a datagram. If a site has more replicas
  // than this, successive answers rotate through them.
  static constexpr size_t kMaxBackendsPerAnswer = 16;

  explicit IngressZone(const routes::RoutingTable& routes);

  Answer Resolve(const Question& question);

 private:
  struct Entry {
    std::vector<routes::Backend> backends;
    size_t next = 0;
  };

  Answer AnswerForPool(absl::string_view name);
  Answer AnswerForSite(std::string name);

  // The backends of each site, by SRV name.
  std::map<std::string, Entry> entries_;
  // The backends of each pool, by the pool's name.
  std::map<std::string, Entry> pools_;
};

}  // namespace uc::dns
