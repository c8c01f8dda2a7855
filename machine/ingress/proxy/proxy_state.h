// Derives what HAProxy is to serve from the routing table.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/ingress/caddy/snippet_server.h"
#include "machine/ingress/haproxy/desired_state.h"
#include "machine/network/routes/routing_table.h"

namespace uc::proxy {

using SnippetSites = std::map<routes::RoutingTable::Site, caddy::SnippetServer::ServedSite>;

// Returns the TCP ports that the ingress listens on for `routes`, to pass to Mesh::SetPublicPorts.
std::vector<uint16_t> IngressPorts(const routes::RoutingTable& routes);

// Returns InvalidArgument, naming the site, if another site has its port with the other scheme.
absl::Status CheckSites(const routes::RoutingTable& routes);

// Returns the state without its certificates and its health. `snippet_sites` are the sites that
// Caddy serves, and a snippet's site that is not among them is answered with 503.
haproxy::DesiredState ProxyState(const routes::RoutingTable& routes,
                                 const SnippetSites& snippet_sites,
                                 const std::string& caddy_secret);

// Returns whether most pools have lost all their replicas to unreachable machines.
bool MostPoolsAreUnreachable(const routes::RoutingTable& routes);

}  // namespace uc::proxy
