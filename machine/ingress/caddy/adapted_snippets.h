// Reads the JSON into which Caddy adapts the snippets, and rewrites it to run behind HAProxy.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/ingress/caddy/tls_settings.h"
#include "machine/network/routes/routing_table.h"

namespace uc::caddy {

// The rewritten configuration of a set of snippets, and the sites that it serves.
struct AdaptedSnippets {
  // Caddy's JSON, with a server for each port, with upstreams that the DNS server supplies, and
  // without certificates. Empty if there are no snippets.
  std::string config;
  // For each site, the first port at which the site reaches each pool.
  std::map<routes::RoutingTable::Site, std::map<std::string, uint16_t>> sites;
  // The settings of each HTTPS site.
  std::map<routes::RoutingTable::Site, TlsSettings> tls;
  // An error about a setting that has no effect behind HAProxy. A plan refuses such a snippet, but
  // one that an earlier release stored is still served.
  absl::Status objection;
};

struct AdaptOptions {
  // The option of the global snippet.
  std::string acme_ca;
  Ipv4Address dns_address;
  // Whether Caddy has the matcher client_ip, which came with Caddy 2.7.
  bool has_client_ip = false;
};

// `json` comes from CaddyProgram::Adapt. An InvalidArgument error says what cannot be served.
absl::StatusOr<AdaptedSnippets> ReadAdaptedSnippets(const std::string& json,
                                                    const AdaptOptions& options);

}  // namespace uc::caddy
