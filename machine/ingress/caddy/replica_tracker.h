#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/network/routes/routing_table.h"

namespace uc::caddy {

// Follows what the DNS server tells Caddy about the services that snippets name, so that a rollout
// of any other service never waits for Caddy. Not thread-safe.
class ReplicaTracker {
 public:
  // Follows the services that `snippets` name, and no others.
  void SetSnippets(const std::vector<routes::RoutingTable::Snippet>& snippets);
  void SetRoutes(const routes::RoutingTable& routes, absl::Time now);

  // Records an address that Caddy has learnt in another way, as from an earlier daemon.
  void Add(Ipv4Address address) { known_.insert(address); }

  // Returns whether Caddy may ever have been given `address`.
  bool Knows(Ipv4Address address) const { return known_.contains(address); }

  // Returns when the last answer from before the last SetRoutes leaves Caddy's cache.
  absl::Time fresh_at() const { return fresh_at_; }

 private:
  // A service's replicas, with the port zero, and then those that its own snippet names a port of.
  using Answer = std::vector<routes::Backend>;

  // The answers by project and name.
  std::map<std::pair<std::string, std::string>, Answer> answers_;
  std::set<Ipv4Address> known_;
  absl::Time fresh_at_ = absl::InfinitePast();
};

}  // namespace uc::caddy
