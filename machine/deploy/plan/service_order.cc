#include "machine/deploy/plan/service_order.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/ties.h"
#include "resolver/joins.h"
#include "resolver/port_syntax.h"
#include "resolver/site_path.h"

namespace uc::plan {
namespace {

// For each item, the indexes of the items that come before it.
using Edges = std::vector<std::set<size_t>>;

// Returns the items in an order that meets `needs`, meets `preferences` where possible, and is
// otherwise the original order. Specs from different deploys can make `needs` form a cycle; the
// first waiting item then goes next.
std::vector<size_t> TopologicalSort(const Edges& needs, const Edges& preferences) {
  std::vector<size_t> waiting(needs.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::vector<bool> placed(needs.size());
  const auto met = [&](const std::set<size_t>& edges) {
    return std::ranges::all_of(edges, [&](size_t item) { return placed[item]; });
  };
  std::vector<size_t> order;
  while (!waiting.empty()) {
    auto next = std::ranges::find_if(
        waiting, [&](size_t item) { return met(needs[item]) && met(preferences[item]); });
    if (next == waiting.end())
      next = std::ranges::find_if(waiting, [&](size_t item) { return met(needs[item]); });
    if (next == waiting.end()) next = waiting.begin();
    placed[order.emplace_back(*next)] = true;
    waiting.erase(next);
  }
  return order;
}

bool WantsHostPort(const ServicePlan& service) {
  const v1::ServiceSpec* spec = service.desired->spec;
  return spec != nullptr && std::ranges::any_of(spec->ports(), IsHostPort);
}

// Returns whether `taker` starts a replica on a host port that a replica of `giver` gives up.
bool TakesHostPort(const ServicePlan& taker, const ServicePlan& giver) {
  for (const ReplicaOp& old : giver.ops) {
    for (const ReplicaOp& op : taker.ops) {
      if (old.Retires() && op.Starts() &&
          HoldsHostPortOf(*old.old, *taker.desired->spec, *op.machine))
        return true;
    }
  }
  return false;
}

// Returns whether the port `wanted` will get requests that go to `held` now. Both are of one site.
// `next` is the holder's new spec, or null.
bool TakesRequests(const v1::PortSpec& wanted, const v1::PortSpec& held,
                   const v1::ServiceSpec* next) {
  if (wanted.path() == held.path()) return true;
  const auto same = [&](const v1::PortSpec& port) {
    return port.hostname() == held.hostname() && PublishedPort(port) == PublishedPort(held) &&
           port.path() == held.path();
  };
  if (next != nullptr && std::ranges::any_of(next->ports(), same)) return false;
  return PathCovers(wanted.path(), held.path()) || PathCovers(held.path(), wanted.path());
}

// Returns for each service the other services that will serve a site, a path or an ingress port
// that is routed to it now.
Edges FindSiteTakers(const std::vector<ServicePlan>& services) {
  const auto site_of = [](const v1::PortSpec& port) {
    return std::tuple(port.hostname(), port.protocol(), PublishedPort(port));
  };
  std::multimap<decltype(site_of({})), std::pair<size_t, const v1::PortSpec*>> wanted;
  for (size_t item = 0; item < services.size(); ++item) {
    if (services[item].desired->spec == nullptr) continue;
    for (const v1::PortSpec& port : services[item].desired->spec->ports()) {
      if (!IsHostPort(port)) wanted.emplace(site_of(port), std::pair(item, &port));
    }
  }
  Edges takers(services.size());
  for (size_t item = 0; item < services.size(); ++item) {
    for (const ReplicaOp& op : services[item].ops) {
      if (op.old == nullptr) continue;
      for (const v1::PortSpec& held : op.old->replica.ports()) {
        if (IsHostPort(held)) continue;
        for (auto [other, end] = wanted.equal_range(site_of(held)); other != end; ++other) {
          const auto [taker, port] = other->second;
          if (taker != item && TakesRequests(*port, held, services[item].desired->spec))
            takers[item].insert(taker);
        }
      }
    }
  }
  return takers;
}

// Services change in up to three waves, and each waits for all services of an earlier wave.
// kForward follows the order of dependencies, and the other two reverse it.
enum Wave { kForward, kBackward, kRemoval };

Wave WaveOf(const ServicePlan& service, const DesiredState& desired, const Ties& ties) {
  if (service.desired->spec == nullptr) return kRemoval;
  if (!ties.Partners(service.desired->name).empty()) return kForward;
  const auto is_down = [](const ReplicaOp& op) {
    return op.Starts() && (op.old == nullptr || op.old->state != v1::ReplicaStatus::STATE_RUNNING);
  };
  return desired.kind != DesiredState::kUndo || std::ranges::any_of(service.ops, is_down)
             ? kForward
             : kBackward;
}

}  // namespace

std::set<std::string> AllDependencies(const std::string& name, const DependencyMap& dependencies) {
  std::set<std::string> found;
  for (std::vector<std::string> open = {name}; !open.empty();) {
    const auto direct = dependencies.find(open.back());
    open.pop_back();
    if (direct == dependencies.end()) continue;
    for (const std::string& other : direct->second) {
      if (other != name && found.insert(other).second) open.push_back(other);
    }
  }
  return found;
}

DependencyMap ListDependencies(const DesiredState& desired, const ClusterState& observed) {
  std::map<std::string, const v1::ServiceSpec*> specs;
  for (const auto& [name, spec] : observed.committed) specs[name] = &spec;
  for (const auto& [name, service] : desired.services)
    specs[name] = service.spec != nullptr ? service.spec : service.previous;
  return ListDependencies(specs);
}

DependencyMap ListDependencies(const std::map<std::string, const v1::ServiceSpec*>& specs) {
  DependencyMap dependencies;
  for (const auto& [name, spec] : specs) {
    if (spec == nullptr) continue;
    for (const v1::Dependency& other : spec->depends_on())
      dependencies[name].insert(other.service());
    for (const v1::Join& join : JoinsOf(*spec)) dependencies[name].insert(join.service());
  }
  return dependencies;
}

std::vector<std::string> InDependencyOrder(const DesiredState& desired,
                                           const DependencyMap& dependencies) {
  std::vector<std::string> names;
  std::map<std::string, size_t> indexes;
  for (const auto& [name, service] : desired.services) {
    indexes[name] = names.size();
    names.push_back(name);
  }
  Edges needs(names.size());
  for (size_t item = 0; item < names.size(); ++item) {
    for (const std::string& other : AllDependencies(names[item], dependencies)) {
      if (indexes.contains(other)) needs[item].insert(indexes[other]);
    }
  }
  std::vector<std::string> ordered;
  for (const size_t item : TopologicalSort(needs, Edges(names.size())))
    ordered.push_back(names[item]);
  return ordered;
}

std::vector<OrderedService> OrderServices(const std::vector<ServicePlan>& services,
                                          const DesiredState& desired,
                                          const ClusterState& observed) {
  const DependencyMap dependencies = ListDependencies(desired, observed);
  const Ties ties(SpecsAfter(desired, observed));
  std::vector<Wave> waves;
  waves.reserve(services.size());
  for (const ServicePlan& service : services) waves.push_back(WaveOf(service, desired, ties));

  Edges needs(services.size());
  Edges preferences(services.size());
  Edges awaited_takers = FindSiteTakers(services);
  const Edges takers = awaited_takers;
  const Wave first_wave = waves.empty() ? kForward : *std::ranges::min_element(waves);
  for (size_t item = 0; item < services.size(); ++item) {
    const ServicePlan& service = services[item];
    // Two services that swap hostnames do best to switch at the same moment, so neither waits.
    std::erase_if(awaited_takers[item], [&](size_t taker) { return takers[taker].contains(item); });
    preferences[item] = awaited_takers[item];
    const std::set<std::string> needed = AllDependencies(service.desired->name, dependencies);
    const bool wants_port = WantsHostPort(service);
    if (waves[item] == first_wave && needed.empty() && !wants_port) continue;
    for (size_t index = 0; index < services.size(); ++index) {
      const ServicePlan& other = services[index];
      if (index == item) continue;
      if (waves[index] < waves[item]) needs[item].insert(index);
      if (waves[index] == waves[item] && needed.contains(other.desired->name)) {
        waves[item] == kForward ? needs[item].insert(index) : needs[index].insert(item);
      }
      // If the service that gives up a host port goes first, its replica need not stop early.
      if (wants_port && TakesHostPort(service, other)) preferences[item].insert(index);
    }
  }

  std::vector<OrderedService> ordered;
  std::vector<bool> earlier(services.size());
  const auto earlier_of = [&](const std::set<size_t>& items) {
    std::vector<const ServicePlan*> found;
    for (const size_t index : items) {
      if (earlier[index]) found.push_back(&services[index]);
    }
    return found;
  };
  for (const size_t item : TopologicalSort(needs, preferences)) {
    const Ties::Specs owners = ties.NamespaceOwners(services[item].desired->name);
    std::erase_if(needs[item], [&](size_t other) {
      return std::ranges::count(owners, services[other].desired->spec) > 0;
    });
    ordered.push_back({&services[item], earlier_of(needs[item]), earlier_of(awaited_takers[item])});
    earlier[item] = true;
  }
  return ordered;
}

}  // namespace uc::plan
