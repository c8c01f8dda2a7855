// The names by which Caddy learns, for each request, where to send it. Every well-formed question
// has a backend for an answer: if no replica is to have the request, the backend is one of Caddy's
// own loopback listeners, which gives a fixed response. So a refusal is as quick as a success, and
// a failed lookup always means that it is worth trying again.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "machine/network/dns/zone.h"
#include "machine/network/routes/names.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// Stands for a Host header that cannot be a site's name.
inline constexpr char kUnusableHostname[] = "_";

// Caddy's own listeners are at 127.210.0.N and 127.211.X.Y.
inline constexpr Backend kNotFoundBackend = {{0x7fd20001}, kLoopbackPort};
inline constexpr Backend kNoReplicaBackend = {{0x7fd20002}, kLoopbackPort};
inline constexpr Backend kAgreeingBackend = {{0x7fd20003}, kLoopbackPort};
// Where Caddy fetches the certificate for a handshake.
inline constexpr Backend kCertificateServer = {{0x7fd20004}, kLoopbackPort};

constexpr Backend RedirectBackend(uint16_t https_port) {
  return {{0x7fd30000U | https_port}, kLoopbackPort};
}

// The SRV name whose answer serves a request for `hostname` on a listener.
std::string SiteQuestion(bool https, uint16_t port, absl::string_view hostname);

// The A name whose answer is those of the pool that have `port`. Caddy keeps answers by name alone.
std::string PoolQuestion(absl::string_view pool, absl::string_view port);

// As SiteQuestion, but where the site has replicas the answer is kAgreeingBackend, under the name
// PoolQuestion(pool, port) + kDetourZone. So Caddy learns a port and a pool.
std::string DetourQuestion(bool https, uint16_t port, absl::string_view hostname);
inline constexpr absl::string_view kDetourZone = ".via._uc";

// The target in an SRV answer that stands for `address`.
std::string BackendName(Ipv4Address address);

bool IsInIngressZone(absl::string_view name);

// A plain HTTP site with an empty hostname takes the requests on its port that no other claims.
class IngressZone final : public Zone {
 public:
  // Caddy cannot fall back to TCP. A site with more replicas has them named in turn.
  static constexpr size_t kMaxBackendsPerAnswer = 16;

  explicit IngressZone(const RoutingTable& routes);

  std::optional<DnsAnswer> Resolve(const DnsQuestion& question, Ipv4Address asker) override;

 private:
  struct Entry {
    std::vector<Backend> backends;
    size_t next = 0;
  };

  static std::vector<Backend> TakeTurn(const std::vector<Backend>& backends, size_t& next);
  DnsAnswer AnswerForPool(absl::string_view name);
  DnsAnswer AnswerForSite(std::string name);

  // By SRV name.
  std::map<std::string, Entry> entries_;
  // By name.
  std::map<std::string, Entry> pools_;
};

}  // namespace uc
