#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/ingress/router/service_routes.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// Makes one table of the services' shares, and settles what two of them want.
class RouteMerger {
 public:
  void Set(const ServiceId& id, ServiceRoutes routes);
  void Remove(const ServiceId& id);

  // `machine_id` is this machine's.
  RoutingTable Table(const ClusterView& view, const std::string& machine_id) const;

 private:
  // For each key, the value in each share that has one.
  template <typename Key, typename Value>
  using Sources = std::multimap<Key, const Value*>;

  void AddSnippets(const ClusterView& view, RoutingTable& table) const;

  std::map<ServiceId, ServiceRoutes> shares_;
  // Those that have any of the fields that are gathered anew for each table.
  std::set<ServiceId> special_;
  // The other fields.
  RoutingTable merged_;
  std::map<std::string, Sources<std::string, std::vector<RoutingTable::Member>>> names_;
  Sources<RoutingTable::Site, std::vector<Backend>> sites_;
  Sources<std::string, bool> secure_hostnames_;
  Sources<Ipv4Address, Networks> networks_;
};

}  // namespace uc
