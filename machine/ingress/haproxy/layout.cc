#include "machine/ingress/haproxy/layout.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "machine/ingress/haproxy/runtime_maps.h"
#include "machine/ingress/haproxy/syntax.h"

namespace uc::haproxy {
namespace {

constexpr int kSpareGroups = 16;

// Enables exactly the servers with the addresses in `wanted`.
void AssignServers(const std::vector<routes::Backend>& wanted, std::vector<Server>& servers) {
  std::set<routes::Backend> missing(wanted.begin(), wanted.end());
  for (Server& server : servers) {
    if (missing.erase(server.address) != 0) {
      server.state = Server::kEnabled;
    } else if (server.state == Server::kEnabled) {
      server.state = Server::kDraining;
    }
  }
  auto free = servers.begin();
  for (const routes::Backend& address : missing) {
    free = std::ranges::find(free, servers.end(), Server::kFree, &Server::state);
    if (free == servers.end()) free = servers.emplace(free);
    *free = {address};
  }
}

// Returns whether a worker can take up the site's certificate without a reload, which it cannot if
// it does not know that the site's visitors must authenticate.
bool CanCertify(const routes::RoutingTable::Site& site, const Frontends& running,
                const Frontends& desired) {
  const auto port = running.ports.find(site.port);
  return port != running.ports.end() && port->second &&
         running.client_auth.contains(site) == desired.client_auth.contains(site);
}

// Fills in all that follows from the frontends and the groups.
void CompleteLayout(const DesiredState& desired, Layout& layout) {
  for (auto& [key, group] : layout.groups) {
    const auto pool = desired.pools.find(key);
    AssignServers(pool == desired.pools.end() ? Pool().servers : pool->second.servers,
                  group.servers);
  }
  layout.certificates = desired.certificates;
  for (const auto& [port, https] : layout.frontends.ports) {
    if (https) layout.certified[port];
  }
  for (const auto& [route, destination] : desired.routes) {
    const routes::RoutingTable::Site& site = route.site;
    if (site.https && CanCertify(site, layout.frontends, desired.frontends) &&
        IsPlain(site.hostname) && desired.certificates->by_hostname.contains(site.hostname)) {
      layout.certified[site.port].insert(site.hostname);
    }
  }
  layout.maps = MakeMaps(desired, layout);
}

}  // namespace

std::vector<std::string> CertifiedUnder(const std::string& hostname,
                                        const std::set<std::string>& certified) {
  std::vector<std::string> under;
  if (!hostname.starts_with('*')) return under;
  for (const std::string& other : certified) {
    const size_t dot = other.find('.');
    if (other != hostname && dot != std::string::npos && other.substr(dot) == hostname.substr(1))
      under.push_back(other);
  }
  return under;
}

Layout FreshLayout(const DesiredState& desired) {
  Layout layout = {.frontends = desired.frontends};
  for (const auto& [key, pool] : desired.pools)
    layout.groups[key] = {key, pool.project, pool.service, pool.settings};
  for (int number = kSpareGroups; number > 0; --number)
    layout.spares.push_back(absl::StrCat("spare-", number));
  CompleteLayout(desired, layout);
  return layout;
}

AdjustedLayout AdjustLayout(const Layout& running, const DesiredState& desired) {
  Layout layout = {
      .frontends = running.frontends, .groups = running.groups, .spares = running.spares};
  bool complete = running.frontends == desired.frontends &&
                  running.groups.contains(kOwnProxyPool) == desired.pools.contains(kOwnProxyPool);
  for (const auto& [key, pool] : desired.pools) {
    if (const auto group = layout.groups.find(key); group != layout.groups.end()) {
      complete = complete && group->second.settings == pool.settings;
    } else if (key != kOwnProxyPool && pool.settings == BackendSettings() &&
               !layout.spares.empty()) {
      layout.groups[key] = {layout.spares.back(), pool.project, pool.service};
      layout.spares.pop_back();
    } else {
      complete = false;
    }
  }
  CompleteLayout(desired, layout);
  // A wildcard's entry names the hostnames under it, and an entry cannot be edited.
  for (const auto& [port, has] : layout.certified) {
    const std::set<std::string>& had = running.certified.at(port);
    for (const std::string& hostname : has) {
      complete = complete && (!had.contains(hostname) ||
                              CertifiedUnder(hostname, had) == CertifiedUnder(hostname, has));
    }
  }
  return {std::move(layout), complete};
}

}  // namespace uc::haproxy
