#include "machine/ingress/haproxy/runtime_maps.h"

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "machine/ingress/haproxy/backend_config.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

using Route = routes::RoutingTable::Route;

constexpr char kHealthPath[] = "/.well-known/uc/health";
constexpr char kChallengePath[] = "/.well-known/acme-challenge/";
// A name that no pool has. The frontend answers a route to an unknown pool with 503.
constexpr char kNoPool[] = "none";

std::string ShortHash(absl::string_view text) { return Sha256Hex(text).substr(0, 16); }

// The hostname ends at a colon, because HAProxy cuts the Host header at its first colon. So no
// header can pose as a hostname with a path.
std::string RouteKey(const Route& route, uint16_t port) {
  return absl::StrCat(route.site.hostname, ":", port, route.path, "/");
}

std::string PortSuffix(const routes::RoutingTable::Site& site) {
  return site.port == (site.https ? kHttpsPort : kHttpPort) ? "" : absl::StrCat(":", site.port);
}

void AddPool(const std::string& key, const Pool& pool, const BackendGroup& group, Maps& maps) {
  std::map<std::string, std::string>& turns = maps[kTurnsMap];
  size_t count = 0;
  for (size_t index = 0; index < group.servers.size(); ++index) {
    const Server& server = group.servers[index];
    if (server.state != Server::kEnabled) continue;
    const std::string name = absl::StrCat(index + 1);
    turns[absl::StrCat(key, "|", count++)] = name;
    if (!group.settings.policy.sticky) continue;
    // Every machine derives the same cookie from the replica's address.
    const std::string cookie = ShortHash(absl::StrCat(key, server.address.address.ToString()));
    turns[absl::StrCat(key, "|c", cookie)] = name;
    turns[absl::StrCat(key, "|s", name)] = cookie;
  }
  maps[kPoolsMap][key] = absl::StrCat(group.name, "|", count, "|",
                                      count == 0 ? absl::ToInt64Milliseconds(pool.hold) : 0);
}

void AddRoute(const Route& route, const Destination& destination, Maps& maps) {
  const routes::RoutingTable::Site& site = route.site;
  std::string& value = maps[kRoutesMap][RouteKey(route, site.port)];
  if (!destination.redirect_to.empty()) {
    value = absl::StrCat("redirect|", site.https ? "https://" : "http://", destination.redirect_to,
                         PortSuffix(site));
    return;
  }
  const std::string pool = destination.pool.empty() ? kNoPool : destination.pool;
  const std::string id = RouteId(route);
  value = absl::StrCat(pool, "|", id, "|", route.path);
  maps[kRouteIdsMap][id] = pool;
}

// Redirects plain HTTP to an HTTPS route, unless port 80 has a route of its own there.
void AddRedirectToHttps(const Route& route, Maps& maps) {
  std::string& value = maps[kRoutesMap][RouteKey(route, kHttpPort)];
  if (value.empty() || (value.starts_with("to-https|") && route.site.port == kHttpsPort))
    value = absl::StrCat("to-https|", route.site.port, "|", PortSuffix(route.site));
}

void AddWellKnown(const DesiredState& desired, std::map<std::string, std::string>& paths) {
  paths[kHealthPath] = desired.unhealthy.empty() ? "ok" : desired.unhealthy;
  for (const auto& [token, answer] : desired.certificates->challenges) {
    if (!answer.empty() && IsPlain(token + answer)) paths[kChallengePath + token] = answer;
  }
}

}  // namespace

Maps MakeMaps(const DesiredState& desired, const Layout& layout) {
  Maps maps = {{kTurnsMap, {}}, {kPoolsMap, {}}, {kRouteIdsMap, {}}, {kRoutesMap, {}}};
  if (layout.frontends.paths) maps[kSplitSitesMap];
  for (const auto& [key, pool] : desired.pools) {
    const auto group = layout.groups.find(key);
    // A pool is closed for as long as its backends would admit other visitors than they should.
    if (group != layout.groups.end() && key != kOwnProxyPool &&
        GuardOf(group->second.settings) == GuardOf(pool.settings)) {
      AddPool(key, pool, group->second, maps);
    }
  }
  const bool shares_port = layout.groups.contains(kOwnProxyPool);
  if (shares_port) maps[kServerNamesMap];
  // Plain HTTP routes come first, so a redirect to HTTPS never displaces one.
  for (const auto& [route, destination] : desired.routes) {
    const routes::RoutingTable::Site& site = route.site;
    const auto port = layout.frontends.ports.find(site.port);
    if (port == layout.frontends.ports.end() || port->second != site.https ||
        !IsPlain(absl::StrCat(site.hostname, route.path, destination.redirect_to))) {
      continue;
    }
    const bool unguarded = desired.frontends.client_auth.contains(site) &&
                           !layout.frontends.client_auth.contains(site);
    AddRoute(route, unguarded ? Destination() : destination, maps);
    if (layout.frontends.paths && !route.path.empty())
      maps[kSplitSitesMap][site.hostname] = "paths";
    if (site.https) AddRedirectToHttps(route, maps);
    if (shares_port && site.port == kHttpsPort) maps[kServerNamesMap][site.hostname] = "site";
  }
  AddWellKnown(desired, maps[kWellKnownMap]);
  return maps;
}

std::string RouteId(const Route& route) { return ShortHash(RouteKey(route, route.site.port)); }

}  // namespace uc::haproxy
