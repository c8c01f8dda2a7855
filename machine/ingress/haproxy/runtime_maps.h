// Makes the entries of HAProxy's maps, through which it follows changes without a reload.
//
//   routes.map        HOST:PORT/PATH/    POOL|ROUTE_ID|PATH, redirect|URL or to-https|PORT|:PORT
//   route-ids.map     ROUTE_ID           POOL
//   pools.map         POOL               BACKEND|SERVER_COUNT|HOLD_MILLISECONDS
//   turns.map         POOL|INDEX         the server whose turn that index is
//                     POOL|cCOOKIE       the server that a sticky cookie names
//                     POOL|sSERVER       that server's cookie
//   split-sites.map   HOST               "paths", for each hostname that has a route with a path
//   server-names.map  HOST               "site", for each HTTPS site on a port 443 that is shared
//   well-known.map    PATH               a challenge's answer, or the machine's health
//
// A key of routes.map matches by its longest prefix.
#pragma once

#include <string>

#include "machine/ingress/haproxy/layout.h"

namespace uc::haproxy {

// `layout` must have its frontends and its groups with their servers.
Maps MakeMaps(const DesiredState& desired, const Layout& layout);

// Returns a short name for the route, by which a request that has waited finds its pool again.
std::string RouteId(const routes::RoutingTable::Route& route);

}  // namespace uc::haproxy
