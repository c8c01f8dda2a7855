#include "machine/deploy/plan/precedence.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/outgoing.h"
#include "resolver/port_syntax.h"

namespace uc {
namespace {

// For each item, the indexes of the items that come before it.
using Edges = std::vector<std::set<size_t>>;

// Returns the items in an order that meets `needs`, meets `preferences` where possible, and is
// otherwise the original order. Specs from different deploys can make `needs` form a cycle; the
// first waiting item then goes next.
std::vector<size_t> Sort(const Edges& needs, const Edges& wishes) {
  std::vector<size_t> waiting(needs.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::vector<bool> placed(needs.size());
  const auto met = [&](const std::set<size_t>& edges) {
    return std::ranges::all_of(edges, [&](size_t item) { return placed[item]; });
  };
  std::vector<size_t> order;
  while (!waiting.empty()) {
    auto next = std::ranges::find_if(
        waiting, [&](size_t item) { return met(needs[item]) && met(wishes[item]); });
    if (next == waiting.end())
      next = std::ranges::find_if(waiting, [&](size_t item) { return met(needs[item]); });
    if (next == waiting.end()) next = waiting.begin();
    placed[order.emplace_back(*next)] = true;
    waiting.erase(next);
  }
  return order;
}

// Returns the services that `name` depends on, directly or through others.
std::set<std::string> AllDependencies(const std::string& name, const Dependencies& dependencies) {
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

bool WantsHostPort(const ServiceMoves& service) {
  const v1::ServiceSpec* spec = service.aim->spec;
  return spec != nullptr && std::any_of(spec->ports().begin(), spec->ports().end(), IsHostPort);
}

// Returns whether `taker` starts a replica on a host port that a replica of `giver` gives up.
bool TakesHostPort(const ServiceMoves& taker, const ServiceMoves& giver) {
  for (const Move& old : giver.moves) {
    for (const Move& move : taker.moves) {
      if (old.Retires() && move.Starts() &&
          HoldsHostPortOf(*old.old, *taker.aim->spec, *move.machine))
        return true;
    }
  }
  return false;
}

// Returns for each service the other services that will serve a hostname or ingress port that is
// routed to it now.
Edges FindSiteTakers(const std::vector<ServiceMoves>& services) {
  const auto site_of = [](const v1::PortSpec& port) {
    return std::tuple(port.hostname(), port.protocol(), PublishedPort(port));
  };
  std::multimap<decltype(site_of({})), size_t> wanted;
  for (size_t item = 0; item < services.size(); ++item) {
    if (services[item].aim->spec == nullptr) continue;
    for (const v1::PortSpec& port : services[item].aim->spec->ports()) {
      if (!IsHostPort(port)) wanted.emplace(site_of(port), item);
    }
  }
  Edges takers(services.size());
  for (size_t item = 0; item < services.size(); ++item) {
    for (const Move& move : services[item].moves) {
      if (move.old == nullptr) continue;
      for (const v1::PortSpec& port : move.old->replica.ports()) {
        for (auto [taker, end] = wanted.equal_range(site_of(port)); taker != end; ++taker) {
          if (taker->second != item && !IsHostPort(port)) takers[item].insert(taker->second);
        }
      }
    }
  }
  return takers;
}

// Services change in up to three waves, and each waits for all services of an earlier wave.
// kForward follows the order of dependencies, and the other two reverse it.
enum Stage { kForward, kBackward, kRemoval };

Stage StageOf(const ServiceMoves& service, const Aim& aim) {
  if (service.aim->spec == nullptr) return kRemoval;
  const auto is_down = [](const Move& move) {
    return move.Starts() &&
           (move.old == nullptr || move.old->state != v1::ReplicaStatus::STATE_RUNNING);
  };
  return aim.kind != Aim::kUndo || std::ranges::any_of(service.moves, is_down) ? kForward
                                                                               : kBackward;
}

}  // namespace

Dependencies ListDependencies(const Aim& aim, const ClusterState& observed) {
  std::map<std::string, const v1::ServiceSpec*> specs;
  for (const auto& [name, spec] : observed.committed) specs[name] = &spec;
  for (const auto& [name, service] : aim.services)
    specs[name] = service.spec != nullptr ? service.spec : service.previous;
  Dependencies dependencies;
  for (const auto& [name, spec] : specs) {
    if (spec == nullptr) continue;
    for (const v1::Dependency& other : spec->depends_on())
      dependencies[name].insert(other.service());
  }
  return dependencies;
}

std::vector<std::string> InDependencyOrder(const Aim& aim, const Dependencies& dependencies) {
  std::vector<std::string> names;
  std::map<std::string, size_t> indexes;
  for (const auto& [name, service] : aim.services) {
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
  for (const size_t item : Sort(needs, Edges(names.size()))) ordered.push_back(names[item]);
  return ordered;
}

std::vector<Turn> OrderTurns(const std::vector<ServiceMoves>& services, const Aim& aim,
                             const ClusterState& observed) {
  const Dependencies dependencies = ListDependencies(aim, observed);
  std::vector<Stage> stages;
  stages.reserve(services.size());
  for (const ServiceMoves& service : services) stages.push_back(StageOf(service, aim));

  Edges needs(services.size());
  Edges wishes(services.size());
  Edges heirs = FindSiteTakers(services);
  const Edges takers = heirs;
  const Stage first_stage = stages.empty() ? kForward : *std::ranges::min_element(stages);
  for (size_t item = 0; item < services.size(); ++item) {
    const ServiceMoves& service = services[item];
    // Two services that swap hostnames do best to switch at the same moment, so neither waits.
    std::erase_if(heirs[item], [&](size_t heir) { return takers[heir].contains(item); });
    wishes[item] = heirs[item];
    const std::set<std::string> needed = AllDependencies(service.aim->name, dependencies);
    const bool wants_port = WantsHostPort(service);
    if (stages[item] == first_stage && needed.empty() && !wants_port) continue;
    for (size_t index = 0; index < services.size(); ++index) {
      const ServiceMoves& other = services[index];
      if (index == item) continue;
      if (stages[index] < stages[item]) needs[item].insert(index);
      if (stages[index] == stages[item] && needed.contains(other.aim->name)) {
        stages[item] == kForward ? needs[item].insert(index) : needs[index].insert(item);
      }
      // If the service that gives up a host port goes first, its replica need not stop early.
      if (wants_port && TakesHostPort(service, other)) wishes[item].insert(index);
    }
  }

  std::vector<Turn> turns;
  std::vector<bool> earlier(services.size());
  const auto earlier_of = [&](const std::set<size_t>& items) {
    std::vector<const ServiceMoves*> found;
    for (const size_t index : items) {
      if (earlier[index]) found.push_back(&services[index]);
    }
    return found;
  };
  for (const size_t item : Sort(needs, wishes)) {
    turns.push_back({&services[item], earlier_of(needs[item]), earlier_of(heirs[item])});
    earlier[item] = true;
  }
  return turns;
}

}  // namespace uc
