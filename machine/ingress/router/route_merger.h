#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/ingress/router/service_routes.h"
#include "machine/network/routes/routing_table.h"

namespace uc::router {

// Merges the routes of all services into one table, and resolves conflicts between services.
// Replacing one service's routes does not recompute those of the others. Not thread-safe.
class RouteMerger {
 public:
  void Set(const ServiceId& id, ServiceRoutes routes);
  void Remove(const ServiceId& id);

  // Returns the merged table. `machine_id` is the id of this machine.
  routes::RoutingTable Table(const store::ClusterView& view, const std::string& machine_id) const;

 private:
  // For each key, a pointer to the value in each service that has the key.
  template <typename Key, typename Value>
  using Sources = std::multimap<Key, const Value*>;

  void AddSnippets(const store::ClusterView& view, routes::RoutingTable& table) const;

  std::map<ServiceId, ServiceRoutes> by_service_;
  // The services that have any of the rare fields, which are collected again for each table.
  std::set<ServiceId> with_rare_fields_;
  // The common fields, which are kept merged.
  routes::RoutingTable merged_;
  std::map<std::string, Sources<std::string, std::vector<routes::RoutingTable::Member>>> names_;
  Sources<routes::RoutingTable::Route, routes::RoutingTable::Target> http_routes_;
  Sources<std::string, routes::RoutingTable::Pool> pools_;
  Sources<Ipv4Address, routes::Networks> networks_;
  Sources<routes::NameKey, std::vector<routes::NamedService>> named_services_;
  Sources<Ipv4Address, routes::Balancer> balancers_;
};

}  // namespace uc::router
