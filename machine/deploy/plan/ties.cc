#include "machine/deploy/plan/ties.h"

#include <algorithm>
#include <utility>

#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/service_order.h"
#include "resolver/joins.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

bool ReachesHostAddresses(const v1::ContainerSpec& container) {
  return UsesHostNetwork(container) ||
         std::ranges::any_of(container.extra_hosts(), [](const std::string& entry) {
           return entry.ends_with(":host-gateway");
         });
}

}  // namespace

SpecMap SpecsAfter(const DesiredState& desired, const ClusterState& observed) {
  SpecMap specs;
  for (const auto& [name, spec] : observed.committed) specs[name] = &spec;
  for (const auto& [name, service] : desired.services) specs[name] = service.spec;
  std::erase_if(specs, [](const auto& entry) { return entry.second == nullptr; });
  return specs;
}

bool UsesDockerSocket(const v1::ContainerSpec& container) {
  return std::ranges::any_of(container.mounts(), [](const v1::Mount& mount) {
    return mount.type() == v1::Mount::TYPE_BIND && mount.source().ends_with("/docker.sock");
  });
}

std::vector<HostTie> ListHostTies(const SpecMap& specs) {
  std::vector<HostTie> ties;
  for (const auto& [name, user] : specs) {
    if (user->mode() != v1::ServiceSpec::MODE_JOB && user->replicas() == 0) continue;
    const bool socket = UsesDockerSocket(user->container());
    const bool addresses = ReachesHostAddresses(user->container());
    if (!socket && !addresses) continue;
    for (const auto& [other, used] : specs) {
      // Neither a job nor a global service has a number of replicas.
      if (other == name || used->replicas() == 0) continue;
      if (socket) ties.push_back({HostTie::kSocket, name, other});
      if (addresses && UsesHostPorts(*used)) ties.push_back({HostTie::kHostPort, name, other});
    }
  }
  return ties;
}

void LinkBothWays(const std::string& one, const std::string& other, Links& links) {
  links[one].insert(other);
  links[other].insert(one);
}

void LinkToOwners(const v1::Replica& joiner, Links& links) {
  for (const v1::Join& join : joiner.joins()) {
    if (!join.replica().empty()) LinkBothWays(joiner.name(), join.replica(), links);
  }
}

Ties::Ties(SpecMap specs, const std::map<std::string, std::vector<ObservedReplica>>& replicas)
    : specs_(std::move(specs)), host_ties_(ListHostTies(specs_)) {
  for (const auto& [name, spec] : specs_) {
    const auto existing = replicas.find(name);
    for (const v1::Join& join : JoinsOf(*spec)) {
      const std::string& owner = join.service();
      LinkBothWays(name, owner, joins_);
      if (SharesNamespace(join)) {
        joiners_[owner].insert(name);
        owners_[name].insert(owner);
      }
      const auto has_joined = [&](const ObservedReplica& one) {
        return one.committed &&
               std::ranges::count(one.replica.joins(), owner, &v1::Join::service) > 0;
      };
      if (existing != replicas.end() && std::ranges::any_of(existing->second, has_joined))
        LinkBothWays(name, owner, joined_);
    }
  }
  all_ = joins_;
  for (const HostTie& tie : host_ties_) LinkBothWays(tie.user, tie.used, all_);
}

Ties::Specs Ties::Linked(const std::string& service, const Links& links) const {
  Specs found;
  if (!links.contains(service)) return found;
  for (const std::string& other : AllDependencies(service, links)) {
    if (const auto spec = specs_.find(other); spec != specs_.end()) found.push_back(spec->second);
  }
  return found;
}

}  // namespace uc::plan
