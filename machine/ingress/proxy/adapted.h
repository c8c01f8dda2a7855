// What Caddy has made of the snippets, and what must change in it before it is part of ours.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

struct Adapted {
  // Caddy's JSON, with a server "port-N" for each port, upstreams that the DnsServer supplies, and
  // no orders to obtain certificates. Empty if there are no snippets.
  std::string config;
  // For each site, the port at which it first reaches each pool.
  std::map<RoutingTable::Site, std::map<std::string, uint16_t>> sites;
  // Those that need a certificate from us, each with whether ACME may supply it.
  std::map<std::string, bool> secure_hostnames;
};

// `json` is from CaddyProgram::Adapt, and `acme_ca` is the global snippet's. InvalidArgument says
// what cannot be served.
absl::StatusOr<Adapted> ReadAdapted(const std::string& json, const std::string& acme_ca,
                                    Ipv4Address dns_address);

}  // namespace uc
