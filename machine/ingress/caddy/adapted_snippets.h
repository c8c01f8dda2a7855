// Reads the JSON into which Caddy adapts the snippets, and rewrites it to fit into uc's own Caddy
// configuration.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/network/routes/routing_table.h"

namespace uc::caddy {

// The rewritten configuration of a set of snippets, and the sites that it serves.
struct AdaptedSnippets {
  // Caddy's JSON, with a server "port-N" for each port, with upstreams that the DnsServer supplies,
  // and without automatic certificates. Empty if there are no snippets.
  std::string config;
  // For each site, the first port at which the site reaches each pool.
  std::map<routes::RoutingTable::Site, std::map<std::string, uint16_t>> sites;
  // The hostnames that need a certificate from uc, each with whether ACME may supply it.
  std::map<std::string, bool> secure_hostnames;
};

// `json` comes from CaddyProgram::Adapt, and `acme_ca` is the option of the global snippet. An
// InvalidArgument error says what cannot be served.
absl::StatusOr<AdaptedSnippets> ReadAdaptedSnippets(const std::string& json,
                                                    const std::string& acme_ca,
                                                    Ipv4Address dns_address);

}  // namespace uc::caddy
