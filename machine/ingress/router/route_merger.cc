#include "machine/ingress/router/route_merger.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <tuple>
#include <utility>

namespace uc::router {
namespace {

constexpr routes::RoutingTable::Port kHttpPort = {.number = 80};
constexpr routes::RoutingTable::Port kHttpsPort = {.number = 443};

// The result of merging must not depend on the order of the arguments.
template <typename Element>
void MergeInto(std::vector<Element>& all, const std::vector<Element>& more) {
  all.insert(all.end(), more.begin(), more.end());
  std::sort(all.begin(), all.end());
}
void MergeInto(routes::Networks& all, const routes::Networks& more) {
  all.insert(more.begin(), more.end());
}
void MergeInto(routes::RoutingTable::Target& best, const routes::RoutingTable::Target& other) {
  best = std::max(best, other);
}
// No two services have a pool with the same key.
void MergeInto(routes::RoutingTable::Pool& /*pool*/, const routes::RoutingTable::Pool& /*same*/) {}
// Admission gives no two services the same address.
void MergeInto(routes::Balancer& all, const routes::Balancer& /*more*/) { all = {}; }

// Replaces one service's entries `before` with `after`, in both `sources` and `merged`.
template <typename Key, typename Value>
void ReplaceEntries(const std::map<Key, Value>& before, const std::map<Key, Value>& after,
                    std::multimap<Key, const Value*>& sources, SharedMap<Key, Value>& merged) {
  for (const auto& [key, value] : before) {
    auto source = sources.lower_bound(key);
    while (source->second != &value) ++source;
    sources.erase(source);
  }
  for (const auto& [key, value] : after) sources.emplace(key, &value);
  const auto merge = [&](const Key& key) {
    auto [source, end] = sources.equal_range(key);
    if (source == end) return merged.erase(key);
    Value value = *source->second;
    while (++source != end) MergeInto(value, *source->second);
    if (const Value* known = merged.Find(key); known == nullptr || *known != value)
      merged[key] = std::move(value);
  };
  for (const auto& [key, value] : before) {
    if (!after.contains(key)) merge(key);
  }
  for (const auto& [key, value] : after) {
    if (const auto old = before.find(key); old == before.end() || old->second != value) merge(key);
  }
}

bool HasRareFields(const ServiceRoutes& routes) {
  return !routes.snippet_backends.empty() || !routes.ports.empty() ||
         !routes.local_addresses.empty() || !routes.own_ports.empty() ||
         !routes.fixed_addresses.empty() || routes.snippet;
}

void AddRareFields(const std::string& project, const ServiceRoutes& routes,
                   routes::RoutingTable& table) {
  const auto append = [](std::vector<routes::Backend>& all,
                         const std::vector<routes::Backend>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  for (const auto& [name, backends] : routes.snippet_backends)
    append(table.snippet_backends[{project, name}], backends);
  for (const auto& [port, backends] : routes.ports) append(table.ports[port], backends);
  for (const Ipv4Address address : routes.local_addresses) {
    // Containers on the host's network share an address, which maps to no project if they belong to
    // several.
    std::string& known = table.local_projects.try_emplace(address, project).first->second;
    if (known != project) known.clear();
  }
  table.own_name_servers.insert(routes.own_name_servers.begin(), routes.own_name_servers.end());
  table.internal.insert(routes.internal.begin(), routes.internal.end());
  table.external_links.insert(routes.external_links.begin(), routes.external_links.end());
  table.own_ports.insert(routes.own_ports.begin(), routes.own_ports.end());
}

// Gives the snippet every path of its sites.
void RouteToSnippet(const routes::RoutingTable::Snippet& snippet, routes::RoutingTable& table) {
  if (snippet.sites.empty()) return;
  const std::string key = routes::RoutingTable::PoolKey(snippet.project, snippet.service, 0);
  if (!table.pools.contains(key)) table.pools[key] = {snippet.project, snippet.service};
  for (const routes::RoutingTable::Site& site : snippet.sites) {
    for (auto route = table.http_routes.LowerBound({site});
         route != table.http_routes.end() && route->first.site == site;
         route = table.http_routes.LowerBound({site})) {
      table.http_routes.erase(routes::RoutingTable::Route(route->first));
    }
    table.http_routes[{site}] = {.pool = key};
  }
}

// Leaves the ingress's ports to the ingress. A port that has no backends is not forwarded if a
// local listener wants it, which happens while the port changes owner.
void ResolvePortConflicts(bool has_ingress, routes::RoutingTable& table) {
  if (has_ingress) {
    table.ports.erase(kHttpPort);
    if (auto https = table.ports.extract(kHttpsPort))
      table.own_tls_proxy = std::move(https.mapped());
    for (const auto& [route, target] : table.http_routes)
      table.own_ports.insert({.number = route.site.port});
  }
  std::erase_if(table.ports, [&](const auto& entry) {
    return entry.second.empty() && table.own_ports.contains(entry.first);
  });
}

}  // namespace

void RouteMerger::Set(const ServiceId& id, ServiceRoutes routes) {
  // Moving a map keeps its entries in place, so the pointers to the entries of `before` stay valid.
  ServiceRoutes& service_routes = by_service_[id];
  const ServiceRoutes before = std::exchange(service_routes, std::move(routes));
  const std::string& project = id.first;
  ReplaceEntries(before.names, service_routes.names, names_[project], merged_.names[project]);
  if (names_[project].empty()) {
    names_.erase(project);
    merged_.names.erase(project);
  }
  ReplaceEntries(before.http_routes, service_routes.http_routes, http_routes_, merged_.http_routes);
  ReplaceEntries(before.pools, service_routes.pools, pools_, merged_.pools);
  ReplaceEntries(before.networks, service_routes.networks, networks_, merged_.networks);
  ReplaceEntries(before.named_services, service_routes.named_services, named_services_,
                 merged_.named_services);
  ReplaceEntries(before.balancers, service_routes.balancers, balancers_, merged_.balancers);
  with_rare_fields_.erase(id);
  if (HasRareFields(service_routes)) with_rare_fields_.insert(id);
}

void RouteMerger::Remove(const ServiceId& id) {
  Set(id, {});
  by_service_.erase(id);
}

routes::RoutingTable RouteMerger::Table(const store::ClusterView& view,
                                        const std::string& machine_id) const {
  routes::RoutingTable table = merged_;
  std::vector<FixedAddress> fixed_addresses;
  for (const ServiceId& id : with_rare_fields_) {
    const ServiceRoutes& service_routes = by_service_.at(id);
    AddRareFields(id.first, service_routes, table);
    fixed_addresses.insert(fixed_addresses.end(), service_routes.fixed_addresses.begin(),
                           service_routes.fixed_addresses.end());
  }
  AddFixedAddresses(fixed_addresses, table);
  AddSnippets(view, table);
  const v1::TrustedProxies& trusted = view.ingress_settings.Get("").trusted_proxies();
  table.trusted_proxies = {{trusted.ranges().begin(), trusted.ranges().end()},
                           trusted.proxy_protocol(),
                           trusted.header()};
  ResolvePortConflicts(view.machines.Get(machine_id).ingress(), table);
  return table;
}

// While a site moves from one service to another, a routed snippet wins over a snippet that is only
// committed, and a newer snippet wins over an older. Routed replicas also win over a snippet that
// is only committed.
void RouteMerger::AddSnippets(const store::ClusterView& view, routes::RoutingTable& table) const {
  std::multimap<std::pair<bool, uint64_t>, routes::RoutingTable::Snippet, std::greater<>>
      candidates;
  for (const ServiceId& id : with_rare_fields_) {
    const ServiceRoutes& service_routes = by_service_.at(id);
    if (service_routes.snippet)
      candidates.emplace(service_routes.snippet_rank, *service_routes.snippet);
  }
  std::set<routes::RoutingTable::Site> taken;
  for (auto& [rank, snippet] : candidates) {
    const auto is_taken = [&, routed = rank.first](const routes::RoutingTable::Site& site) {
      const routes::RoutingTable::Target* target = table.http_routes.Find({site});
      return taken.contains(site) || (!routed && target != nullptr && target->replicas > 0);
    };
    if (std::ranges::any_of(snippet.sites, is_taken)) continue;
    taken.insert(snippet.sites.begin(), snippet.sites.end());
    table.snippets.push_back(std::move(snippet));
  }
  if (const v1::IngressSettings& global = view.ingress_settings.Get("");
      !global.caddyfile().empty()) {
    table.snippets.push_back(SnippetOf({}, global.caddyfile(), global.sites()));
  }
  for (const routes::RoutingTable::Snippet& snippet : table.snippets)
    RouteToSnippet(snippet, table);
  std::ranges::sort(table.snippets, {}, [](const routes::RoutingTable::Snippet& snippet) {
    return std::tie(snippet.project, snippet.service);
  });
}

}  // namespace uc::router
