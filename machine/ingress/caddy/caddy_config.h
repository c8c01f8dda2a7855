// Generates Caddy's configuration. The configuration names no replica, no certificate, and no site
// except the sites of snippets, so it changes only when the ports or the snippets do.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/network/routes/routing_table.h"

namespace uc::caddy {

// While this file exists in the challenge root, the health route tells load balancers to send this
// machine no traffic.
inline constexpr char kDrainedFile[] = "/drained";

// How long Caddy caches an answer from the DnsServer.
inline constexpr absl::Duration kUpstreamRefresh = absl::Milliseconds(100);

// For each port, whether it serves HTTPS.
using Listeners = std::map<uint16_t, bool>;

// Returns ports 80 and 443 and the ports of the sites. If sites disagree on a port's scheme, the
// first site wins.
Listeners ListenersFor(const routes::RoutingTable& routes);

// Returns InvalidArgument, naming the site, if `listeners` cannot serve one of the sites.
absl::Status CheckSites(const routes::RoutingTable& routes, const Listeners& listeners);

// The inputs from which CaddyConfig generates the configuration.
struct CaddySettings {
  std::string admin_socket;
  std::string storage_folder;
  Ipv4Address dns_address;
  Listeners listeners;
  // The folder that holds a file for each hostname, with the chain and the key.
  std::string certificate_folder;
  // The folder whose files are served on port 80, under their paths, for every hostname.
  std::string challenge_root;
  // The secret URL path under which Caddy fetches certificates. It is needed because every user of
  // the machine can reach the loopback server that serves them.
  std::string secret;
  // The snippets' configuration, from AdaptedSnippets::config.
  std::string snippets;
};

// Returns JSON that Caddy 2.6 and later accept.
std::string CaddyConfig(const CaddySettings& settings);

// Returns the ports of the listeners that `config` was generated for.
std::vector<uint16_t> PublicPortsIn(const std::string& config);

}  // namespace uc::caddy
