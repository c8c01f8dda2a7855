// Caddy's configuration. It names no replica and no certificate, and no site but those of snippets.
// So it changes only with the ports and the snippets.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// While the challenges' root has this file, the machine tells load balancers to send it nothing.
inline constexpr char kDrainedFile[] = "/drained";

// How long Caddy uses an answer of the DnsServer.
inline constexpr absl::Duration kUpstreamRefresh = absl::Milliseconds(100);

// For each port, whether it speaks HTTPS.
using Listeners = std::map<uint16_t, bool>;

// 80, 443 and the ports of the sites. Where sites differ on a port's scheme, the first wins.
Listeners ListenersFor(const RoutingTable& routes);

// InvalidArgument names the first site that `listeners` cannot serve.
absl::Status CheckSites(const RoutingTable& routes, const Listeners& listeners);

struct CaddySettings {
  std::string admin_socket;
  std::string storage_folder;
  Ipv4Address dns_address;
  Listeners listeners;
  // Holds a file for each hostname, with its chain and key.
  std::string certificate_folder;
  // Its files are served on port 80 under their paths, for every hostname.
  std::string challenge_root;
  // Every user of the machine reaches loopback, so the certificates are served under this name.
  std::string secret;
  // Adapted::config.
  std::string snippets;
};

// JSON that Caddy 2.6 and later accept.
std::string CaddyConfig(const CaddySettings& settings);

// The ports of the listeners that `config` was made for.
std::vector<uint16_t> PublicPortsIn(const std::string& config);

}  // namespace uc
