#include "machine/ingress/proxy/proxy_state.h"

#include "absl/strings/str_cat.h"

namespace uc::proxy {
namespace {

using Table = routes::RoutingTable;

// If sites disagree on a port's scheme, as while a rollout changes it, a site with replicas wins.
std::map<uint16_t, bool> SchemesOf(const Table& routes) {
  std::map<uint16_t, bool> https = haproxy::Frontends().ports;
  for (const bool served : {true, false}) {
    for (const auto& [route, target] : routes.http_routes) {
      if ((target.replicas > 0) == served) https.try_emplace(route.site.port, route.site.https);
    }
  }
  return https;
}

haproxy::Pool ReplicaPool(const Table::Pool& pool) {
  haproxy::Pool result = {pool.project, pool.service, {pool.policy}, {}, pool.hold};
  for (const Ipv4Address address : pool.replicas) result.servers.push_back({address, pool.port});
  return result;
}

// Adds the pool through which HAProxy reaches Caddy for one port of a snippet, and returns its key.
std::string AddCaddyPool(const Table::Pool& pool, const Table::Site& site,
                         const routes::Backend& listener, const std::string& secret,
                         haproxy::DesiredState& state) {
  std::string key = absl::StrCat(
      pool.service.empty() ? "global" : pool.project + "." + pool.service, ":caddy-", site.port);
  haproxy::Pool& added = state.pools[key] = {
      pool.project, pool.service, {pool.policy, secret, site.https}, {}, pool.hold};
  if (pool.hold == absl::ZeroDuration()) added.servers = {listener};
  return key;
}

}  // namespace

std::vector<uint16_t> IngressPorts(const Table& routes) {
  std::vector<uint16_t> ports;
  for (const auto& [port, https] : SchemesOf(routes)) ports.push_back(port);
  return ports;
}

absl::Status CheckSites(const Table& routes) {
  const std::map<uint16_t, bool> https = SchemesOf(routes);
  for (const auto& [route, target] : routes.http_routes) {
    const Table::Site& site = route.site;
    if (https.at(site.port) == site.https) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("cannot serve ", site.https ? "https" : "http", "://", site.hostname, ":",
                     site.port, ": that port serves ", site.https ? "plain HTTP" : "HTTPS"));
  }
  return absl::OkStatus();
}

haproxy::DesiredState ProxyState(const Table& routes, const SnippetSites& snippet_sites,
                                 const std::string& caddy_secret) {
  haproxy::DesiredState state = {
      .frontends = {.ports = SchemesOf(routes), .trusted_proxies = routes.trusted_proxies}};
  for (const auto& [key, pool] : routes.pools) {
    if (pool.port != 0) state.pools.emplace_hint(state.pools.end(), key, ReplicaPool(pool));
  }
  if (routes.own_tls_proxy) state.pools[haproxy::kOwnProxyPool].servers = *routes.own_tls_proxy;
  for (const auto& [route, target] : routes.http_routes) {
    state.frontends.paths = state.frontends.paths || !route.path.empty();
    haproxy::Destination& destination = state.routes[route];
    const Table::Pool* pool = routes.pools.Find(target.pool);
    if (pool == nullptr) {
      destination.redirect_to = target.redirect_to;
    } else if (pool->port != 0) {
      // Replicas get no requests for a route that none of them has been given.
      if (target.replicas > 0 || pool->replicas.empty()) destination.pool = target.pool;
    } else if (const auto served = snippet_sites.find(route.site); served != snippet_sites.end()) {
      const caddy::SnippetServer::ServedSite& site = served->second;
      destination.pool = AddCaddyPool(*pool, route.site, site.listener, caddy_secret, state);
      if (site.client_auth) state.frontends.client_auth[route.site] = *site.client_auth;
    }
  }
  return state;
}

bool MostPoolsAreUnreachable(const Table& routes) {
  int balance = 0;
  for (const auto& [key, pool] : routes.pools) balance += pool.unreachable ? 1 : -1;
  return balance > 0;
}

}  // namespace uc::proxy
